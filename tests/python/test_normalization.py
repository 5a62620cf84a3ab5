import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness import Case, bools, randomized

aten = torch.ops.aten


class BatchNorm(Case):
    def __init__(self):
        super().__init__()
        self.affine = randomized(nn.BatchNorm2d(5, eps=0.1))
        self.bare = randomized(nn.BatchNorm2d(5, affine=False))
        self.flat = randomized(nn.BatchNorm1d(5))
        self.volume = randomized(nn.BatchNorm3d(5))

    def examples(self):
        yield torch.randn(2, 5, 4, 3), torch.randn(5), torch.rand(5) + 0.5

    def forward(self, x, mean, variance):
        result, saved_mean, saved_deviation = aten._native_batch_norm_legit_no_training(
            x, None, mean * 2, mean, variance, 0.1, 1e-3
        )
        return {
            "affine": self.affine(x),
            "bare": self.bare(x),
            "rank 2": self.flat(x[:, :, 0, 0]),
            "rank 3": self.flat(x[:, :, 1]),
            "rank 5": self.volume(x.view(2, 5, 2, 2, 3)),
            "weight alone": F.batch_norm(x, mean, variance, weight=variance),
            "bias alone": result,
            "empty mean": saved_mean,
            "empty deviation": saved_deviation,
        }


class LayerNorm(Case):
    def __init__(self):
        super().__init__()
        self.last = randomized(nn.LayerNorm(7))
        self.last_two = randomized(nn.LayerNorm((5, 7), eps=0.1))
        self.unbiased = randomized(nn.LayerNorm(7, bias=False))
        self.channels = randomized(nn.LayerNorm(4))
        self.wide = randomized(nn.LayerNorm(1030))

    def examples(self):
        # With this offset, the mean of squares less the squared mean loses too many digits.
        yield torch.randn(2, 4, 5, 7), torch.randn(3, 1030) + 100

    def forward(self, x, wide):
        result, mean, inverse_deviation = aten.native_layer_norm(x, [5, 7], None, x[0, 0], 1e-5)
        return {
            "last axis": self.last(x),
            "last two axes": self.last_two(x),
            "no bias": self.unbiased(x),
            "no weights": F.layer_norm(x, (7,)),
            "every axis": F.layer_norm(x, x.shape),
            "channels": self.channels(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2),
            "wide, far from zero": self.wide(wide),
            "bias alone": result,
            "mean": mean,
            "inverse deviation": inverse_deviation,
        }


class Softmax(Case):
    def examples(self):
        x, wide, mask = torch.randn(2, 3, 5, 7), torch.randn(3, 1030), bools(5, 7)
        mask[:, 3] = False
        yield x, wide, mask
        yield x * 100, wide - 500, mask  # Either leaves the range of exp, taken as it is.

    def forward(self, x, wide, mask):
        return {
            **{f"axis {axis}": x.softmax(axis) for axis in (0, 1, 2, 3, -1, -3)},
            "wide": wide.softmax(-1),
            "tall": wide.t().softmax(0),
            "one element": x[..., :1].softmax(-1),
            "rank 0": x[0, 0, 0, 0].softmax(0),
            "masked": x.masked_fill(mask, -torch.inf).softmax(-1),
            "log": x.log_softmax(1),
            "log, wide": wide.log_softmax(-1),
        }


@pytest.mark.parametrize("case", [BatchNorm, LayerNorm, Softmax])
def test_matches_pytorch(check, case):
    check(case())
