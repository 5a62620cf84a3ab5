"""Times one zoo entry from host input to host output, after checking that its results are right."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pteron
from bench import zoo

MIN_TIMED_RUNS = 5

Result = TypeVar("Result")


@dataclass(frozen=True)
class Measurement:
    name: str
    adapter: pteron.Adapter
    error: float
    median_ms: float
    p10_ms: float
    p90_ms: float
    runs: int
    load_ms: float
    first_run_ms: float
    dispatches: int
    allocations: int
    weight_bytes: int
    activation_bytes: int
    peak_live_bytes: int


class Failure(Exception):
    """The entry did not run, or ran wrongly; either way it has no time to report."""


def measure(folder: Path, device: str | None, seconds: float) -> Measurement:
    """Times runs for about `seconds`, after a quarter as long for the GPU's clocks to rise.

    Each entry gets a new process, so that none finds its pipelines compiled by the one before. The
    time to load therefore includes opening the device.
    """
    return in_new_process(_measure_here, folder, device, seconds)


def in_new_process(function: Callable[..., Result], *arguments: object) -> Result:
    # Unlike a spawned process, a fork server's child does not inherit our peak of memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        try:
            return process.submit(function, *arguments).result()
        except BrokenProcessPool:
            raise Failure("the process crashed") from None
        except pteron.Error as error:
            raise Failure(str(error)) from None


def _measure_here(folder: Path, device: str | None, seconds: float) -> Measurement:
    cases = zoo.read_cases(folder)
    inputs = cases[0].inputs

    start = time.perf_counter()
    with pteron.load(folder / "model.pte", device=device) as model:
        loaded = time.perf_counter()
        first_outputs = model.run(*inputs)
        answered = time.perf_counter()
        check(first_outputs, cases[0])

        _sample_ms(lambda: model.run(*inputs), seconds / 4, min_runs=1)
        times = _sample_ms(lambda: model.run(*inputs), seconds, MIN_TIMED_RUNS)
        report, adapter = model.last_run, model.device
        # The warm path is the one that was timed, so it is checked too, on every input.
        error = max(check(model.run(*case.inputs), case) for case in cases)

    deciles = statistics.quantiles(times, n=10, method="inclusive")
    return Measurement(
        name=folder.name,
        adapter=adapter,
        error=error,
        median_ms=statistics.median(times),
        p10_ms=deciles[0],
        p90_ms=deciles[-1],
        runs=len(times),
        load_ms=(loaded - start) * 1e3,
        first_run_ms=(answered - loaded) * 1e3,
        dispatches=report.dispatches,
        allocations=report.allocations,
        weight_bytes=report.weight_bytes,
        activation_bytes=report.activation_bytes,
        peak_live_bytes=report.peak_live_bytes,
    )


def check(outputs: list[zoo.Array], case: zoo.Case, tolerance: float = zoo.TOLERANCE) -> float:
    """Returns the error against PyTorch, or raises Failure if it is too large."""
    try:
        error = zoo.relative_error(outputs, case.outputs)
    except ValueError as mismatch:
        raise Failure(str(mismatch)) from None
    if not error <= tolerance:
        raise Failure(
            f"it differs from PyTorch by {error:.2g} of the largest output; "
            f"{tolerance:g} is allowed"
        )
    return error


def _sample_ms(run: Callable[[], object], seconds: float, min_runs: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < min_runs:
        run()
        times.append((time.perf_counter() - start) * 1e3)
    return times
