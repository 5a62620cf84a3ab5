"""Fills the zoo. The exporter and PyTorch are imported only when an entry is missing."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import pteron
from bench import zoo


def ensure(root: Path, entry: zoo.Entry) -> Path:
    """The entry's folder, exported first if the zoo lacks it."""
    return ensure_folder(root / entry.name, lambda folder: _export_model(entry, folder))


def ensure_decoder(root: Path, name: str = zoo.LLAMA) -> Path:
    return ensure_folder(root / name, lambda folder: _export_decoder(name, folder))


def ensure_whisper(root: Path) -> Path:
    return ensure_folder(root / zoo.WHISPER, _export_whisper)


def ensure_norms(root: Path, model: str) -> Path:
    """The folder that `models.rebuild` needs."""
    return ensure_folder(root / f"{model}-norms", lambda folder: _save_norms(model, folder))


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


def _save_norms(model: str, folder: Path) -> None:
    from bench import models, vision

    np.save(folder / "statistics.npy", vision.norm_statistics(models.build(model)))


def _export_decoder(name: str, folder: Path) -> None:
    model, _, form = name.rpartition("-")
    if form == "bfloat16":
        from bench import wrapped

        wrapped.export(model, folder)
    elif form in ("exact", "int4"):
        from bench import converted

        converted.export_decoder(model, form, folder)
    else:
        from bench import llama

        llama.export(folder, form)


def _export_whisper(folder: Path) -> None:
    from bench import converted

    converted.export_whisper(folder)


def _export_model(entry: zoo.Entry, folder: Path) -> None:
    import torch

    from bench import models

    module = models.build(entry.model)
    examples = models.examples(entry)
    with torch.no_grad():
        cases = [zoo.Case([x.numpy() for x in each], [module(*each).numpy()]) for each in examples]
    zoo.write_cases(folder, cases)

    dynamic_shapes = None
    if entry.variant == "dynamic":
        # Unlike a named Dim, DYNAMIC accepts the conditions that strided layers put on a size.
        sizes = {axis: [shape[axis] for shape in entry.input_shapes] for axis in (2, 3)}
        dynamic = torch.export.Dim.DYNAMIC
        dynamic_shapes = ({axis: dynamic(min=min(s), max=max(s)) for axis, s in sizes.items()},)
    pteron.export(
        module,
        examples[0],
        folder / "model.pte",
        dynamic_shapes=dynamic_shapes,
        delegate=None if entry.flow == "undelegated" else entry.flow,
    )
