"""Times every runner on the same models and inputs, one process at a time."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pteron
from bench import export, peer_files, zoo
from bench.adapters import Settings
from bench.isolation import Failure, in_new_process
from bench.measure import Measurement, measure
from bench.peer_files import PeerFile
from bench.runners import Runner


@dataclass
class Outcome:
    """How one runner did on one model."""

    best: Measurement | None = None
    slower: list[Measurement] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Comparison:
    model: str
    batch: int
    outcomes: dict[str, Outcome]
    """By runner."""

    @property
    def title(self) -> str:
        return self.model if self.batch == 1 else f"{self.model}, batch {self.batch}"


def compare(
    root: Path,
    entries: Sequence[zoo.Entry],
    runners: Sequence[Runner],
    seconds: float,
    timeout: float | None,
) -> Iterator[Comparison]:
    """Every file is made before the first is timed, so that nothing else runs meanwhile."""
    files, unavailable = _gather_files(root, entries, runners, timeout)
    for entry in entries:
        outcomes = {}
        for runner in runners:
            file = files[entry, runner.name]
            if problem := unavailable.get(file):
                outcomes[runner.name] = Outcome(problems=[problem])
            else:
                outcomes[runner.name] = try_settings(
                    runner, file, root / entry.name, seconds, timeout
                )
        yield Comparison(entry.model, entry.batch, outcomes)


def try_settings(
    runner: Runner, file: Path, entry_folder: Path, seconds: float, timeout: float | None
) -> Outcome:
    problems = []

    def time_each(choices: Sequence[Settings]) -> list[Measurement]:
        measurements = []
        for settings in choices:
            arguments = (runner, settings, file, entry_folder, seconds)
            try:
                measurements.append(in_new_process(measure, *arguments, timeout=timeout))
            except Failure as failure:
                problems.append(f"{failure} (with {describe(settings)})")
        return measurements

    measurements = time_each(runner.candidates) or time_each(runner.fallbacks)
    measurements.sort(key=lambda measurement: measurement.median_ms)
    return Outcome(next(iter(measurements), None), measurements[1:], problems)


def describe(settings: Settings) -> str:
    chosen = [f"{name}={value}" for name, value in settings.items() if value is not None]
    return ", ".join(chosen) or "its defaults"


def _gather_files(
    root: Path, entries: Sequence[zoo.Entry], runners: Sequence[Runner], timeout: float | None
) -> tuple[dict[tuple[zoo.Entry, str], Path], dict[Path, str]]:
    """The file that each runner reads for each entry, and why some could not be made."""
    files, unavailable, for_peers = {}, {}, []
    for entry in entries:
        for runner in runners:
            if runner.reads == "onnx" or runner.reads == "torch":
                for_peers.append(PeerFile(root, entry, runner.reads))
                files[entry, runner.name] = for_peers[-1].path
                continue
            own = dataclasses.replace(entry, flow=runner.reads)
            files[entry, runner.name] = file = root / own.name / "model.pte"
            try:
                export.ensure(root, own)
            except pteron.ExportError as error:
                unavailable[file] = str(error)
    return files, unavailable | peer_files.prepare(for_peers, timeout)
