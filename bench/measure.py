"""Times one runner on one model, from host input to host output, after checking its results."""

import importlib
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import zoo
from bench.adapters import Loaded, Settings
from bench.isolation import Failure
from bench.runners import Runner

MIN_TIMED_RUNS = 5
NO_SHADER_CACHE = {
    "__GL_SHADER_DISK_CACHE": "0",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "PTERON_CACHE": "",
}


@dataclass(frozen=True)
class Measurement:
    settings: Settings
    error: float
    median_ms: float
    p10_ms: float
    p90_ms: float
    runs: int
    load_ms: float
    """This includes opening the device."""
    first_run_ms: float
    details: dict[str, Any]


def measure(
    runner: Runner, settings: Settings, model_file: Path, entry_folder: Path, seconds: float
) -> Measurement:
    """Times runs for about `seconds`, after a quarter as long for the GPU's clocks to rise.

    Call it in a new process, which has opened no device and compiled nothing.
    """
    forget_compiled_shaders()
    adapter = importlib.import_module(f"bench.adapters.{runner.adapter}")
    cases = zoo.read_cases(entry_folder)
    inputs = cases[0].inputs

    start = time.perf_counter()
    model: Loaded = adapter.load(model_file, cases[0], settings)
    loaded = time.perf_counter()
    first_outputs = model.run(inputs)
    answered = time.perf_counter()
    check(first_outputs, cases[0], runner.tolerance)

    sample_ms(lambda: model.run(inputs), seconds / 4, min_runs=1)
    # The warm path is the one that is timed. Its input changes, so a stale replay fails.
    error = max(check(model.run(case.inputs), case, runner.tolerance) for case in reversed(cases))
    times = sample_ms(lambda: model.run(inputs), seconds, MIN_TIMED_RUNS)

    deciles = statistics.quantiles(times, n=10, method="inclusive")
    return Measurement(
        settings=settings,
        error=error,
        median_ms=statistics.median(times),
        p10_ms=deciles[0],
        p90_ms=deciles[-1],
        runs=len(times),
        load_ms=(loaded - start) * 1e3,
        first_run_ms=(answered - loaded) * 1e3,
        details=model.details(),
    )


def forget_compiled_shaders() -> None:
    """Turns off drivers' caches on disk, with which a first run would depend on what ran before."""
    for name, value in NO_SHADER_CACHE.items():
        os.environ.setdefault(name, value)


def check(outputs: Sequence[zoo.Array], case: zoo.Case, tolerance: float = zoo.TOLERANCE) -> float:
    """Returns the error against the case's outputs, or raises Failure if it is too large."""
    try:
        error = zoo.relative_error(outputs, case.outputs)
    except ValueError as mismatch:
        raise Failure(str(mismatch)) from None
    if not error <= tolerance:
        raise Failure(
            f"it differs from the reference by {error:.2g} of the largest output; "
            f"{tolerance:g} is allowed"
        )
    return error


def warm_median(
    run: Callable[[], float],
    seconds: float,
    *,
    min_runs: int = MIN_TIMED_RUNS,
    warm_seconds: float = 0,
    warm_runs: int = 1,
) -> float:
    """The median of the times that `run` returns over about `seconds`, after warming up."""
    _sample(run, warm_seconds, warm_runs)
    return statistics.median(_sample(run, seconds, min_runs))


def timed(run: Callable[[], object]) -> Callable[[], float]:
    """Makes `run` return how long it took, in milliseconds."""

    def run_ms() -> float:
        start = time.perf_counter()
        run()
        return (time.perf_counter() - start) * 1e3

    return run_ms


def sample_ms(run: Callable[[], object], seconds: float, min_runs: int) -> list[float]:
    return _sample(timed(run), seconds, min_runs)


def _sample(run: Callable[[], float], seconds: float, min_runs: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline or len(times) < min_runs:
        times.append(run())
    return times
