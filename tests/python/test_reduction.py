import pytest
import torch
import torch.nn.functional as F

from harness import Case, bools, integers


class AnyAxes(Case):
    def examples(self):
        yield (torch.randn(2, 3, 5, 7) + 1,)
        yield (-1 - torch.rand(2, 3, 5, 7),)

    def forward(self, x):
        axes = {(0,): False, (1,): True, (-1,): False, (2, 3): True, (3, 0): False, (0, 1, 2): True}
        return {
            f"{reduce.__name__} over {dims}": reduce(x, dims, keepdim)
            for reduce in (torch.sum, torch.mean, torch.amax)
            for dims, keepdim in axes.items()
        } | {
            "sum of all": x.sum(),
            "mean of all": x.mean(),
            "mean of all, kept": x.mean(None, keepdim=True),
            "amax of all": x.amax(),
            "amin": x.amin((1, 3)),
            "of a view": x.permute(3, 1, 0, 2)[1::2].sum((1, 2)),
            "of one element": x[:, :1].mean(1),
            "of rank 0": x[0, 0, 0, 0].sum(0),
            "of nothing": x[:, :0].sum(1),
            "normalize": F.normalize(x, dim=-1),
        }


class LongAxes(Case):
    def examples(self):
        yield (torch.rand(3, 4099, 2),)

    def forward(self, x):
        return {
            "middle": x.sum(1),
            "trailing": x.mean((1, 2)),
            "leading": x.amax((0, 1)),
            "all": x.sum(),
            "any": (x > 0.9998).any(1),
        }


class OtherDtypes(Case):
    def examples(self):
        yield (
            integers(3, 5, 6, low=-(2**26), high=2**26),
            integers(3, 5, 6, low=0, high=256, dtype=torch.uint8),
            bools(3, 5, 6) & bools(3, 5, 6) & bools(3, 5, 6),
            torch.rand(3, 3000).half(),
        )

    def forward(self, long, byte, flags, half):
        return {
            "sum of int64": long.sum(1),
            "amax of int64": long.amax((0, 2)),
            "sum of uint8": byte.sum(2),
            "amax of uint8": byte.amax(0),
            "sum of bool": flags.sum((1, 2)),
            "sum as float": byte.sum(1, dtype=torch.float32),
            "mean as float": byte.mean(1, dtype=torch.float32),
            "sum of float16": half.sum(1),
            "mean of float16 as float": half.mean(-1, dtype=torch.float32),
            "any of all": flags.any(),
            "any, first axis": flags.any(0),
            "any, last axis, kept": flags.any(-1, keepdim=True),
            "any, two axes": flags.any((0, 1)),
            "any, a list of one axis": flags.any((1,)),
            "any, a list of none": flags.any(()),
            "any of int64": (long * flags).any(1),
            "all": (~flags).all(1),
        }


@pytest.mark.parametrize("case", [AnyAxes, LongAxes, OtherDtypes])
def test_matches_pytorch(check, case):
    check(case())
