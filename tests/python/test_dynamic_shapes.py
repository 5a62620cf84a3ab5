"""One loaded model, run at the exported bound, below it, and at the bound again."""

from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st
from torch import nn
from torch.export import Dim

from harness import Case, integers, randomized


class Images(Case):
    # A named Dim is refused here: PyTorch cannot prove its own guard for ceil_mode.
    dynamic_shapes = ({2: Dim.DYNAMIC(min=12, max=24), 3: Dim.DYNAMIC(min=12, max=24)},)

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 5, 3, stride=2, padding=1)
        self.norm = randomized(nn.BatchNorm2d(5))
        self.branches = nn.ModuleList([nn.Conv2d(5, 3, 1), nn.Conv2d(5, 5, 3, 1, 1, groups=5)])
        self.enlarge = nn.ConvTranspose2d(13, 2, 2, stride=2)
        self.head = nn.Linear(13, 4)

    def examples(self):
        for size in ((24, 24), (12, 12), (13, 22), (23, 12), (24, 24)):
            yield (torch.randn(1, 3, *size),)

    def forward(self, x):
        stem = F.relu(self.norm(self.stem(x)))
        joined = torch.cat([stem, *(branch(stem) for branch in self.branches)], 1)
        return {
            "cat": joined,
            "max pool": F.max_pool2d(joined, 3, 2, ceil_mode=True),
            "average pool": F.avg_pool2d(joined, 3, 1, 1, count_include_pad=False),
            "transposed": self.enlarge(joined),
            "pad": F.pad(stem, (1, 2, 0, 1)),
            "logits": self.head(F.adaptive_avg_pool2d(joined, 1).flatten(1)),
        }


class Batches(Case):
    dynamic_shapes = ({0: Dim("batch", min=1, max=5)},)

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3)
        self.head = nn.Linear(32, 5)

    def examples(self):
        for batch in (5, 2, 1, 5):
            yield (torch.randn(batch, 3, 6, 6),)

    def forward(self, x):
        features = F.max_pool2d(F.relu(self.conv(x)), 2)
        return {"features": features, "classes": self.head(features.flatten(1)).softmax(-1)}


class Sequences(Case):
    dynamic_shapes = ({1: Dim("length", min=1, max=70)},)

    def __init__(self):
        super().__init__()
        self.norm = randomized(nn.LayerNorm(12))
        self.project = nn.Linear(12, 36)
        self.positions = nn.Parameter(torch.randn(80, 12))
        self.conv = nn.Conv1d(12, 4, 3, padding=1)

    def examples(self):
        for length in (70, 5, 1, 33, 70):
            yield (torch.randn(2, length, 12),)

    def forward(self, x):
        length = x.shape[1]
        x = self.norm(x + self.positions[:length])
        q, k, v = (
            part.view(2, length, 3, 4).transpose(1, 2) for part in self.project(x).chunk(3, 2)
        )
        weights = (q @ k.transpose(2, 3)).softmax(-1)
        return {
            "weights": weights,
            "attended": (weights @ v).transpose(1, 2).reshape(2, length, 12),
            "convolved": self.conv(x.transpose(1, 2)),
            "last": x[:, -1],
            "mean": x.mean(1),
            "amax": x.amax((0, 1)),
        }


class SizesAsValues(Case):
    dynamic_shapes = (
        {0: Dim("rows", min=1, max=9), 1: Dim("columns", min=4, max=11)},
        {0: Dim("picks", min=1, max=6)},
    )

    def examples(self):
        for rows, columns, picks in ((9, 11, 6), (3, 4, 2), (1, 7, 1), (9, 11, 6)):
            yield torch.randn(rows, columns), integers(picks, low=0, high=columns)

    def forward(self, x, picks):
        rows, columns = x.shape
        return {
            "flatten": x.t().reshape(-1),
            "arange": torch.arange(columns) * x,
            "full": torch.full((rows + 1, 2 * columns), 3.0),
            "full_like": torch.full_like(x, 2.0),
            "expand": x[:, :1].expand(rows, columns),
            "inner columns": x[:, 1:-1],
            "every other column": x[:, ::2],
            "index": x[:, picks],
            "index_select": x.index_select(1, picks),
            "slice_scatter": x.slice_scatter(x[:, :2] * 2, 1, 1, 3),
            "any": (x > 1).any(0),
            "cumsum": x.cumsum(1),
            "size": rows * columns - 1,
        }


@pytest.mark.parametrize("case", [Images, Batches, Sequences, SizesAsValues])
def test_matches_pytorch_at_every_size(check, case):
    check(case())


BOUND = 4


@dataclass(frozen=True)
class CatLayout:
    rank: int
    axis: int
    order: tuple[int, ...]
    """The inputs to join. One can come several times."""
    fixed: tuple[int | None, ...]
    """Each input's size along the axis, or None if that is dynamic. All other axes are."""

    def shapes(self, others, lengths):
        axis = self.axis % self.rank
        return [
            (*others[:axis], length if fixed is None else fixed, *others[axis:])
            for fixed, length in zip(self.fixed, lengths, strict=True)
        ]


class DynamicCat(Case):
    def __init__(self, layout):
        super().__init__()
        self.layout = layout
        axis = layout.axis % layout.rank
        others = {i: Dim(f"axis{i}", min=1, max=BOUND) for i in range(layout.rank) if i != axis}
        inputs = tuple(
            others | {axis: Dim(f"length{i}", max=BOUND)} if fixed is None else others
            for i, fixed in enumerate(layout.fixed)
        )
        self.dynamic_shapes = {"inputs": inputs}

    def extra_repr(self):
        return repr(self.layout)

    def examples(self):
        layout = self.layout
        shapes = layout.shapes([BOUND] * (layout.rank - 1), [BOUND] * len(layout.fixed))
        yield tuple(map(torch.randn, shapes))

    def forward(self, *inputs):
        computed = [x.neg() if i % 2 else x for i, x in enumerate(inputs)]
        return {"cat": torch.cat([computed[i] for i in self.layout.order], self.layout.axis)}


@st.composite
def cat_sequences(draw):
    rank, count = draw(st.integers(1, 6)), draw(st.integers(1, 10))
    repeats = draw(st.lists(st.integers(0, count - 1), max_size=3))
    fixed = st.tuples(*[st.none() | st.integers(0, 3)] * count)
    layout = CatLayout(
        rank=rank,
        axis=draw(st.integers(-rank, rank - 1)),
        order=tuple(draw(st.permutations([*range(count), *repeats]))),
        fixed=draw(fixed.filter(lambda sizes: set(sizes) != {0})),  # That does not export.
    )
    shapes = st.builds(
        layout.shapes,
        others=st.tuples(*[st.sampled_from(range(BOUND, 0, -1))] * (rank - 1)),
        lengths=st.tuples(*[st.sampled_from(range(BOUND, -1, -1))] * count),
    )
    return layout, draw(st.lists(shapes, min_size=4, max_size=8))


@seed(1)
@settings(max_examples=10)
@given(cat_sequences())
@example(
    (
        CatLayout(rank=2, axis=1, order=(0, 1, 0), fixed=(None, None)),
        [[(4, 4), (4, 4)], [(3, 0), (3, 1)], [(2, 0), (2, 0)], [(4, 4), (4, 4)]],
    )
)
def test_cat_at_random_ranks_and_sequences_of_shapes(check, drawn):
    layout, sequence = drawn
    check(DynamicCat(layout), [tuple(map(torch.randn, shapes)) for shapes in sequence])
