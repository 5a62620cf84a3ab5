"""`compare` with a module as its reference, which may have changed since its export."""

import io
import struct

import pytest
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import cached_folder
from pteron import _reference, _steps
from traced import kept_net, line_of


class Block(nn.Module):
    """Each `edit` stands for a change to the source."""

    def __init__(self, edit=None):
        super().__init__()
        torch.manual_seed(0)
        self.edit = edit
        self.first, self.second = nn.Linear(4, 6), nn.Linear(6, 3)
        self.dropout = nn.Dropout()

    def forward(self, x, shift):
        x = self.dropout(self.first(x - shift))
        if self.edit == "insert":
            x = torch.abs(x)
        if self.edit == "replace":
            x = torch.sin(x)
        elif self.edit != "remove":
            x = torch.tanh(x)
        x = torch.mul(x, 3 if self.edit == "constant" else 2)
        x = self.second(x[: x.shape[0], :6])
        if self.edit == "append":
            x = torch.neg(x)
        if self.edit == "branch" and x.sum() > 0:
            x = x + 1
        return x


def inputs(rows):
    generator = torch.Generator().manual_seed(rows)
    return {name: torch.randn(rows, 4, generator=generator) for name in ("shift", "x")}


@pytest.fixture(scope="module")
def path():
    def write(folder):
        shapes = {name: {0: Dim("rows", max=8)} for name in inputs(3)}
        pteron.export(Block(), (), folder / "model.pte", shapes, kwargs=inputs(3), lineage=True)

    return cached_folder("block", write, origin=Block) / "model.pte"


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_inputs_go_in_the_files_order_or_by_name(path):
    module, (shift, x) = Block(), inputs(5).values()
    for args, kwargs in [
        ((), {"x": x, "shift": shift}),
        ((shift, x), None),
        ((shift.double().numpy(),), {"x": x.numpy()}),
        ((), inputs(1)),
    ]:
        report = pteron.compare(path, args, kwargs=kwargs, reference=module)
        assert report.first_bad is None
        assert report.values[-1].node == "linear_1"
    assert module.dropout.training


def test_changed_constant_is_found_at_its_line(path):
    bad = pteron.compare(path, kwargs=inputs(2), reference=Block("constant")).first_bad
    assert bad.lines == (line_of("torch.mul", Block),)


@pytest.mark.parametrize(
    ("edit", "call"), [("insert", "abs"), ("replace", "sin"), ("remove", "tanh"), ("append", "neg")]
)
def test_changed_code_is_found_at_its_line(path, edit, call):
    line = line_of(f"torch.{call}", Block)
    with pytest.warns(RuntimeWarning, match=rf"code differs .* aten\.{call}\.default .*:{line}: "):
        report = pteron.compare(path, kwargs=inputs(2), reference=Block(edit))
    assert report.first_bad.line == line


def test_a_folder_has_the_lineage_of_its_file(path):
    bad = pteron.compare(path.parent, kwargs=inputs(2), reference=Block("constant")).first_bad
    assert bad.lines == (line_of("torch.mul", Block),)
    assert pteron.profile(path.parent, kwargs=inputs(2), runs=1).graph == "export"


class Offset(nn.Module):
    def __init__(self, by):
        super().__init__()
        self.by = nn.Buffer(torch.tensor([0, by]))

    def forward(self, x):
        return x + self.by


@pytest.mark.filterwarnings("ignore:the file has no lineage")
@pytest.mark.parametrize("lineage", [False, True])
def test_integers_must_be_equal_at_any_size(lineage, tmp_path):
    x = torch.tensor([-(2**62), 2**60])
    path = pteron.export(Offset(1), (x,), tmp_path / "model.pte", lineage=lineage)
    assert pteron.compare(path, (x,), reference=Offset(1)).first_bad is None
    assert pteron.compare(path, (x,), reference=Offset(4)).first_bad.max_error == 3


def test_module_that_cannot_be_compared_says_why(path):
    wider = Block()
    wider.second = nn.Linear(6, 5)
    for message, kwargs, module in [
        (rf"linear_1 has shape \[2, 5\].*:{line_of('self.second', Block)}: ", inputs(2), wider),
        ("a Block, cannot be traced", inputs(2), Block("branch")),
        ("'y' is no input", inputs(2) | {"y": 1}, Block()),
        ("pass shift too", {"x": torch.ones(2, 4)}, Block()),
        ("takes 2 inputs, and got 0", None, Block()),
        ("pass a mapping", [1], Block()),
    ]:
        with pytest.raises(pteron.ArgumentError, match=message):
            pteron.compare(path, kwargs=kwargs, reference=module)


def test_outputs_are_compared_without_lineage(path):
    def compare(module):
        with pytest.warns(RuntimeWarning, match="only its outputs .* lineage=True"):
            return pteron.compare(path.read_bytes(), kwargs=inputs(2), reference=module)

    report = compare(Block())
    assert (report.first_bad, report.operators - report.uncompared) == (None, 1)
    bad = compare(Block("constant")).first_bad
    error = Block("constant").eval()(**inputs(2)) - Block().eval()(**inputs(2))
    assert bad.part == "output 0"
    assert bad.max_error == pytest.approx(error.abs().max().item(), rel=1e-4)

    wider = Block()
    wider.second = nn.Linear(6, 5)
    with pytest.raises(pteron.ArgumentError, match=r"output 0 is .*\[2, 3\], and .*\[2, 5\]"):
        pteron.compare(path.read_bytes(), kwargs=inputs(2), reference=wider)


def test_step_that_pytorch_took_another_way_is_not_counted(path, monkeypatch):
    intact = pteron.compare(path, kwargs=inputs(2), reference=Block())
    steps = sum(value.part is not None for value in intact.values)
    monkeypatch.setattr(_steps, "_kept", lambda value: value + 1)
    report = pteron.compare(path, kwargs=inputs(2), reference=Block())
    assert (report.first_bad, report.uncompared) == (None, intact.uncompared + steps)
    assert steps > 0


def without_steps_and_outputs(reference):
    file = io.BytesIO(reference)
    file.seek(
        len(_reference.FIRST_LINE) + 4 + 64 + 4
    )  # Past the fingerprint and the inputs' count.
    kept = reference[: file.tell()]
    while (start := file.tell()) < len(reference):
        name = file.read(*struct.unpack("<I", file.read(4)))
        _, size = struct.unpack("<IQ", file.read(12))
        end = file.seek(size, io.SEEK_CUR)
        if b"/" not in name and name != b"output":
            kept += reference[start:end]
    return kept


def test_reference_of_nodes_alone_still_serves():
    path = kept_net()
    reference = without_steps_and_outputs(path.with_suffix(".pte.reference").read_bytes())
    report = pteron.compare(path, reference=reference)
    assert (report.first_bad, {value.part for value in report.values}) == (None, {None})
    assert report.uncompared > pteron.compare(path, reference=f"{path}.reference").uncompared
    with pytest.raises(pteron.FileError, match="no lineage"):
        pteron.compare(path.read_bytes(), reference=reference)
