"""Small models with one step on each line, and their export with lineage."""

import contextlib
import functools
import inspect
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torch.export import Dim

import pteron
from harness import cached_folder, randomized
from pteron import _delegates, _lineage_file, _recorder, _reference, _steps

FOLDER = tempfile.TemporaryDirectory()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.conv = nn.Conv2d(3, 4, 3)
        self.batch_norm = nn.BatchNorm2d(4)
        self.hidden = nn.Linear(36, 16)
        self.layer_norm = nn.LayerNorm(16)
        self.head = nn.Linear(16, 8)
        randomized(self).eval()

    def forward(self, x):
        x = self.conv(x)
        x = self.batch_norm(x)
        x = torch.relu(x)
        x = x.flatten(2)
        x = self.hidden(x)
        x = x.to(torch.float32)
        x = self.layer_norm(x)
        x = nn.functional.silu(x)
        x = self.head(x)
        return self.squash(x)

    def squash(self, x):
        return torch.tanh(x)


def image(batch=2):
    return torch.randn(batch, 3, 8, 8, generator=torch.Generator().manual_seed(batch))


def line_of(text: str, module=Net) -> int:
    lines, first = inspect.getsourcelines(module)
    [number] = [first + at for at, line in enumerate(lines) if f"{text}(" in line]
    return number


@dataclass(frozen=True)
class Traced:
    path: Path
    exported: Any
    args: tuple[torch.Tensor]


def lower(exported, delegate=None):
    partitioners = _delegates.partitioners(delegate)
    return to_edge_transform_and_lower(exported, partitioner=partitioners).to_executorch()


def export_net(delegate):
    if delegate:  # The partitioner takes convolutions only for a batch of one.
        return torch.export.export(Net(), (image(1),))
    return torch.export.export(Net(), (image(),), dynamic_shapes=({0: Dim("batch", max=4)},))


@functools.cache
def traced_net(delegate=None) -> Traced:
    with pteron.lineage.record() as recording:
        exported = recording.add("float", export_net(delegate))
        program = lower(exported, delegate)
    path = recording.save(program, Path(FOLDER.name, f"{delegate}.pte"))
    return Traced(path, exported, (image(1 if delegate else 3),))


def kept_net(delegate=None) -> Path:
    """A program with its lineage and a reference beside it, which the fuzzers start from too."""

    def write(folder):
        net = traced_net(delegate)
        shutil.copy(net.path, folder / "model.pte")
        shutil.copy(f"{net.path}.lineage", folder / "model.pte.lineage")
        pteron.lineage.save_reference(net.exported, net.args, folder / "model.pte.reference")

    writers = _lineage_file, _recorder, _reference, _steps
    key = [Path(module.__file__).read_text() for module in writers]
    return cached_folder(f"traced-{delegate}", write, origin=Net, key=str(key)) / "model.pte"


@contextlib.contextmanager
def changed(exported, name, change=lambda weight: weight * 1.05):
    original = exported.state_dict[name]
    exported.state_dict[name] = nn.Parameter(change(original.detach().clone()))
    try:
        yield exported
    finally:
        exported.state_dict[name] = original
