"""One run of the benchmark: it times each part, prints its tables, and keeps the JSON current."""

import dataclasses
import json
import os
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pteron
from bench import (
    comparison,
    export,
    generation,
    kernels,
    llama_cpp,
    reshaping,
    runners,
    table,
    tasks,
    zoo,
)
from bench.generation import Decoding, Generation, Precision
from bench.isolation import Failure, Result, in_new_process
from bench.kernels import KernelTime
from bench.llama_cpp import Rates


@dataclass
class Results:
    """The fields are those of the JSON."""

    adapter: pteron.Adapter
    versions: dict[str, str]
    limits: str | None
    left_out: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    comparisons: list[comparison.Comparison] = field(default_factory=list)
    heavy: list[comparison.Comparison] = field(default_factory=list)
    kernels: list[KernelTime] = field(default_factory=list)
    new_shapes: list[reshaping.NewShape] = field(default_factory=list)
    generation: list[Generation] = field(default_factory=list)
    decoding: list[Decoding] = field(default_factory=list)
    llama_cpp: Rates | None = None
    transcription: list[tasks.Transcription] = field(default_factory=list)
    serving: tasks.Serving | None = None


class Benchmark:
    def __init__(
        self, root: Path, device: str | None, seconds: float, timeout: float | None, output: Path
    ) -> None:
        self.root, self.device, self.seconds, self.timeout = root, device, seconds, timeout
        self.output = output
        adapter = in_new_process(_adapter, device, timeout=timeout)
        versions = {"pteron": pteron.__version__, "python": platform.python_version()}
        self.results = Results(
            adapter, versions | runners.package_versions(), os.environ.get("PTERON_LIMITS")
        )

    def time_models(
        self,
        entries: Sequence[zoo.Entry],
        own: Sequence[runners.Runner],
        *,
        with_peers: bool,
        heavy: bool = False,
    ) -> None:
        results = self.results.heavy if heavy else self.results.comparisons
        peers, left_out = runners.installed_peers(heavy=heavy) if with_peers else ([], {})
        for name, reason in left_out.items():
            self.leave_out(name, reason)
        everyone = [*own, *peers]
        for result in comparison.compare(self.root, entries, everyone, self.seconds, self.timeout):
            _note(table.progress(result))
            for runner, outcome in result.outcomes.items():
                if not outcome.best:
                    self._fail(f"{runner} on {result.title}", outcome.problems[-1])
                elif outcome.problems:
                    _note(f"{runner} on {result.title}, not counted: {outcome.problems[0]}")
            results.append(result)
            self.save()
        _show(table.comparisons(results))

    def time_kernels(self) -> None:
        def run(kernel: kernels.Kernel) -> KernelTime:
            return self._apart(
                kernels.measure, kernel, kernels.ensure(self.root, kernel), self.device
            )

        for kernel in kernels.suite():
            if result := self._attempt(kernel.name, partial(run, kernel)):
                self.results.kernels.append(result)
        if self.results.kernels:
            _show(table.kernels(self.results.kernels))
        self.save()

    def time_new_shapes(self) -> None:
        def run() -> list[reshaping.NewShape]:
            folder = export.ensure(self.root, reshaping.ENTRY)
            return self._apart(reshaping.measure, folder, self.device)

        if shapes := self._attempt("new shapes", run):
            self.results.new_shapes = shapes
            _show(table.new_shapes(shapes))
        self.save()

    def time_llama(self, *, with_peers: bool) -> None:
        def run(precision: Precision) -> Generation:
            folder = export.ensure_decoder(self.root)
            return self._apart(generation.measure, folder, self.device, self.seconds / 2, precision)

        results = self.results
        for precision in generation.PRECISIONS:
            if result := self._attempt(f"{zoo.LLAMA} ({precision})", partial(run, precision)):
                results.generation.append(result)
        if results.generation:
            _show(table.generation(results.generation))
        self.save()
        if with_peers:
            self.time_llama_cpp()

    def time_decoders(self) -> None:
        def run(name: str) -> Decoding:
            folder = export.ensure_decoder(self.root, name)
            return self._apart(generation.measure_decoding, folder, self.device, self.seconds / 2)

        for name in zoo.DECODERS:
            if result := self._attempt(name, partial(run, name)):
                self.results.decoding.append(result)
        if self.results.decoding:
            _show(table.decoding(self.results.decoding))
        self.save()

    def time_transcription(self, *, with_peers: bool) -> None:
        def own(half: bool) -> tasks.Transcription:
            folder = export.ensure_whisper(self.root)
            return self._apart(tasks.transcribe, folder, self.device, self.seconds, half)

        runs: list[Callable[[], tasks.Transcription]] = [partial(own, False), partial(own, True)]
        if with_peers and runners.PYTORCH_F16 in (
            peer.name for peer in runners.installed_peers(heavy=True)[0]
        ):
            runs.append(partial(self._apart, tasks.transcribe_on_cuda, self.seconds))
        results = self.results.transcription
        results += filter(None, (self._attempt(zoo.WHISPER, run) for run in runs))
        self._attempt(zoo.WHISPER, partial(tasks.check_agreement, results))
        if results:
            _show(table.transcription(results))
        self.save()

    def time_serving(self) -> None:
        def run() -> tasks.Serving:
            folder = export.ensure_decoder(self.root, zoo.CONVERTED_LLAMA)
            return self._apart(tasks.serve, folder, self.device, self.seconds)

        if rates := self._attempt("serving", run):
            self.results.serving = rates
            _show(table.serving(rates))
        self.save()

    def time_llama_cpp(self) -> None:
        results = self.results

        def run() -> Rates:
            return llama_cpp.measure(llama_cpp.ensure(self.root), results.adapter, self.timeout)

        if reason := llama_cpp.why_unavailable(results.adapter):
            self.leave_out(llama_cpp.NAME, reason)
            _show(f"{llama_cpp.NAME} is missing: {reason}.")
        elif rates := self._attempt(llama_cpp.NAME, run):
            results.llama_cpp = rates
            results.versions["llama.cpp"] = rates.commit
            _show(table.beside_llama_cpp(results.generation, rates))
        self.save()

    def leave_out(self, name: str, reason: str) -> None:
        self.results.left_out[name] = reason
        _note(f"{name} is left out: {reason}")

    def save(self) -> None:
        """Called after each step, so that an interrupted run keeps what it has measured."""
        self.output.parent.mkdir(parents=True, exist_ok=True)
        self.output.write_text(json.dumps(dataclasses.asdict(self.results), indent=2) + "\n")

    def _apart(self, function: Callable[..., Result], *arguments: object) -> Result:
        return in_new_process(function, *arguments, timeout=self.timeout)

    def _attempt(self, name: str, run: Callable[[], Result]) -> Result | None:
        try:
            return run()
        except (Failure, pteron.ExportError) as error:
            self._fail(name, str(error))
            return None

    def _fail(self, name: str, reason: str) -> None:
        self.results.failures[name] = reason
        _note(f"{name} failed: {reason}")


def _adapter(device: str | None) -> pteron.Adapter:
    with pteron.load(generation.SMALL_MODEL, device=device) as model:
        return model.device


def _show(text: str) -> None:
    print(f"{text}\n", flush=True)


def _note(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)
