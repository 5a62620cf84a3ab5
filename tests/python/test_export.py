"""`pteron.export`: the exporter's faults that it steers round, and its own refusals."""

import sys

import pytest
import torch
from torch import nn

import pteron
from harness import Case, assert_matches, randomized


class SlicedConstants(Case):
    def __init__(self):
        super().__init__()
        whole = torch.randn(6, 4)
        self.parameter = nn.Parameter(whole[2:4])
        self.buffer = nn.Buffer(whole[5])
        self.transient = nn.Buffer(whole[:2], persistent=False)
        self.attribute = whole[4]
        self.strided = nn.Buffer(whole.view(2, 12)[:, ::3])
        self.expanded = nn.Buffer(whole[1].expand(2, 4))
        self.transposed = nn.Buffer(torch.randn(4, 2).t())

    def examples(self):
        yield (torch.randn(2, 4),)

    def forward(self, x):
        names = "parameter", "buffer", "transient", "attribute", "strided", "expanded", "transposed"
        return {name: x * getattr(self, name) for name in names}


class AwkwardExamples(Case):
    """One tensor given for two inputs, and views in place of tensors."""

    def examples(self):
        x = torch.randn(3, 4)
        yield x, x, x[0].expand(3, 4), torch.randn(4, 3).t()
        yield tuple(torch.randn(3, 4) for _ in range(4))

    def forward(self, a, b, c, d):
        return {"result": (a - 2 * b) * c + d}


@pytest.mark.parametrize("case", [SlicedConstants, AwkwardExamples])
def test_matches_pytorch(check, case):
    check(case())


class InTraining(Case):
    def __init__(self):
        super().__init__()
        self.layers = randomized(nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(), nn.Identity()))
        self.layers[2].eval()
        self.calls = nn.Buffer(torch.ones(3)[1:2])

    def examples(self):
        yield (torch.randn(5, 4),)

    def forward(self, x):
        self.calls.add_(1)
        return {"result": self.layers(x) * self.calls}


def test_a_module_is_exported_in_eval_mode_and_left_as_it_was(tmp_path):
    case, untouched = InTraining(), InTraining()
    path = pteron.export(case, case.inputs()[0], tmp_path / "model.pte")
    assert [part.training for part in case.modules()] == [p.training for p in untouched.modules()]
    torch.testing.assert_close(case.state_dict(), untouched.state_dict(), rtol=0, atol=0)
    assert_matches(pteron.load(path), untouched)


def test_xnnpack_takes_part_of_a_program_with_state(tmp_path):
    case = InTraining()
    path = pteron.export(case, case.inputs()[0], tmp_path / "model.pte", delegate="xnnpack")
    with pteron.load(path) as model:
        assert any(op.name.startswith("xnnpack::") for op in model.methods["forward"].operators)
        assert_matches(model, InTraining())


def test_wrong_arguments_are_refused(tmp_path):
    x, path = torch.ones(2), tmp_path / "model.pte"
    with pytest.raises(pteron.ArgumentError, match=r"\(x,\)"):
        pteron.export(nn.ReLU(), x, path)
    with pytest.raises(pteron.ArgumentError, match="metal"):
        pteron.export(nn.ReLU(), (x,), path, delegate="metal")
    with pytest.raises(pteron.FileError, match="absent"):
        pteron.export(nn.ReLU(), (x,), tmp_path / "absent" / "model.pte")


def test_a_failed_export_keeps_the_cause_and_the_old_file(tmp_path):
    path = tmp_path / "model.pte"
    path.write_bytes(b"old")
    with pytest.raises(pteron.ExportError, match="Linear") as caught:
        pteron.export(nn.Linear(3, 2), (torch.ones(1, 5),), path)
    assert isinstance(caught.value.__cause__, RuntimeError)
    assert path.read_bytes() == b"old"


def test_an_export_that_fails_while_writing_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(program, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("executorch.exir.ExecutorchProgramManager.write_to_file", fill_the_disk)
    path = tmp_path / "model.pte"
    path.write_bytes(b"old")
    with pytest.raises(pteron.FileError, match="No space left"):
        pteron.export(nn.ReLU(), (torch.ones(2),), path, delegate=None)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_missing_exporter_gets_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "pteron._lowering", raising=False)
    monkeypatch.setitem(sys.modules, "executorch.exir", None)
    with pytest.raises(pteron.ExportError, match=r"pteron\[export\]"):
        pteron.export(nn.ReLU(), (torch.ones(2),), tmp_path / "model.pte")
