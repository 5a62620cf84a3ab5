"""Fills the zoo. The exporter and PyTorch are imported only when an entry is missing."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pteron
from bench import zoo


def ensure(root: Path, entry: zoo.Entry) -> Path:
    """The entry's folder, exported first if the zoo lacks it."""
    return ensure_folder(root / entry.name, lambda folder: _export_vision(entry, folder))


def ensure_llama(root: Path) -> Path:
    return ensure_folder(root / zoo.LLAMA, _export_llama)


def ensure_folder(folder: Path, fill: Callable[[Path], None]) -> Path:
    """The folder, filled first if it does not exist."""
    if folder.exists():
        return folder
    print(f"exporting {folder.name}", file=sys.stderr, flush=True)
    start = time.monotonic()
    folder.parent.mkdir(parents=True, exist_ok=True)
    # An entry appears whole or not at all, so an interrupted export is never taken for a good one.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        staged = Path(scratch, folder.name)
        staged.mkdir()
        try:
            fill(staged)
        except ModuleNotFoundError as missing:
            raise pteron.ExportError(
                f"{folder} is missing, and exporting it needs {missing.name}; install that, "
                "or bring the entry from another machine with `python -m bench pack` and `unpack`"
            ) from missing
        if not folder.exists():  # another process can have finished first
            staged.rename(folder)
    print(f"exported {folder.name} in {time.monotonic() - start:.0f} s", file=sys.stderr)
    return folder


def _export_llama(folder: Path) -> None:
    from bench import llama

    llama.export(folder)


def _export_vision(entry: zoo.Entry, folder: Path) -> None:
    import torch

    from bench import vision

    module = vision.build(entry.model)
    shapes = entry.input_shapes
    inputs = [vision.pictures(shape, seed) for seed, shape in enumerate(shapes)]
    with torch.no_grad():
        zoo.write_cases(folder, [zoo.Case([x.numpy()], [module(x).numpy()]) for x in inputs])

    dynamic_shapes = None
    if entry.variant == "dynamic":
        # Unlike a named Dim, DYNAMIC accepts the conditions that strided layers put on a size.
        sizes = {axis: [shape[axis] for shape in shapes] for axis in (2, 3)}
        dynamic = torch.export.Dim.DYNAMIC
        dynamic_shapes = ({axis: dynamic(min=min(s), max=max(s)) for axis, s in sizes.items()},)
    pteron.export(
        module,
        (inputs[0],),
        folder / "model.pte",
        dynamic_shapes=dynamic_shapes,
        delegate=None if entry.flow == "undelegated" else entry.flow,
    )
