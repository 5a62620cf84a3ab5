"""Random operators, by their distribution. A model's draws are the same after every load."""

import itertools

import numpy as np
import pytest
import torch

import pteron
from harness import Case, exported

COUNT = 40_000
# A true distribution strays this far, or two true samples correlate so, once in a million times.
GAP = 2.7 / COUNT**0.5
CORRELATION = 4.9 / COUNT**0.5


class Draws(Case):
    def examples(self):
        yield (torch.full((COUNT,), 3.0),)

    def forward(self, x):
        dropped, mask = torch.native_dropout(x, 0.25, True)
        return {
            "rand": torch.rand(200, 200),
            "rand_like": torch.rand_like(x),
            "randn": torch.randn(COUNT),
            "randn_like": torch.randn_like(x),
            "narrow": torch.rand(COUNT, dtype=torch.bfloat16),
            "half": torch.rand(COUNT, dtype=torch.float16),
            "dropped": dropped,
            "mask": mask,
            "none dropped": torch.native_dropout(x, 0.5, False)[1],
            "all dropped": torch.native_dropout(x, 1.0, True)[0],
        }


@pytest.fixture
def draw(limits):
    names = list(Draws().expected(*Draws().inputs()[0]))
    with pteron.load(exported(Draws())) as model:

        def draw(reset=False):
            if reset:
                model.reset()
            outputs = model.run(*Draws().inputs()[0])
            return {name: x.ravel() for name, x in zip(names, outputs, strict=True)}

        yield draw


def gap_from_uniform(sample):
    return np.abs(np.sort(sample) - (np.arange(COUNT) + 0.5) / COUNT).max()


def test_distributions(draw):
    drawn = draw()
    for name in ("rand", "rand_like", "narrow", "half"):
        assert 0 <= drawn[name].min() <= drawn[name].max() < 1
        assert gap_from_uniform(drawn[name]) < GAP
    assert (len(set(drawn["narrow"])), len(set(drawn["half"]))) == (2**8, 2**11)
    for name in ("randn", "randn_like"):
        assert gap_from_uniform(torch.special.ndtr(torch.tensor(drawn[name])).numpy()) < GAP


def test_dropout(draw):
    drawn = draw()
    assert abs(drawn["mask"].mean() - 0.75) < GAP
    np.testing.assert_allclose(drawn["dropped"], 4 * drawn["mask"], rtol=1e-6)
    assert drawn["none dropped"].all()
    assert not drawn["all dropped"].any()


def test_draws_runs_and_neighbours_are_independent(draw):
    runs = draw(), draw()
    samples = [run[name] for run in runs for name in ("rand", "rand_like", "randn", "mask")]
    for a, b in itertools.combinations([*samples, np.roll(samples[0], 1)], 2):
        assert abs(np.corrcoef(a, b)[0, 1]) < CORRELATION


def test_reset_starts_the_draws_again(draw):
    first = draw()
    np.testing.assert_equal(draw(reset=True), first)
