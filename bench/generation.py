"""Checks the logits of the zoo's language models, and times their generators by the wall clock."""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np

import pteron
from bench import zoo
from bench.measure import check, warm_median
from bench.runners import HALF_TOLERANCE

Precision = Literal["default", "half_cache", "half_precision"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)

DECODE_POSITIONS = (128, 1968)
DECODE_STEPS = 64
PROMPT_LENGTHS = (512, 437)  # a whole chunk, and one that fills no tile evenly
MIN_TIMED_RUNS = 3

# Loading it opens the device, whose own memory is not the Llama's doing.
SMALL_MODEL = Path(__file__).resolve().parents[1] / "examples" / "fashion" / "model.pte"


@dataclass(frozen=True)
class Generation:
    precision: Precision
    adapter: pteron.Adapter
    error: float
    decode_rates: dict[int, float]
    """Tokens a second, by the position at which decoding starts."""
    prefill_rates: dict[int, float]
    """Tokens a second, by the prompt's length."""
    long_prompt: int
    long_prefill_ms: float
    long_prefill_with_all_logits_ms: float
    step_dispatches: int
    step_bytes_read_back: int
    step_allocations: int
    weight_bytes: int
    cache_bytes: int
    activation_bytes: int
    load_ms: float
    load_host_bytes: int
    """The most that loading added to the process's resident memory."""

    @property
    def memory_ratio(self) -> float:
        """GPU memory in all, over that of the weights and the cache."""
        return 1 + self.activation_bytes / (self.weight_bytes + self.cache_bytes)


def measure(folder: Path, device: str | None, seconds: float, precision: Precision) -> Generation:
    """Each figure is a median over about `seconds`, after one run to warm up.

    Call it in a new process, whose peak of memory is then the Llama's doing.
    """
    pteron.load(SMALL_MODEL, device=device).close()
    resident = _resident_bytes()
    start = time.perf_counter()
    model = pteron.load(
        folder / "model.pte",
        device=device,
        half_cache=precision == "half_cache",
        half_precision=precision == "half_precision",
    )
    load_ms = (time.perf_counter() - start) * 1e3
    load_host_bytes = _peak_resident_bytes() - resident

    tolerance = zoo.TOLERANCE if precision == "default" else HALF_TOLERANCE
    error = max(check(model.run(*case.inputs), case, tolerance) for case in zoo.read_cases(folder))

    def median(run: Callable[[pteron.Generator, int], float], length: int) -> float:
        return _median(lambda: run(generator, length), seconds)

    with model.generator() as generator:
        prefill_rates = {n: n / median(_prefill_seconds, n) for n in PROMPT_LENGTHS}
        decode_rates = {n: DECODE_STEPS / median(_decode_seconds, n) for n in DECODE_POSITIONS}
        report, info = generator.report, generator.info

    unread_logits = model.certify(0, proof="liveness")
    long_prefill = _median(lambda: _fill_seconds(model, info, unread_logits), seconds)
    with_all_logits = _median(lambda: _fill_seconds(model, info, None), seconds)

    return Generation(
        precision=precision,
        adapter=model.device,
        error=error,
        decode_rates=decode_rates,
        prefill_rates=prefill_rates,
        long_prompt=info.context_length,
        long_prefill_ms=long_prefill * 1e3,
        long_prefill_with_all_logits_ms=with_all_logits * 1e3,
        step_dispatches=report.step_dispatches,
        step_bytes_read_back=report.step_bytes_read_back,
        step_allocations=report.step_allocations,
        weight_bytes=report.weight_bytes,
        cache_bytes=report.cache_bytes,
        activation_bytes=report.activation_bytes,
        load_ms=load_ms,
        load_host_bytes=load_host_bytes,
    )


@dataclass(frozen=True)
class Decoding:
    name: str
    error: float
    decode_rates: dict[int, float]
    step_dispatches: int
    eight_over_one: float
    """The time of a prompt of eight tokens, over that of one."""


def measure_decoding(folder: Path, device: str | None, seconds: float) -> Decoding:
    with pteron.load(folder / "model.pte", device=device) as model:
        tolerance = float((folder / "tolerance").read_text())
        cases = zoo.read_cases(folder)
        error = max(check(model.run(*case.inputs), case, tolerance) for case in cases)
        with model.generator() as generator:
            one, eight = (_median(partial(_prefill_seconds, generator, n), seconds) for n in (1, 8))
            rates = {
                n: DECODE_STEPS / _median(partial(_decode_seconds, generator, n), seconds)
                for n in DECODE_POSITIONS
            }
            return Decoding(
                folder.name, error, rates, generator.report.step_dispatches, eight / one
            )


def _prefill_seconds(generator: pteron.Generator, length: int) -> float:
    """From handing over a prompt until its first token is known."""
    prompt = _fresh_prompt(generator, length)
    start = time.perf_counter()
    next(_generate(generator, prompt, 1))
    return time.perf_counter() - start


def _fill_seconds(
    model: pteron.Model, info: pteron.LanguageInfo, discard: pteron.Certificate | None
) -> float:
    """Filling the whole context in chunks, all but the last of them under `discard`."""
    ids = np.random.default_rng(0).integers(info.vocabulary_size, size=(1, info.context_length))
    *chunks, last = (
        (ids[:, position : position + info.chunk_length], np.array([position]))
        for position in range(0, info.context_length, info.chunk_length)
    )
    start = time.perf_counter()
    with model.discarding(discard):
        for chunk in chunks:
            model.run(*chunk)
    model.run(*last)
    return time.perf_counter() - start


def _decode_seconds(generator: pteron.Generator, position: int) -> float:
    """From the first token after a prompt until DECODE_STEPS more are known."""
    tokens = _generate(generator, _fresh_prompt(generator, position), 1 + DECODE_STEPS)
    times = [time.perf_counter() for _ in tokens]
    return times[DECODE_STEPS] - times[0]


def _fresh_prompt(generator: pteron.Generator, length: int) -> list[int]:
    generator.reset()
    ids = np.random.default_rng(0).integers(generator.info.vocabulary_size, size=length)
    return list(map(int, ids))


def _generate(generator: pteron.Generator, prompt: list[int], count: int) -> Iterator[int]:
    return generator.generate(prompt, max_tokens=count, ignore_stop_tokens=True)


def _median(run: Callable[[], float], seconds: float) -> float:
    return warm_median(run, seconds, min_runs=MIN_TIMED_RUNS)


def _resident_bytes() -> int:
    """Only Linux tells the present size; elsewhere the peak so far stands in."""
    statm = Path("/proc/self/statm")
    if not statm.exists():
        return _peak_resident_bytes()
    return int(statm.read_text().split()[1]) * resource.getpagesize()


def _peak_resident_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
