"""The zoo's models in the forms that peers read. They are large, so they do not travel."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from bench import export, zoo
from bench.isolation import in_new_process
from bench.runners import PeerFormat

SAMPLES_PER_THREAD = 4


@dataclass(frozen=True)
class PeerFile:
    root: Path
    entry: zoo.Entry
    format: PeerFormat

    @property
    def path(self) -> Path:
        # A pickled module is good only for the release that wrote it.
        folder = self.root / f"peers-torch-{metadata.version('torch')}"
        if self.format == "torch":
            return folder / self.entry.model / "module.pt"
        return folder / f"{self.entry.model}-{self.entry.variant}" / "model.onnx"


def prepare(files: Iterable[PeerFile], timeout: float | None) -> dict[Path, str]:
    """Writes those that are missing, on all cores. Returns what went wrong with any."""
    missing = {file.path: file for file in files if not file.path.exists()}
    longest_first = sorted(missing.values(), key=lambda file: (file.format, -file.entry.batch))
    with ThreadPoolExecutor(_cores()) as pool:
        jobs = {
            file.path: pool.submit(in_new_process, _write, file, timeout=timeout)
            for file in longest_first
        }
    return {path: str(error) for path, job in jobs.items() if (error := job.exception())}


def _write(file: PeerFile) -> None:
    import torch

    from bench import models

    def fill(folder: Path) -> None:
        module = models.rebuild(file.entry.model, export.ensure_norms(file.root, file.entry.model))
        if file.format == "torch":
            torch.save(module, folder / file.path.name)
        else:
            from bench import to_onnx

            to_onnx.write(module, models.examples(file.entry)[0], folder / file.path.name)
            to_onnx.drop_final_flatten(folder / file.path.name)

    # Tracing runs the model, which for a large batch is worth more than one core.
    torch.set_num_threads(min(_cores(), 1 + file.entry.batch // SAMPLES_PER_THREAD))
    export.ensure_folder(file.path.parent, fill)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
