"""`executorch.runtime`, with the library loaded beside it."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import programs
import pteron
import test_certificates
import test_dynamic_shapes
import test_movement
import test_state
import tiny_llama
from harness import Case, assert_matches, exported, integers
from in_executorch import LIBRARY, Method


def test_the_docs_example(tmp_path, monkeypatch):
    page = (LIBRARY.parents[1] / "docs" / "executorch.md").read_text()
    block = page.partition("```python")[2].partition("```")[0]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "build").symlink_to(LIBRARY.parent)
    module, x = nn.Linear(4, 3), torch.randn(2, 4)
    pteron.export(module, (x,), "model.pte", delegate="vulkan")
    exec(block, names := {"x": x})
    torch.testing.assert_close(names["outputs"][0], module(x))


class Mixed(Case):
    """Several delegate calls, and a size that passes from one to the next."""

    dynamic_shapes = ({0: torch.export.Dim("rows", min=2, max=12)},)

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(6, 8), nn.Linear(4, 3)

    def examples(self):
        for rows in (12, 2, 7, 12):
            yield (torch.randn(rows, 6),)

    def forward(self, x):
        y = self.first(x).cumsum(0).tanh().atan()
        return {"y": self.second(y.view(x.shape[0] * 2, 4)), "rows": x.shape[0] * 3}


class Kinds(Case):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 4)

    def examples(self):
        image = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
        yield integers(5, low=0), integers(5, dtype=torch.int32), torch.randn(5).half(), image

    def forward(self, longs, words, halves, image):
        return {
            "lookup": self.table(longs),
            "int64": longs + longs,
            "int32": words + words,
            "float16": halves + halves,
            "bool": halves > 0,
            "channels last": image.relu(),
        }


@pytest.mark.parametrize(
    "case",
    [
        Mixed,
        Kinds,
        test_certificates.Heads,
        test_certificates.Aliases,
        test_dynamic_shapes.Images,
        test_dynamic_shapes.Sequences,
        test_dynamic_shapes.SizesAsValues,
        test_movement.Cat,
        test_state.Accumulator,
        test_state.Branches,
    ],
)
def test_results_are_pytorchs(case):
    assert_matches(Method(exported(case(), "vulkan")), case())


def test_each_method_keeps_its_own_state_inside_the_blob():
    path = programs.counter("vulkan", alias_buffer_mutations=True)
    first, second = Method(path), Method(path)
    assert_matches(first, programs.Counter())
    assert_matches(second, programs.Counter())


def test_a_cache_inside_the_blob():
    method, history = Method(tiny_llama.path()), tiny_llama.prompt(21)
    for start, end in ((0, 13), (13, 14), (14, 20), (20, 21)):
        (logits,) = method.run(torch.tensor([history[start:end]]), torch.tensor([start]))
        want = tiny_llama.logits(history[:end]).numpy()
        np.testing.assert_allclose(logits, want, rtol=0, atol=1e-4 * np.abs(want).max())


def test_several_methods():
    path = programs.several_methods("vulkan")
    encode, decode = Method(path, "encode"), Method(path, "decode")
    assert_matches(encode, programs.Encoder())
    assert_matches(decode, programs.Decoder())


def test_a_load_option_halves_the_weights():
    case = test_certificates.Heads()
    path, inputs = exported(case, "vulkan"), case.inputs()[0]
    options = {"VulkanBackend": {"half_precision": True}}
    _, got, _ = Method(path, backend_options=options).run(*inputs)
    want = case.expected(*inputs)["logits"].numpy()
    assert 1e-6 < np.abs(got - want).max() / np.abs(want).max() < 2e-3


def test_a_bad_input_is_an_error_and_the_method_goes_on():
    case = Kinds()
    method, (inputs,) = Method(exported(case, "vulkan")), case.inputs()
    with pytest.raises(RuntimeError, match=r"0x12.*embedding.*out of range"):
        method.run(inputs[0] + 10, *inputs[1:])
    assert_matches(method, case)


class Tally(Case):
    def __init__(self):
        super().__init__()
        self.table, self.total = nn.Embedding(10, 4), nn.Buffer(torch.zeros(3, 4))

    def examples(self):
        yield (torch.tensor([1, 4, 2]),)

    def forward(self, ids):
        return {"total": self.total.add_(self.table(ids + ids)) * 2}


def test_state_that_a_bad_input_has_spoiled_is_refused():
    method, ((ids,),) = Method(programs.partitioned(Tally())), Tally().inputs()
    with pytest.raises(RuntimeError, match="out of range"):
        method.run(ids + 3)
    with pytest.raises(RuntimeError, match="load the method again"):
        method.run(ids)


def test_a_sliced_constant_is_refused_unless_trusted():
    with pytest.raises(RuntimeError, match=r"0x10.*a slice of a larger tensor"):
        Method(programs.sliced_weight())
    Method(programs.sliced_weight(), backend_options={"VulkanBackend": {"trust_export": True}})


def test_a_buffer_that_the_file_does_not_name_is_refused():
    with pytest.raises(RuntimeError, match="alias_buffer_mutations"):
        Method(programs.counter("vulkan")).run(torch.ones(2, 3))


def test_a_damaged_blob_is_an_error(tmp_path):
    damaged = tmp_path / "model.pte"
    damaged.write_bytes(exported(Mixed(), "vulkan").read_bytes().replace(b"VH00", b"VH99"))
    with pytest.raises(RuntimeError, match=r"0x23.*wrong header"):
        Method(damaged)


def test_no_adapter_is_an_error(monkeypatch):
    path = exported(Mixed(), "vulkan")
    monkeypatch.setenv("PTERON_DEVICE", "abacus")
    with pytest.raises(RuntimeError, match="abacus"):
        Method(path)


def test_the_inspector_shows_each_dispatch_with_its_operator(tmp_path):
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.devtools import Inspector
    from executorch.exir import to_edge_transform_and_lower

    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.MaxPool2d(2), nn.Softmax(1)).eval()
    x = torch.randn(1, 3, 12, 12)
    program = to_edge_transform_and_lower(
        torch.export.export(module, (x,)), partitioner=[VulkanPartitioner()], generate_etrecord=True
    ).to_executorch()
    program.save(str(tmp_path / "model.pte"))
    program.get_etrecord().save(str(tmp_path / "etrecord"))

    method = Method(tmp_path / "model.pte", enable_etdump=True)
    np.testing.assert_allclose(method.run(x)[0], module(x).detach(), atol=1e-5)
    method.program.write_etdump_result_to_file(str(tmp_path / "etdump"), str(tmp_path / "debug"))
    inspector = Inspector(str(tmp_path / "etdump"), etrecord=str(tmp_path / "etrecord"))
    events = [e for block in inspector.event_blocks for e in block.events if e.is_delegated_op]
    [delegate] = program.delegate_map["forward"].values()
    assert [list(event.debug_handles) for event in events] == [
        list(handles) for handles in delegate["delegate_map"].values()
    ]
    for event, operator in zip(events, (b"convolution", b"max_pool2d", b"softmax"), strict=True):
        assert operator in event.raw_delegate_debug_metadatas[0]
        assert event.perf_data.avg > 0


def test_a_name_that_is_taken_is_reported(built):
    code = (
        f"import ctypes; assert ctypes.CDLL('{built}/librival.so').register_rival() & 1;"
        f"ctypes.CDLL('{LIBRARY}')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "another backend is registered as VulkanBackend" in done.stderr
