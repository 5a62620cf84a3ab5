"""`map`, `scan` and `while_loop`, whose bodies are planned once."""

import pytest
import torch
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan
from torch.export import Dim

import pteron
from harness import Case, exported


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
    dynamic_shapes = ({0: Dim("length", max=500)}, None)

    def examples(self):
        for length in (6, 2, 1, 40, 6):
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


class Whiles(Case):
    dynamic_shapes = ({0: Dim("length", max=9)}, None)

    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)

    def examples(self):
        for length, turns in ((3, 5), (3, 0), (9, 1), (2, 12)):
            yield torch.randn(length, 4), torch.tensor(turns)

    def forward(self, x, turns):
        def swap(i, a, b):
            return i + 1, self.layer(b).tanh(), a + x

        def halve(y):
            return torch.while_loop(lambda z: z.abs().max() > 1, lambda z: (z / 2,), (y,))[0]

        count, a, b = torch.while_loop(lambda i, a, b: i < turns, swap, (turns * 0, x, x * 2))
        _, nested = torch.while_loop(
            lambda i, y: i < 3, lambda i, y: (i + 1, halve(y * 7)), (turns * 0, x)
        )
        _, summed = torch.while_loop(lambda i, y: i < 4, lambda i, y: (i + 1, y * 0.5 + i), (0, x))
        return {"count": count, "a": a, "b": b, "nested": nested, "counted by an int": summed}


class Endless(Case):
    def examples(self):
        yield (torch.tensor(3.0),)

    def forward(self, x):
        return {"x": torch.while_loop(lambda x: x != 0, lambda x: (x - 1,), (x,))[0]}


@pytest.mark.parametrize("case", [Loops, DynamicLoops, Nested, Whiles])
def test_matches_pytorch(check, case):
    check(case())


class Draws(Case):
    def examples(self):
        yield (torch.zeros(3, 4, 2),)

    def forward(self, x):
        def append(i, drawn):
            return i + 1, torch.cat([drawn[1:], torch.rand(1)])

        def add_noise(row):
            return row + torch.rand_like(row)

        nested = map_rows(lambda rows: map_rows(add_noise, rows), x)
        return {
            "while": torch.while_loop(lambda i, _: i < 4, append, (0, x[0, :, 0] + 0))[1],
            "map": nested,
        }


def test_each_turn_draws_anew():
    with pteron.load(exported(Draws())) as model:
        drawn = [x for _ in range(2) for y in model.run(*Draws().inputs()[0]) for x in y.ravel()]
    assert len(set(drawn)) == len(drawn) == 2 * (4 + 24)


def test_an_endless_loop_meets_a_limit():
    with pteron.load(exported(Endless())) as model:
        with pytest.raises(pteron.ArgumentError, match="has not ended after 65536 turns"):
            model.run(torch.tensor(0.5))
        assert model.run(torch.tensor(3.0))[0] == 0
