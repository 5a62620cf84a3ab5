import numpy as np
import torch
from command import refuse, report, succeed


def shapes(measured):
    return [value["shape"] for value in measured["inputs"]]


def test_inputs_are_synthesized_at_their_bounds(arithmetic):
    measured = report("bench", arithmetic, "--runs", 7)
    assert shapes(measured) == [[8, 3], [3]]
    assert measured["runs"] == 7
    spread = [measured[f"{name}_ms"] for name in ("min", "p10", "median", "p90", "max")]
    assert spread == sorted(spread)
    assert min(spread[0], measured["load_ms"], measured["first_run_ms"]) > 0
    assert measured["dispatches"] >= 1
    assert measured["allocations"] == 0
    assert measured["bytes_read_back"] >= 2 * 8 * 3 * 4
    assert measured["activation_bytes"] >= measured["peak_live_bytes"] > 0


def test_given_inputs_are_used(arithmetic, npy):
    inputs = ("-i", npy(np.ones((2, 3))), "-i", npy(np.ones(3)))
    assert shapes(report("bench", arithmetic, *inputs, "--runs", 1)) == [[2, 3], [3]]


def test_inputs_are_synthesized_in_their_own_dtypes(export):
    dtypes = ["float16", "bfloat16", "int64", "bool"]
    examples = [torch.zeros(5, dtype=getattr(torch, dtype)) for dtype in dtypes]
    model = export(lambda *inputs: [x.clone() for x in inputs], *examples)
    assert [value["dtype"] for value in report("bench", model, "--runs", 1)["inputs"]] == dtypes


def test_one_run_has_no_spread(two_methods):
    measured = report("bench", two_methods, "-m", "square", "--runs", 1, "--warmup", 0)
    assert measured["method"] == "square"
    assert measured["min_ms"] == measured["median_ms"] == measured["max_ms"]


def test_the_default_count_is_bounded(arithmetic):
    assert 5 <= report("bench", arithmetic)["runs"] <= 1000


def test_text(arithmetic):
    lines = succeed("bench", arithmetic, "--runs", 3).splitlines()
    rows = {line[:12].strip(): line[12:] for line in lines}
    assert rows["method"] == "forward(float32 [8, 3], float32 [3])"
    assert rows["median"].endswith(" ms, of 3 runs")
    assert {"device", "load", "first run", "spread", "each run", "GPU memory"} <= set(rows)


def test_wrong_inputs(arithmetic, npy):
    assert "takes 2 inputs, not 1" in refuse("bench", arithmetic, "-i", 1)
    assert "9" in refuse("bench", arithmetic, "-i", npy(np.ones((9, 3))), "-i", npy(np.ones(3)))
