"""Cases, and their exported files."""

import fcntl
import hashlib
import inspect
import shutil
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

import pteron
from tolerances import assert_outputs

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "test-exports"
EXPORTER_SOURCES = [
    source
    for name in (
        "export",
        "lowering",
        "example",
        "methods",
        "shared_state",
        "quantized",
        "trace",
        "aliased_buffers",
        "experts",
        "spellings",
        "exporter_patches",
        "own_operators",
        "recurrence",
        "detection",
        "while_loop",
        "size_bounds",
        "guards",
        "agreement",
        "inputs",
        "signature",
        "assertions",
        "expressions",
        "graphs",
        "delegates",
        "backend_faults",
        "vulkan_*",
        "xnnpack_*",
    )
    for source in sorted(Path(pteron.__file__).parent.glob(f"_{name}.py"))
]


class Case(torch.nn.Module):
    """A module whose `forward` returns named results, with inputs to run it on.

    An export costs seconds and a further output almost nothing, so a case holds many variants.
    """

    dynamic_shapes = None

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)

    def examples(self):
        """Yields tuples of inputs, to be run in order on one model. The first is exported."""
        raise NotImplementedError

    def inputs(self):
        torch.manual_seed(1)
        return list(self.examples())

    def expected(self, *inputs):
        with torch.no_grad():
            return self.eval()(*(x.clone() if torch.is_tensor(x) else x for x in inputs))


def cached_folder(name: str, write: Callable[[Path], object], *, origin, key="") -> Path:
    """The folder that `write` fills, kept for as long as nothing that shaped it changes.

    That is the file which defines `origin`, the exporter, and `key`.
    """
    digest = hashlib.sha256(f"{key} {version('executorch')} {torch.__version__}".encode())
    for source in (inspect.getfile(origin), __file__, *EXPORTER_SOURCES):
        digest.update(Path(source).read_bytes())
    folder = CACHE / f"{name}-{digest.hexdigest()[:16]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel workers want the same files.
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            write(partial)
            partial.rename(folder)
    return folder


def exported(case: Case, delegate=None) -> Path:
    """The file that `pteron.export` makes of a case."""

    def write(folder):
        path = folder / "model.pte"
        pteron.export(case, case.inputs()[0], path, case.dynamic_shapes, delegate=delegate)

    name = f"{type(case).__name__}-{delegate or 'undelegated'}"
    return cached_folder(name, write, origin=type(case), key=repr(case)) / "model.pte"


def assert_matches(model: pteron.Model, case: Case, runs=None):
    """Runs the model and the case side by side: on the case's own inputs, by default."""
    __tracebackhide__ = True
    runs = case.inputs() if runs is None else runs
    assert runs
    for number, inputs in enumerate(runs):
        shapes = [list(np.shape(x)) for x in inputs]
        assert_outputs(model.run(*inputs), case.expected(*inputs), f" in run {number}, on {shapes}")


def integers(*shape, low=-9, high=10, dtype=torch.int64):
    return torch.randint(low, high, shape).to(dtype)


def nonzero_integers(*shape, dtype=torch.int64):
    return (integers(*shape, low=1) * torch.where(bools(*shape), 1, -1)).to(dtype)


def bools(*shape):
    return torch.rand(shape) < 0.5


def randomized(module):
    """Moves a module's norms off their defaults, under which they do almost nothing."""
    with torch.no_grad():
        for part in module.modules():
            if "Norm" in type(part).__name__:
                for name, tensor in part.state_dict().items():
                    if tensor.is_floating_point():
                        tensor.uniform_(0.5 if name == "running_var" else -1.5, 1.5)
    return module
