"""Several methods, external weights, and state as ExecuTorch's own calls leave it."""

import numpy as np
import pytest

import programs
import pteron
from harness import assert_matches
from programs import Counter, Decoder, Encoder
from tolerances import assert_outputs

pytestmark = pytest.mark.usefixtures("limits")


def test_each_method_runs_by_name(delegate):
    model = pteron.load(programs.several_methods(delegate))
    for name, case in [("encode", Encoder()), ("decode", Decoder())] * 2:
        (inputs,) = case.inputs()
        assert_outputs(model.run(*inputs, method=name), case.expected(*inputs))


def test_methods_are_described(delegate):
    methods = pteron.load(programs.several_methods(delegate)).methods
    assert set(methods) == {"encode", "decode", *programs.METADATA}
    decode = methods["decode"]
    float32 = np.dtype(np.float32)
    assert decode.inputs == tuple(pteron.Value("tensor", float32, s, False) for s in [(2, 4), (6,)])
    assert [output.shape for output in decode.outputs] == [(2, 6), (2,)]
    assert decode.weight_bytes == sum(weight.nbytes for weight in Decoder().parameters())
    assert {operator.delegated for operator in decode.operators} == {delegate is not None}
    kinds = [methods[name].outputs[0].kind for name in ("get_max_seq_len", "get_name", "get_table")]
    assert kinds == ["number", "string", "tensor"]


def test_metadata_methods_return_their_values():
    model = pteron.load(programs.several_methods(None))
    for name, value in programs.METADATA.items():
        values = value if isinstance(value, list) else [value]
        assert_outputs(model.run(method=name), dict(enumerate(values)), f" in {name}")


def test_external_weights_load_from_paths_and_from_bytes(delegate):
    path, data = programs.external_weights(delegate)
    assert len(data) == (2 if delegate else 1)
    assert_matches(pteron.load(path, data=data), Encoder())
    contents = [file.read_bytes() for file in reversed(data)]
    assert_matches(pteron.load(path.read_bytes(), data=contents), Encoder())


def test_one_data_file_needs_no_list():
    path, (data,) = programs.external_weights(None)
    assert_matches(pteron.load(str(path), data=str(data)), Encoder())


def test_state_with_no_stored_value_starts_at_zero():
    model = pteron.load(programs.counter(None))
    assert_matches(model, Counter())
    model.reset()
    assert_matches(model, Counter())


def test_state_inside_a_vulkan_blob():
    model = pteron.load(programs.counter("vulkan", alias_buffer_mutations=True))
    assert_matches(model, Counter())
    assert_matches(model.session(), Counter())
    model.reset()
    assert_matches(model, Counter())
