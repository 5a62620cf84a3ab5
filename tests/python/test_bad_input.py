"""Bad input gets one sentence with the facts in it, and the model stays usable."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.export import Dim

import programs
import pteron
from harness import Case, assert_matches, exported, integers


@contextlib.contextmanager
def refused(kind, *facts):
    with pytest.raises(kind) as caught:
        yield
    message = str(caught.value)
    assert isinstance(caught.value, pteron.Error)
    assert "\n" not in message
    for fact in facts:
        assert re.search(rf"(?<!\d){re.escape(str(fact))}(?!\d)", message), message


class Lookup(Case):
    """Has state, so that a refused run which changed anything shows in the next one."""

    rows = Dim("rows", min=1, max=17)
    dynamic_shapes = ({0: rows}, {0: rows})

    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.randn(10, 6))
        self.calls = nn.Buffer(torch.ones(1))

    def examples(self):
        for rows in (17, 4):
            yield integers(rows, low=0, high=10), torch.randn(rows, 6)

    def forward(self, tokens, x):
        self.calls.add_(1)
        return {"sum": (self.table[tokens] + x) * self.calls}


def tokens(*shape):
    return torch.zeros(shape, dtype=torch.int64)


BAD_RUNS = {
    "too few inputs": ((tokens(4),), ["input", 2, 1]),
    "too many inputs": ((tokens(4), torch.ones(4, 6), 1.0), ["input", 2, 3]),
    "wrong rank": ((tokens(4), torch.ones(4, 6, 1)), ["input 1", "rank"]),
    "floats for token ids": ((torch.zeros(4), torch.ones(4, 6)), ["input 0", "float32", "int64"]),
    "integers for floats": ((tokens(4), tokens(4, 6)), ["input 1", "float32", "int64"]),
    "above the bound": ((tokens(23), torch.ones(23, 6)), ["input 0", 23, 17]),
    "sizes that must be equal": ((tokens(4), torch.ones(5, 6)), ["input 1", 4, 5]),
}


@pytest.mark.parametrize(("inputs", "facts"), BAD_RUNS.values(), ids=BAD_RUNS)
def test_a_bad_run_is_refused_and_changes_nothing(delegate, inputs, facts):
    case = Lookup()
    model = pteron.load(exported(case, delegate))
    for _ in range(2):  # Before any good run, and after some.
        with refused(pteron.ArgumentError, *facts):
            model.run(*inputs)
        assert_matches(model, case)


@pytest.mark.parametrize("index", [10, -11])
def test_an_index_out_of_range_fails_the_run(load, index):
    model = load(Lookup())
    with refused(pteron.ArgumentError, "index"):
        model.run(tokens(4) + index, torch.ones(4, 6))
    model.reset()  # Only the GPU sees the index, so state may have moved.
    assert_matches(model, Lookup())


def test_a_static_input_must_have_its_exact_shape(delegate):
    case = programs.Encoder()
    model = pteron.load(exported(case, delegate))
    with refused(pteron.ArgumentError, "input 0", 2, 3):
        model.run(torch.ones(2, 6))
    assert_matches(model, case)


def test_an_unknown_method_gets_the_list_of_methods():
    model = pteron.load(programs.several_methods(None))
    with refused(pteron.ArgumentError, "forward", "encode", "decode"):
        model.run(torch.ones(3, 6))
    assert model.run(method="get_max_seq_len") == [128]


def test_a_truncated_file_is_refused_wherever_it_ends(delegate):
    contents = exported(Lookup(), delegate).read_bytes()
    for size in (*range(0, len(contents), 61), len(contents) - 1):
        with refused(pteron.FormatError):
            pteron.load(contents[:size])


def test_a_truncated_file_is_named(tmp_path):
    path = tmp_path / "cut.pte"
    path.write_bytes(exported(Lookup()).read_bytes()[:-100])
    with refused(pteron.FormatError, "cut.pte", "truncated"):
        pteron.load(path)


def test_another_kind_of_file_is_refused():
    with refused(pteron.FormatError, Path(__file__).name):
        pteron.load(__file__)


def test_a_missing_file_is_named(tmp_path):
    with refused(pteron.FileError, "absent.pte"):
        pteron.load(tmp_path / "absent.pte")
    with refused(pteron.FileError, "absent.ptd"):
        pteron.load(programs.external_weights(None)[0], data=[tmp_path / "absent.ptd"])


def test_every_data_file_is_needed(delegate):
    path, data = programs.external_weights(delegate)
    for missing in data:
        with refused(pteron.Error, ".ptd"):
            pteron.load(path, data=[file for file in data if file != missing])


def test_a_truncated_data_file_is_refused():
    path, (data,) = programs.external_weights(None)
    with refused(pteron.FormatError):
        pteron.load(path, data=[data.read_bytes()[:-20]])


def test_everything_unsupported_is_listed_at_load():
    with refused(pteron.UnsupportedError, "acme::twist", "acme::fold", "AcmeBackend"):
        pteron.load(programs.unsupported())


def test_delegates_and_custom_operators_each_get_their_own_fix():
    with pytest.raises(pteron.UnsupportedError) as caught:
        pteron.load(programs.unsupported())
    assert "AcmeBackend; export the model for XNNPACK" in str(caught.value)
    assert re.search(r"acme::[\w.]+; write them with PyTorch's own", str(caught.value))


@pytest.mark.parametrize(
    ("flow", "name", "fix"),
    [(None, b"aten::mul", "replace them"), ("vulkan", b"aten.mul", "with no delegate")],
)
def test_an_unknown_operator_is_not_sent_to_a_delegate(flow, name, fix):
    contents = exported(Lookup(), flow).read_bytes().replace(name, name[:-3] + b"foo")
    with pytest.raises(pteron.UnsupportedError, match=f"foo.*; .*{fix}") as caught:
        pteron.load(contents)
    assert not re.search("XNNPACK|Vulkan", str(caught.value))


def test_a_result_that_is_not_computed_cannot_be_used():
    class BagSizes(Case):
        def examples(self):
            yield torch.randn(5, 3), torch.tensor([1, 4, 0]), torch.tensor([0, 1])

        def forward(self, table, ids, offsets):
            return {"sizes": torch.ops.aten._embedding_bag(table, ids, offsets, mode=1)[2] + 1}

    with refused(pteron.UnsupportedError, "serves only gradients"):
        pteron.load(exported(BagSizes()))


def test_a_blob_that_loses_its_state_is_refused():
    with refused(pteron.Error, "alias_buffer_mutations"):
        pteron.load(programs.counter("vulkan"))


def test_a_weight_that_the_exporter_misplaced_is_refused():
    with pytest.raises(pteron.UnsupportedError, match="slice"):
        pteron.load(programs.sliced_weight())


@pytest.mark.parametrize("device", ["no such card", 99])
def test_an_unknown_adapter_is_named(device):
    with refused(pteron.Error, device):
        pteron.load(exported(Lookup()), device=device)


def test_no_adapter(tmp_path):
    script = """
import sys, pteron
assert pteron.devices() == []
try:
    pteron.load(sys.argv[1])
except pteron.DeviceError as error:
    print(error)
"""
    no_drivers = str(tmp_path / "none.json")
    environment = os.environ | {
        "PYTHONPATH": str(Path(pteron.__file__).parents[1]),
        "PTERON_DEVICE": "",
        "VK_DRIVER_FILES": no_drivers,
        "VK_ICD_FILENAMES": no_drivers,
    }
    command = [sys.executable, "-c", script, exported(Lookup())]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "adapter" in result.stdout
