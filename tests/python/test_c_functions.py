"""Public C functions that the binding has no use for, and that need an exported file."""

import ctypes

import pteron
import tiny_llama
from pteron import _bindings, _capi
from pteron._locate import library_path
from pteron._program import Program
from traced import traced_net

OnToken = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_int32)


def generate(generator, prompt, *, max_tokens, wanted):
    tokens = []
    options = _bindings.SamplingOptions(max_tokens=max_tokens, ignore_stop_tokens=True)
    status = ctypes.CDLL(library_path()).pteron_generate(
        ctypes.c_void_p(generator._handle),
        (ctypes.c_int32 * len(prompt))(*prompt),
        ctypes.c_size_t(len(prompt)),
        ctypes.byref(options),
        OnToken(lambda _, token: tokens.append(token) or len(tokens) < wanted),
        None,
        None,
    )
    assert status == 0
    return tokens


def test_generate_hands_out_tokens_until_its_callback_cancels():
    prompt = tiny_llama.prompt(9)
    with pteron.load(tiny_llama.path()) as model, model.generator() as generator:
        first = generate(generator, prompt, max_tokens=9, wanted=3)
        assert first == tiny_llama.greedy(prompt, 3)
        assert generator.report.finish == "cancelled"

        second = generate(generator, prompt, max_tokens=2, wanted=9)
        assert second == tiny_llama.greedy([*prompt, *first, *prompt], 2)
        assert generator.report.finish == "max_tokens"


def test_a_lineage_describes_itself():
    library = _capi.library()
    describe = ctypes.CDLL(library_path()).pteron_lineage_describe
    describe.restype = ctypes.POINTER(ctypes.c_char_p)
    program = Program(traced_net().path, ())
    lineage = ctypes.c_void_p(_capi.create(library.pteron_lineage_open, program.handle, None))
    assert describe(lineage)[0] == b"forward"
    library.pteron_lineage_release(lineage)
