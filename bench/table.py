"""Measurements as a Markdown table, a row at a time so that a long benchmark shows progress."""

from collections.abc import Callable, Iterable

from bench import zoo
from bench.measure import Measurement

NAME_WIDTH = max(len(entry.name) for entry in zoo.entries(variants=["b1"]))
COLUMNS: dict[str, Callable[[Measurement], str]] = {
    "Median ms": lambda m: f"{m.median_ms:.3f}",
    "10th to 90th %": lambda m: f"{m.p10_ms:.2f} to {m.p90_ms:.2f}",
    "Load + first run ms": lambda m: f"{m.load_ms + m.first_run_ms:.0f}",
    "Dispatches": lambda m: str(m.dispatches),
    "Weights MB": lambda m: f"{m.weight_bytes / 1e6:.1f}",
    "Activations MB": lambda m: f"{m.activation_bytes / 1e6:.1f}",
    "Peak live MB": lambda m: f"{m.peak_live_bytes / 1e6:.1f}",
    "Rel. error": lambda m: f"{m.error:.1e}",
}


def header() -> str:
    rule = _line("-" * NAME_WIDTH, (":".rjust(len(title), "-") for title in COLUMNS))
    return f"{_line('Model', COLUMNS)}\n{rule}"


def row(measurement: Measurement) -> str:
    return _line(measurement.name, (cell(measurement) for cell in COLUMNS.values()))


def _line(name: str, cells: Iterable[str]) -> str:
    padded = (cell.rjust(len(title)) for title, cell in zip(COLUMNS, cells, strict=True))
    return f"| {name:{NAME_WIDTH}} | {' | '.join(padded)} |"
