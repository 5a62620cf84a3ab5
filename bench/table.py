"""Measurements as Markdown tables. That of the vision models comes by rows, to show progress."""

from collections.abc import Callable, Iterable, Sequence

from bench import zoo
from bench.generation import Generation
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


def generation(columns: Sequence[Generation]) -> str:
    figures = [_generation_figures(column) for column in columns]
    titles = ["f16 cache" if column.half_cache else "f32 cache" for column in columns]
    width = max(map(len, figures[0]))

    def line(name: str, cells: Iterable[str]) -> str:
        return f"| {name:{width}} | {' | '.join(f'{cell:>9}' for cell in cells)} |"

    rows = (line(name, (column[name] for column in figures)) for name in figures[0])
    rule = line("-" * width, ("--------:" for _ in titles))
    return "\n".join([line(zoo.LLAMA, titles), rule, *rows])


def _generation_figures(g: Generation) -> dict[str, str]:
    long_prefill = f"Prefill of {g.long_prompt:,} in chunks"
    return {
        **{f"Decode from {n:,}, tokens/s": f"{rate:,.0f}" for n, rate in g.decode_rates.items()},
        **{f"Prefill of {n:,}, tokens/s": f"{rate:,.0f}" for n, rate in g.prefill_rates.items()},
        f"{long_prefill}, ms": f"{g.long_prefill_ms:.1f}",
        f"{long_prefill}, all logits kept, ms": f"{g.long_prefill_with_all_logits_ms:.1f}",
        "Dispatches a token": str(g.step_dispatches),
        "Bytes read back a token": str(g.step_bytes_read_back),
        "Allocations a token": str(g.step_allocations),
        "Weights MB": f"{g.weight_bytes / 1e6:.1f}",
        "Cache MB": f"{g.cache_bytes / 1e6:.1f}",
        "Activations MB": f"{g.activation_bytes / 1e6:.1f}",
        "GPU memory over weights plus cache": f"{g.memory_ratio:.3f}",
        "Load ms": f"{g.load_ms:.0f}",
        "Peak host MB that loading adds": f"{g.load_host_bytes / 1e6:.0f}",
        "Rel. error of logits": f"{g.error:.1e}",
    }
