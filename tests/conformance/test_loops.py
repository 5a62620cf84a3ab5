import pytest
import torch
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan
from torch.export import Dim

from harness import Case


@pytest.fixture
def delegate():
    return None


def recur(state, row):
    return (state + row).tanh(), (state * row).view(2, 2).sum(0)


class Loops(Case):
    def examples(self):
        for _ in range(2):
            yield torch.randn(3, 5, 4), torch.randn(4)

    def forward(self, x, start):
        last, stacked = scan(recur, start, x[:, 0])
        return {
            "map": map_rows(lambda row, y: (row @ y).sin(), x, start) + 1,
            "last": last,
            "stacked": stacked,
        }


class DynamicLoops(Case):
    dynamic_shapes = ({0: Dim("length", max=6)}, None)

    def examples(self):
        for length in (6, 2, 1, 5, 6):
            yield torch.randn(length, 4), torch.randn(4)

    def forward(self, x, start):
        last, stacked = scan(recur, start, x)
        return {
            "map": map_rows(lambda row, y: (row * y).cumsum(0), x, last),
            "last": last,
            "stacked": stacked,
        }


class Nested(Case):
    dynamic_shapes = ({0: Dim("length", max=3)},)

    def examples(self):
        for length in (3, 2, 3):
            yield (torch.randn(length, 2, 4),)

    def forward(self, x):
        def branch(row):
            return torch.cond(row.sum() > 0, torch.sin, torch.cos, (row,))

        return {"nested": map_rows(lambda rows: map_rows(branch, rows), x)}


@pytest.mark.parametrize("case", [Loops, DynamicLoops, Nested])
def test_matches_pytorch(check, case):
    check(case())
