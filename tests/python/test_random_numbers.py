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


# Each draw, with a parameter at the edge of what PyTorch takes, and then some that it refuses.
# The exporter itself refuses those of the other distributions.
PARAMETERS = {
    "bernoulli": (torch.bernoulli, 1.0, 1.5, -0.5, torch.nan),
    "dropout": (lambda x, p: torch.native_dropout(x, p, True)[0], 1.0, 1.5),
    "normal": (lambda x, std: torch.normal(x, torch.full_like(x, std)), 0.0, -1.0),
    "uniform": (lambda x, high: x.clone().uniform_(2, high), 2.0, 1.0),
    "poisson": (lambda x, rate: torch.poisson(torch.full_like(x, rate)), 0.0, -1.0),
    "randint": (lambda x, high: torch.randint_like(x, 3, high), 4, 3),
}


class Below(nn.Module):
    def forward(self, x, high):
        return torch.randint_like(x, high)


def test_an_empty_range_of_a_tensor_fails_the_call(tmp_path):
    x = torch.ones(SIZE)
    path = pteron.export(Below(), (x, torch.tensor(5)), tmp_path / "model.pte")
    with pteron.load(path) as model:
        assert not model.run(x, torch.tensor(1))[0].any()
        for high in (0, -5):
            with pytest.raises(pteron.ArgumentError, match="range is empty"):
                model.run(x, torch.tensor(high))


class Drawn(nn.Module):
    def __init__(self, name, parameter):
        super().__init__()
        self.draw, self.parameter = PARAMETERS[name][0], parameter

    def forward(self, x):
        return self.draw(x, self.parameter)


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_bad_constant_is_refused(name, tmp_path):
    _, good, *bad = PARAMETERS[name]
    x, path = torch.ones(SIZE), tmp_path / "model.pte"
    with pteron.load(pteron.export(Drawn(name, good), (x,), path)) as model:
        np.testing.assert_allclose(model.run(x)[0], Drawn(name, good)(x), atol=1e-6)
    for parameter in bad:
        with pytest.raises(RuntimeError):
            Drawn(name, parameter)(x)
        pteron.export(Drawn(name, parameter), (x,), path)
        with pytest.raises(pteron.FormatError, match=r"(probability|range).*; pass"):
            pteron.load(path)
