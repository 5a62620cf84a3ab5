"""The command keeps to what a file was exported for, as docs/shapes.md describes."""

import numpy as np
import pytest
import torch
from command import refuse, report
from executorch.exir import to_edge
from torch.export import Dim

ROWS = {0: Dim("rows", min=3, max=8)}


class MeanOfRows(torch.nn.Module):
    def forward(self, x):
        return x.sum(1) / x.shape[1]


def values(*arguments):
    return [output["values"] for output in report("run", *arguments)["outputs"]]


def test_a_shape_outside_the_signature_is_refused(export, npy):
    model = export(MeanOfRows(), torch.ones(4, 6), bounded=[ROWS])
    assert values(model, "-i", npy(np.ones((3, 6)))) == [[1, 1, 1]]
    assert "the export fixed it at 6" in refuse("run", model, "-i", npy(np.ones((4, 3))))
    assert ">= 3 does not hold" in refuse("run", model, "-i", npy(np.ones((2, 6))))


def test_a_fixed_string_or_none_takes_no_other(export, npy):
    def scale(x, mode, bias):
        return x * (2 if mode == "double" else 3) + (bias or 0)

    model, x = export(scale, torch.ones(2), "double", None), npy([1, 2])
    assert values(model, "-i", x, "-i", "double", "-i", "None") == [[2, 4]]
    assert "'double'" in refuse("run", model, "-i", x, "-i", "triple", "-i", "None")
    assert "None" in refuse("run", model, "-i", x, "-i", "double", "-i", "1")
    assert report("bench", model, "--runs", 1)


@pytest.fixture(scope="module")
def stock_mean(tmp_path_factory):
    traced = torch.export.export(MeanOfRows(), (torch.ones(4, 6),), dynamic_shapes=(ROWS,))
    path = tmp_path_factory.mktemp("stock_mean") / "model.pte"
    path.write_bytes(to_edge(traced).to_executorch().buffer)
    return path


def test_an_unproven_size_runs_only_on_trust(stock_mean, npy):
    narrow = npy(np.ones((4, 3)))
    assert "--trust-export" in refuse("run", stock_mean, "-i", narrow)
    assert values(stock_mean, "-i", narrow, "--trust-export") == [[0.5] * 4]


def test_a_seed_repeats_its_draws(export, npy):
    model, x = export(torch.rand_like, torch.ones(4)), npy(np.ones(4))
    first, again, other = (values(model, "-i", x, "--seed", seed) for seed in (7, 7, 8))
    assert first == again != other
