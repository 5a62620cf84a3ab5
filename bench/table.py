"""Results as Markdown tables."""

import statistics
from collections.abc import Callable, Sequence

from bench import llama_cpp, reshaping, runners, tasks, zoo
from bench.comparison import Comparison, describe
from bench.generation import Decoding, Generation
from bench.kernels import KernelTime
from bench.measure import Measurement

Row = dict[str, str]

# Each of Pteron's precisions, and the peer that it is held against.
LIKE_FOR_LIKE = {runners.PTERON: runners.PYTORCH_F32, runners.PTERON_HALF: runners.PYTORCH_F16}


def comparisons(results: Sequence[Comparison]) -> str:
    def by_runner(cell: Callable[[Measurement], str]) -> list[Row]:
        return [
            {
                "Model": result.title,
                **{
                    name: cell(o.best) if o.best else "failed"
                    for name, o in result.outcomes.items()
                },
            }
            for result in results
        ]

    tables = {
        "Median ms, and in brackets a peer's over Pteron's": [_medians(each) for each in results],
        "Pteron's time over CUDA's, at the same precision": _time_ratios(results),
        "10th to 90th percentile, ms": by_runner(lambda m: f"{m.p10_ms:.2f} to {m.p90_ms:.2f}"),
        "Load plus first run, ms": by_runner(lambda m: f"{m.load_ms + m.first_run_ms:.0f}"),
        "Error, over the largest output": by_runner(lambda m: f"{m.error:.1e}"),
        "Pteron's work": _rows_of(results, runners.PTERON, _work),
        f"The best settings of {runners.ONNX_RUNTIME}": _rows_of(
            results, runners.ONNX_RUNTIME, _settings
        ),
    }
    return "\n\n".join(f"{title}:\n\n{_markdown(rows)}" for title, rows in tables.items() if rows)


def progress(result: Comparison) -> str:
    (_, title), *cells = _medians(result).items()
    return f"{title}: {', '.join(f'{runner} {cell}' for runner, cell in cells)}"


def kernels(results: Sequence[KernelTime]) -> str:
    copy = next((result.gb_per_second for result in results if result.name == "copy"), None)

    def row(result: KernelTime) -> Row:
        bandwidth, arithmetic = result.gb_per_second, result.tflops_per_second
        return {
            "Kernel": result.name,
            "Operands": ", ".join("x".join(map(str, shape)) for shape in result.shapes),
            "Dispatches": str(len(result.dispatches)),
            "GPU ms": f"{result.gpu_ms:.3f}",
            "TFLOP/s": f"{arithmetic:.1f}" if arithmetic else "",
            "GB/s": f"{bandwidth:,.0f}" if bandwidth else "",
            "Of the copy's": f"{bandwidth / copy:.0%}" if bandwidth and copy else "",
            "Error": f"{result.error:.1e}",
        }

    return _markdown([row(result) for result in results])


def new_shapes(shapes: Sequence[reshaping.NewShape]) -> str:
    groups = {
        "All": [shape.extra_ms for shape in shapes],
        "Planning alone": [shape.extra_ms for shape in shapes if not shape.new_pipelines],
        "With a new pipeline": [shape.extra_ms for shape in shapes if shape.new_pipelines],
    }
    rows = [
        {
            f"New shapes of {reshaping.ENTRY.model}": name,
            "Shapes": str(len(extras)),
            "Median extra ms": f"{statistics.median(extras):.2f}",
            "Worst extra ms": f"{max(extras):.2f}",
        }
        for name, extras in groups.items()
        if extras
    ]
    return _markdown(rows)


def generation(results: Sequence[Generation]) -> str:
    columns = {result.precision: _generation_figures(result) for result in results}
    rows = [
        {zoo.LLAMA: name, **{title: figures[name] for title, figures in columns.items()}}
        for name in _generation_figures(results[0])
    ]
    return _markdown(rows)


def decoding(results: Sequence[Decoding]) -> str:
    rows = [
        {
            "File": result.name,
            **{f"Tokens/s from {at:,}": f"{rate:,.0f}" for at, rate in result.decode_rates.items()},
            "Dispatches a token": str(result.step_dispatches),
            "8 tokens over 1": f"{result.eight_over_one:.2f}",
            "Error": f"{result.error:.1e}",
        }
        for result in results
    ]
    return _markdown(rows)


