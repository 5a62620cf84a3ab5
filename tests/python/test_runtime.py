"""`pteron.runtime` against `executorch.runtime`, through one script."""

import importlib
import io

import pytest
import torch

import pteron
import pteron.runtime
from harness import Case, exported, integers


class Mixed(Case):
    def examples(self):
        yield torch.randn(2, 3), integers(4)

    def forward(self, x, ids):
        return {"floats": x * 2, "narrow": x.bfloat16(), "flags": ids > 0, "number": 7}


def script(module, source):
    program = module.Runtime.get().load_program(source, verification=module.Verification.Minimal)
    method = program.load_method("forward")
    meta = method.metadata
    tensors = [meta.input_tensor_meta(1), *map(meta.output_tensor_meta, range(3))]
    facts = [
        program.method_names,
        program.metadata("forward").name(),
        (meta.num_inputs(), meta.num_outputs()),
        [(info.sizes(), info.dtype(), info.nbytes()) for info in tensors],
    ]
    return facts, method.execute(Mixed().inputs()[0])


@pytest.mark.parametrize(
    "as_source",
    [str, lambda path: path.read_bytes(), lambda path: io.BytesIO(path.read_bytes())],
    ids=["path", "bytes", "file"],
)
def test_script_sees_what_executorch_gives(as_source):
    path = exported(Mixed())
    facts, outputs = script(pteron.runtime, as_source(path))
    their_facts, their_outputs = script(importlib.import_module("executorch.runtime"), path)
    their_facts[0].remove("pteron_signature.forward")  # Pteron reads it, and does not list it.
    assert facts == their_facts
    torch.testing.assert_close(outputs, their_outputs, rtol=0, atol=0)


def test_what_is_not_there_is_refused():
    runtime = pteron.runtime.Runtime.get()
    program = runtime.load_program(exported(Mixed()))
    assert program.load_method("forward") is program.load_method("forward")
    with pytest.raises(RuntimeError):
        program.load_method("forward").execute([])
    with pytest.raises(KeyError):
        program.load_method("backward")
    with pytest.raises(IndexError):
        program.metadata("forward").output_tensor_meta(3)
    with pytest.raises(pteron.UnsupportedError, match="ETDump"):
        runtime.load_program(exported(Mixed()), enable_etdump=True)
    assert runtime.backend_registry.is_available("VulkanBackend")
    assert not runtime.backend_registry.is_available("CoreMLBackend")


def test_the_registry_holds_operators_as_files_spell_them():
    names = pteron.runtime.Runtime.get().operator_registry.operator_names
    assert "aten::add.out" in names
    assert "quantized_decomposed::quantize_per_tensor.out" in names
    assert "aten::linalg_svd.U" not in names
    assert {"aten::add", "aten::convolution"} < names
