"""Searches, histograms, order statistics and draws."""

import numpy as np
import pytest
import torch
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported, integers


class Counts(Case):
    dynamic_shapes = ({0: Dim("length", min=3, max=5000)},) * 2

    def examples(self):
        for length in (9, 3000):
            yield torch.randn(length), integers(length, low=0, high=12)

    def forward(self, x, labels):
        values, inverse, counts = labels.unique(return_inverse=True, return_counts=True)
        edges = torch.linspace(-1, 1, 6)
        return {
            "unique": values,
            "inverse": inverse,
            "counts": counts,
            "runs": labels.unique_consecutive(),
            "rows": torch.stack([labels % 3, labels % 2], 1).unique(dim=0),
            "bincount": labels.bincount(x, minlength=3),
            "histc": x.histc(7, -2, 2),
            "bucketize": torch.bucketize(x, edges),
            "searchsorted": torch.searchsorted(x.sort().values, edges, right=True),
            "kthvalue": x.kthvalue(3).indices,
            "mode": labels.mode().values,
            "nanmedian": x.log().nanmedian(),
            "cumprod": (1 + x / 50).cumprod(0),
            "logcumsumexp": (x * 40).logcumsumexp(0),
            "index_reduce": edges.index_reduce(0, labels % 6, x, "amax"),
        }


class Options(Case):
    """Other axes than the first, ties, and ranges that are a single point."""

    def examples(self):
        for scale in (1, 2**24):
            yield integers(4, 9, low=0, high=2), torch.randn(4, 9), torch.full((5,), 3.0 * scale)

    def forward(self, bits, x, same):
        tied, edges = (x * 2).round(), torch.tensor([-1, 0, 0.5, 2])
        order = tied[0].argsort(stable=True)
        return {
            "columns": bits.unique(dim=1),
            "chosen columns": x[:, bits[0] > 0] * 2,
            "no columns": x[None][..., bits[0] > 1].mT.contiguous(),
            "coordinates": bits.nonzero().T.flatten(),
            "inverse": bits.unique(return_inverse=True)[1],
            "runs": bits[:2].unique_consecutive(dim=1),
            "bincount": bits[0].bincount(minlength=5),
            "bincount of nothing": bits[0, :0].bincount(),
            "histc": same.histc(3),
            "histogram": same.clamp(max=9).histogram(4).bin_edges,
            "given edges": x.histogram(edges).hist,
            "right": torch.searchsorted(edges, tied, right=True),
            "side": torch.searchsorted(edges, tied, side="right"),
            "sorter": torch.searchsorted(tied[0], edges, sorter=order),
            "kthvalue": x.kthvalue(2, 1).indices,
            "mode": tied.mode(1).values,
            "median": x.median(1).indices,
            "median of a line": x[0].median(0, keepdim=True).values,
        }


@pytest.mark.parametrize("case", [Counts, Options])
def test_matches_pytorch(limits, case):
    with pteron.load(exported(case())) as model:
        assert_matches(model, case())


class Draws(Case):
    COUNT = 16000

    def examples(self):
        yield (torch.tensor([0.1, 0, 0.6, 0.3]),)

    def forward(self, chances):
        ones = torch.ones(self.COUNT)
        return {
            "multinomial": torch.multinomial(chances, self.COUNT, replacement=True),
            "by rows": torch.multinomial(torch.stack([chances.flip(0), chances]), self.COUNT, True)[
                1
            ],
            "without replacement": torch.multinomial(chances.expand(self.COUNT, 4), 2)[:, 1],
            "bernoulli": torch.bernoulli(ones * chances[2]),
            "uniform": ones.clone().uniform_(-2, 5),
            "normal": torch.normal(ones, 3.0),
            "exponential": ones.clone().exponential_(2),
            "cauchy": ones.clone().cauchy_(1, 2),
            "log_normal": ones.clone().log_normal_(0, 0.5),
            "geometric": ones.clone().geometric_(0.2),
            "poisson": torch.poisson(ones * 3),
            "large poisson": torch.poisson(ones * 80),
            "gamma": torch._standard_gamma(ones * 0.7),
            "dirichlet": torch._sample_dirichlet((chances + 1).expand(self.COUNT, 4))[:, 2],
            "randint": torch.randint(-3, 8, (self.COUNT,)),
            "randint_like": torch.randint_like(ones, 5),
            "wide randint": torch.randint(2**62, (self.COUNT,)),
            "its middle bits": torch.randint(2**62, (self.COUNT,)) >> 16 & 1023,
            "normal of numbers": torch.normal(2, 0.5, (self.COUNT,)),
            "huge gamma": torch._standard_gamma(ones * 1e30).log().round(),
            "randperm": torch.randperm(self.COUNT)[::2],
        }


def distance(first, second):
    """Kolmogorov and Smirnov's, between two samples."""
    points = np.concatenate([first, second])
    shares = [np.searchsorted(np.sort(x), points, "right") / len(x) for x in (first, second)]
    return np.abs(shares[0] - shares[1]).max()


def test_draws_have_pytorchs_distributions():
    case = Draws()
    inputs = case.inputs()[0]
    draws = pteron.load(exported(case)).run(*inputs)
    for got, (name, want) in zip(draws, case.expected(*inputs).items(), strict=True):
        assert distance(got, want.numpy()) < 0.025, name  # Chance passes it once in 10,000.


@pytest.mark.parametrize("chances", [[0.5, -0.1, 0.6, 0], [0.5, float("nan"), 0.5, 0], [0.0] * 4])
def test_a_bad_probability_fails_the_call(chances):
    with pytest.raises(pteron.ArgumentError, match=r"probabilit|distribution"):
        pteron.load(exported(Draws())).run(torch.tensor(chances))
