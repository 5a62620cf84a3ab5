"""Draws the README's chart from the JSON of a run."""

import json
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from bench import runners

# The page shows through, so every colour must stand out from both white and near black.
INK = "#768390"
MARKS: dict[str, dict[str, Any]] = {
    runners.PTERON: {"marker": "o", "color": "#2f81f7", "s": 80, "zorder": 2.5},
    runners.PTERON_HALF: {"marker": "o", "color": "#2f81f7", "facecolors": "none"},
    runners.ONNX_RUNTIME: {"marker": "s", "color": "#db6d28"},
    runners.PYTORCH_EAGER: {"marker": "^", "color": "#a371f7"},
    runners.PYTORCH_GRAPH: {"marker": "D", "color": "#2da44e", "s": 24},
}
STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "svg.fonttype": "none",  # text stays text, which keeps the file small
    "svg.hashsalt": "pteron",  # the same results give the same file
}


def draw(results_file: Path, picture: Path) -> None:
    """A row of dots for each model at batch 1. The picture's suffix gives its format."""
    results = json.loads(results_file.read_text())
    rows = _medians(results)
    if not rows:
        raise ValueError(f"{results_file} has no time of Pteron's at batch 1 to draw")

    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8, 1.1 + 0.28 * len(rows)), layout="constrained")
        axes = figure.subplots()
        _plot(axes, rows)
        axes.set_xlabel(
            f"Median ms (log scale) at batch 1, host to host, on {results['adapter']['name']}"
        )
        figure.legend(
            loc="outside upper center",
            ncols=len(MARKS),
            frameon=False,
            handletextpad=0,
            columnspacing=1,
        )
        picture.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(picture, transparent=True, metadata={"Date": None, "Creator": None})


def _medians(results: Any) -> dict[str, dict[str, float]]:
    """By model and then by runner, starting with the model that Pteron runs fastest."""
    rows = {
        comparison["model"]: {
            runner: outcome["best"]["median_ms"]
            for runner, outcome in comparison["outcomes"].items()
            if outcome["best"]
        }
        for comparison in results.get("comparisons", ())
        if comparison["batch"] == 1 and comparison["outcomes"][runners.PTERON]["best"]
    }
    return dict(sorted(rows.items(), key=lambda row: row[1][runners.PTERON]))


def _plot(axes: Any, rows: dict[str, dict[str, float]]) -> None:
    for runner, mark in MARKS.items():
        dots = [(times[runner], y) for y, times in enumerate(rows.values()) if runner in times]
        if dots:
            axes.scatter(*zip(*dots, strict=True), label=runner, **{"zorder": 3, **mark})
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(color=INK, alpha=0.25, linewidth=0.6)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
