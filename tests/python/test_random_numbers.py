"""Random operators: which draws differ, which repeat, and how single elements are distributed."""

import numpy as np
import pytest
import torch
from torch import nn

import pteron
from harness import cached_folder

RUNS = 400
GAP = 2.7 / RUNS**0.5  # A true distribution strays this far once in a million times.
SIZE = 5


class Draws(nn.Module):
    def forward(self, x):
        mask = torch.native_dropout(x, 0.5, True)[1]
        return torch.rand_like(x), torch.rand_like(x), torch.randn_like(x), mask


@pytest.fixture
def model():
    def write(folder):
        from executorch.exir import EdgeCompileConfig, to_edge

        methods = {
            n: torch.export.export(Draws(), (torch.ones(SIZE),)) for n in ("forward", "twin")
        }
        edge = to_edge(methods, compile_config=EdgeCompileConfig(_check_ir_validity=False))
        (folder / "model.pte").write_bytes(edge.to_executorch().buffer)

    with pteron.load(cached_folder("draws", write, origin=Draws) / "model.pte") as model:
        yield model


def draw(model, runs=1, method="forward"):
    """[run, operator, element]"""
    return np.array([model.run(np.ones(SIZE, np.float32), method=method) for _ in range(runs)])


def gap_from_uniform(samples):
    return np.abs(np.sort(samples, 0) - (np.arange(RUNS)[:, None] + 0.5) / RUNS).max()


@pytest.mark.parametrize("varied", ["run", "seed"])
def test_each_element_has_the_distribution(model, varied):
    if varied == "run":
        drawn = draw(model, RUNS)
    else:
        drawn = np.concatenate([model.seed(seed) or draw(model) for seed in range(RUNS)])
    assert gap_from_uniform(drawn[:, 0]) < GAP
    assert gap_from_uniform(torch.special.ndtr(torch.tensor(drawn[:, 2])).numpy()) < GAP
    assert np.abs(drawn[:, 3].mean(0) - 0.5).max() < GAP


def test_elements_runs_operators_and_methods_all_differ(model):
    drawn = np.array([draw(model, 3, method)[:, :2] for method in ("forward", "twin")])
    assert len(np.unique(drawn)) == drawn.size


def test_a_seed_repeats_the_draws(model):
    unseeded = draw(model, 2)
    model.seed(2**64 - 1)
    seeded = draw(model, 2)
    assert not np.isin(seeded[:, :3], unseeded).any()
    model.reset()
    np.testing.assert_equal(draw(model, 2), seeded)
    model.seed(0)
    np.testing.assert_equal(draw(model, 2), unseeded)
    with pytest.raises(pteron.ArgumentError, match="seed is -1"):
        model.seed(-1)
