"""What a new input shape costs: the first run at that shape, less a warm run at it."""

import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pteron
from bench import zoo
from bench.measure import check, forget_compiled_shaders, sample_ms

ENTRY = zoo.Entry("squeezenet1_1", "vulkan", "dynamic")
SHAPES = 40
WARM_RUNS = 5


@dataclass(frozen=True)
class NewShape:
    height: int
    width: int
    first_ms: float
    warm_ms: float
    new_pipelines: int

    @property
    def extra_ms(self) -> float:
        return self.first_ms - self.warm_ms


def measure(folder: Path, device: str | None, count: int = SHAPES) -> list[NewShape]:
    """No shape comes twice, so none finds its plan in the cache. Call it in a new process."""
    forget_compiled_shaders()
    largest, *other_cases = zoo.read_cases(folder)
    with tempfile.TemporaryDirectory() as shaders:
        # The library then writes a file for each pipeline that it compiles.
        os.environ["PTERON_SAVE_SHADERS"] = shaders
        with pteron.load(folder / "model.pte", device=device) as model:
            check(model.run(*largest.inputs), largest)
            crops = (largest.inputs[0][..., :height, :width] for height, width in _sizes(count))
            timed = [_time_shape(model, crop.copy(), Path(shaders)) for crop in crops]
            # These come last, or they would compile pipelines for the shapes that are timed.
            for case in other_cases:
                check(model.run(*case.inputs), case)
    return timed


def _sizes(count: int) -> list[tuple[int, int]]:
    """Distinct heights and widths within the exported bounds, and below the largest."""
    heights, widths = (
        range(min(s), max(s)) for s in zip(*zoo.DYNAMIC_SIZES[ENTRY.model], strict=True)
    )
    picks = np.random.default_rng(0).choice(len(heights) * len(widths), count, replace=False)
    return [(heights[pick // len(widths)], widths[pick % len(widths)]) for pick in picks]


def _time_shape(model: pteron.Model, picture: zoo.Array, shaders: Path) -> NewShape:
    compiled = set(shaders.iterdir())
    start = time.perf_counter()
    first = model.run(picture)
    first_ms = (time.perf_counter() - start) * 1e3
    warm_ms = statistics.median(sample_ms(lambda: model.run(picture), 0, WARM_RUNS))
    check(first, zoo.Case([picture], model.run(picture)))
    height, width = picture.shape[2:]
    return NewShape(height, width, first_ms, warm_ms, len(set(shaders.iterdir()) - compiled))
