"""Operators that move, select or make elements without computing on them."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness import Case, bools, integers


class Slices(Case):
    def examples(self):
        yield (torch.randn(3, 4, 5, 9),)

    def forward(self, x):
        return {
            "range": x[:, 1:3],
            "open end": x[..., 2:],
            "negative bounds": x[..., -7:-2],
            "step": x[..., 1::3],
            "steps on every axis": x[::2, 1::2, ::4, 2:8:5],
            "bounds past the ends": x[:, :, -99:99:2],
            "empty": x[:, 3:1],
            "of a slice": x[..., 1::2][..., 1::2],
            "select": x[1],
            "select from the end": x.select(-2, -1),
            "select an element": x[2, 3, 4, -9],
            **{f"split {i}": part for i, part in enumerate(x.split([2, 0, 6, 1], -1))},
            **{f"chunk {i}": part for i, part in enumerate(x.chunk(2, 2))},
            "part of an unbind": x.unbind(1)[2],
        }


class Views(Case):
    def examples(self):
        yield (torch.randn(2, 6, 1, 5),)

    def forward(self, x):
        return {
            "view": x.view(3, -1, 2),
            "flatten": x.flatten(),
            "alias": torch.ops.aten.alias(x.neg()),
            "permute": x.permute(3, 0, 2, 1),
            "permute, negative": x.permute(-3, -1, 0, -2),
            "permute, rank 8": x.view(2, 1, 3, 1, 2, 1, 5, 1).permute(6, 1, 4, 0, 7, 2, 5, 3),
            "reshape of a permute": x.transpose(0, 3).reshape(4, 15),
            "channel shuffle": x.view(2, 2, 3, 1, 5).transpose(1, 2).reshape(2, 6, 1, 5),
            "expand": x.expand(-1, -1, 4, -1),
            "expand to a higher rank": x.expand(3, 2, 6, 2, 5),
            "reshape of an expand": x.expand(2, 6, 3, 5).reshape(4, -1),
            "squeeze": x.squeeze(),
            "squeeze some": x[:1].squeeze((0, 1, -2)),
            "unsqueeze": x.unsqueeze(-1).unsqueeze(0),
            "as_strided": x.as_strided((4, 3), (7, 2), 5),
            "as_strided, overlapping": x.as_strided((5, 2, 4), (1, 0, 1)),
            "repeat": x.repeat(2, 1, 2, 3, 1),
            "between operators": (x * 2).view(12, 5).exp().view(5, 12) + 1,
        }


class Passthrough(Case):
    """Outputs that no operator computes, or that are the same as another."""

    def __init__(self):
        super().__init__()
        self.constant = nn.Parameter(torch.randn(2, 3))

    def examples(self):
        for _ in range(2):
            yield torch.randn(3, 5), torch.randn(4)

    def forward(self, x, unused):
        y = x.relu()
        return {
            "input": x,
            "result": y,
            "result again": y,
            "clone": y.clone(),
            "another clone": y.clone(),
            "constant": self.constant,
            "from constants alone": self.constant.t() * 2,
        }


class Cat(Case):
    def __init__(self):
        super().__init__()
        self.constant = nn.Parameter(torch.randn(2, 1, 5))

    def examples(self):
        yield torch.randn(2, 3, 5), torch.randn(2, 3, 5), integers(2, 3, 5), bools(2, 3, 5)

    def forward(self, x, y, whole, flags):
        computed = x * y
        joined = torch.cat([computed, x + y], 1)
        return {
            **{f"axis {axis}": torch.cat([x, y], axis) for axis in (0, 1, -1)},
            "one input": torch.cat([x - 1]),
            "repeated": torch.cat([computed, y, computed, computed], 2),
            "empty inputs": torch.cat([x[:, :0], y, x[:, :0], x], 1),
            "empty input of rank 1": torch.cat([x, x.new_zeros(0), y], 2),
            "a constant": torch.cat([self.constant, x], 1),
            "views": torch.cat([x.transpose(1, 2), y[:, 1:].transpose(1, 2)], 2),
            "twenty inputs": torch.cat([x[:, i % 3, None] + i for i in range(20)], 1),
            "inner": joined,
            "nested": torch.cat([y, joined, joined.relu()], 1),
            "an input that is an output too": computed,
            "stack": torch.stack([x, y], -1),
            "promoting": torch.cat([flags, whole, x], 1),
            "bools inside a word": torch.cat([flags, x > 0, ~flags], 2),
            "halves inside a word": torch.cat([x.half(), y.half()], 2),
        }


class Pad(Case):
    def examples(self):
        yield torch.randn(2, 3, 4, 5), integers(3, 5), bools(3, 5)

    def forward(self, x, whole, flags):
        return {
            "last axis": F.pad(x, (1, 2)),
            "every axis": F.pad(x, (1, 0, 0, 2, 3, 1, 1, 1), value=-1.5),
            "nothing": F.pad(x.relu(), (0, 0, 0, 0)),
            "cropping": F.pad(x, (-1, -2, 0, -1)),
            "cropping and padding": F.pad(x, (-2, 3, 1, -3), value=7),
            "infinity": F.pad(x, (0, 1), value=-torch.inf),
            "int64": F.pad(whole, (2, 1, 1, 0), value=-3),
            "bool": F.pad(flags, (1, 1), value=True),
        }


class Index(Case):
    def __init__(self):
        super().__init__()
        self.order = nn.Buffer(torch.tensor([3, 0, 0, 2, 1]))
        self.table = nn.Parameter(torch.randn(4, 3))

    def examples(self):
        for _ in range(2):
            yield (
                torch.randn(4, 5, 6, 4),
                integers(3, low=0, high=4),
                integers(2, 1, low=-4, high=4),
            )

    def forward(self, x, rows, signed):
        return {
            "first axis": x[rows],
            "negative, rank 2": x[signed],
            "later axis": x[:, :, signed],
            "adjacent, broadcast": x[:, rows, signed],
            "apart": x[:, signed, :, rows],
            "every axis": x[rows, signed, rows, signed],
            "int32": x[:, rows.int()],
            "rank 1": x[0, 0, 0][rows],
            "constant indices": x[..., self.order],
            "constant table": self.table[signed],
            "all constant": self.table[self.order] + x[0, :, :3, 0],
            "of bools": (x > 0)[rows],
            **{f"index_select {axis}": x.index_select(axis, rows) for axis in (0, 2, -1)},
            "index_select, int32": x.index_select(1, rows.int()),
            "index_select, rank 0": x.index_select(1, rows[0]),
            "roll": x.roll((-2, 1), (1, 2)),
        }


class Scatter(Case):
    def examples(self):
        yield torch.randn(4, 5, 7), torch.randn(4, 5, 7), integers(7)

    def forward(self, x, y, whole):
        assigned = x.clone()
        assigned[1:3, :2] = 5.0
        assigned[:, -1] = y[0, 0]
        assigned[2] = whole
        assigned[3][:] = assigned[0] * 2
        return {
            "range": x.slice_scatter(y[:, 1:3], 1, 2, 4),
            "step": x.slice_scatter(y[..., :3], -1, 1, None, 2),
            "negative bounds": x.slice_scatter(y[:2], 0, -3, -1),
            "everything": x.slice_scatter(y * 2, 2),
            "select": x.select_scatter(y[:, 0], 1, 3),
            "assignments": assigned,
            "the source is untouched": x + 0,
        }


class Factories(Case):
    def examples(self):
        yield (torch.randn(3, 5),)

    def forward(self, x):
        return {
            "full": torch.full((2, 3), 1.5),
            "full, int64": torch.full((5,), -7),
            "full, bool": torch.full((3, 3), True),
            "full, float16": torch.full((3,), 0.1, dtype=torch.float16),
            "full, rank 0": torch.full((), 2.0),
            "full, empty": torch.full((2, 0), 1.0),
            "full_like": torch.full_like(x, -torch.inf),
            "full_like, int32": torch.full_like(x, 3, dtype=torch.int32),
            "zeros and ones": torch.zeros(5) + torch.ones_like(x) * x,
            "scalar_tensor": torch.scalar_tensor(0.25) * x,
            "arange": torch.arange(7),
            "arange, stepped": torch.arange(-3, 11, 4, dtype=torch.int32),
            "arange, falling": torch.arange(5, -4, -2),
            "arange, float": torch.arange(0.5, 2.1, 0.3),
            "arange in a sum": x + torch.arange(5),
        }


@pytest.mark.parametrize("case", [Slices, Views, Passthrough, Cat, Pad, Index, Scatter, Factories])
def test_matches_pytorch(check, case):
    check(case())