def transcription(results: Sequence[tasks.Transcription]) -> str:
    heading = f"30 s of audio and {zoo.SPOKEN_TOKENS} tokens, ms"
    return _markdown([{"Runner": x.runner, heading: f"{x.median_ms:,.1f}"} for x in results])


def serving(rates: tasks.Serving) -> str:
    ways = {"`generate`": rates.generate, "Served": rates.whole, "Streamed": rates.streamed}
    return _markdown([{"Way": way, "Tokens/s": f"{rate:,.0f}"} for way, rate in ways.items()])


def beside_llama_cpp(results: Sequence[Generation], peer: llama_cpp.Rates) -> str:
    rows = []
    for name, theirs in _token_rates(peer).items():
        row = {zoo.LLAMA: name, llama_cpp.NAME: f"{theirs:,.0f}"}
        for result in results:
            ours = _token_rates(result)[name]
            row[result.precision] = f"{ours:,.0f} ({ours / theirs:.2f}x)"
        rows.append(row)
    return f"Median rates, and in brackets Pteron's over llama.cpp's:\n\n{_markdown(rows)}"


def _markdown(rows: Sequence[Row]) -> str:
    """The keys are the titles. The first column is set left, and the others right."""
    widths = [max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]]
    rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]

    def line(cells: list[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [list(rows[0]), rule, *(list(row.values()) for row in rows)]))


def _medians(result: Comparison) -> Row:
    ours = result.outcomes[runners.PTERON].best
    row = {"Model": result.title}
    for runner, outcome in result.outcomes.items():
        row[runner] = f"{outcome.best.median_ms:.3f}" if outcome.best else "failed"
        if runner in runners.PEERS and outcome.best and ours:
            row[runner] += f" ({outcome.best.median_ms / ours.median_ms:.2f}x)"
    return row


def _time_ratios(results: Sequence[Comparison]) -> list[Row]:
    rows = [{"Model": title} for title in (*(each.title for each in results), "Geometric mean")]
    pairs = [pair for pair in LIKE_FOR_LIKE.items() if set(pair) <= set(results[0].outcomes)]
    for own, peer in pairs:
        ratios = [_time_ratio(result, own, peer) for result in results]
        known = [ratio for ratio in ratios if ratio]
        # A mean that left out a failed model would pass for the mean of them all.
        ratios.append(statistics.geometric_mean(known) if known == ratios else None)
        for row, ratio in zip(rows, ratios, strict=True):
            row[f"{own} over {peer}"] = f"{ratio:.2f}" if ratio else "failed"
    return rows if pairs else []


def _time_ratio(result: Comparison, own: str, peer: str) -> float | None:
    ours, theirs = result.outcomes[own].best, result.outcomes[peer].best
    return ours.median_ms / theirs.median_ms if ours and theirs else None


def _rows_of(
    results: Sequence[Comparison], runner: str, cells: Callable[[Measurement], Row]
) -> list[Row]:
    return [
        {"Model": result.title, **cells(outcome.best)}
        for result in results
        if (outcome := result.outcomes.get(runner)) and outcome.best
    ]


def _work(m: Measurement) -> Row:
    return {
        "Dispatches": str(m.details["dispatches"]),
        "Weights MB": f"{m.details['weight_bytes'] / 1e6:.1f}",
        "Activations MB": f"{m.details['activation_bytes'] / 1e6:.1f}",
        "Peak live MB": f"{m.details['peak_live_bytes'] / 1e6:.1f}",
    }


def _settings(m: Measurement) -> Row:
    varied = {k: v for k, v in m.settings.items() if k not in runners.ONNX_RUNTIME_UNCHECKED}
    return {"Settings": describe(varied)}


def _token_rates(result: Generation | llama_cpp.Rates) -> dict[str, float]:
    return {
        **{f"Decode from {n:,}, tokens/s": rate for n, rate in result.decode_rates.items()},
        **{f"Prefill of {n:,}, tokens/s": rate for n, rate in result.prefill_rates.items()},
    }


def _generation_figures(g: Generation) -> dict[str, str]:
    long_prefill = f"Prefill of {g.long_prompt:,} in chunks"
    return {
        **{name: f"{rate:,.0f}" for name, rate in _token_rates(g).items()},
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
