import itertools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st
from torch.export import Dim

import pteron
from harness import Case, assert_matches, bools, integers
from stock_export import StockCase, stock_export
from tolerances import assert_outputs

ARITHMETIC = {
    "add": lambda x, y: torch.add(x, y, alpha=2.5),
    "sub": lambda x, y: torch.sub(x, y, alpha=3),
    "mul": torch.mul,
    "div": torch.div,
    "pow": torch.pow,
    "fmod": torch.fmod,
    "minimum": torch.minimum,
    "lt": torch.lt,
    "chain": lambda x, y: (x * y + x).sigmoid() / y,
}


def positive(shape):
    return torch.rand(shape) + 0.5


class EveryOperator(Case):
    def examples(self):
        yield positive((2, 1, 3, 1, 2, 1, 3, 1)), positive((3, 1, 2, 1, 2, 1, 5))

    def forward(self, x, y):
        return {name: operator(x, y) for name, operator in ARITHMETIC.items()} | {
            "where": torch.where(x > 1, y, x),
            "logical_or": torch.logical_or(x > 1, y > 1),
        }


class EitherSide(Case):
    SHAPES = ((), (1, 1), (7,), (5, 1), (3, 1, 7), (2, 1, 5, 1), (2, 3, 5, 7))

    def examples(self):
        yield tuple(torch.randn(shape) for shape in self.SHAPES)

    def forward(self, *inputs):
        return {
            f"{list(x.shape)} - {list(y.shape)}": torch.sub(x, y, alpha=0.75)
            for x, y in itertools.permutations(inputs, 2)
        } | {"empty": inputs[-1][:, :0] + inputs[3]}


class Promotion(Case):
    def examples(self):
        yield (
            bools(2, 1, 1),
            integers(3, 1, low=100, high=256, dtype=torch.uint8),
            integers(5, dtype=torch.int32),
            integers(2, 1, 5),
            torch.randn(3, 5).half(),
            torch.randn(2, 3, 1),
        )

    def forward(self, *inputs):
        flag, byte, word, long, half, single = inputs
        results = {}
        for x, y in itertools.combinations(inputs, 2):
            results[f"{x.dtype} + {y.dtype}"] = torch.add(x, y, alpha=2)
            results[f"{y.dtype} * {x.dtype}"] = y * x
        return results | {
            "bool + bool": flag + (word > 0),
            "uint8 + uint8 wraps": byte + byte.t(),
            "uint8 wraps inside a chain": (byte * 3).float(),
            "int32 / uint8": word / byte,
            "int64 < float16": long < half,
            "uint8 > int32": byte > word * 30,
            "int32 ** int64": word ** long.abs(),
            "maximum of int32 and float16": torch.maximum(word, half),
            "int32 + fraction": word + 0.5,
            "bool * number": flag * 3,
            "number - float16": 2 - half,
            "rank 0 does not widen float16": half * single[0, 0, 0],
            "rank 0 does not widen int32": word + long[0, 0, 0],
        }


@pytest.mark.parametrize("case", [EveryOperator, EitherSide, Promotion])
def test_matches_pytorch(check, case):
    check(case())


class FlatAndGeneral(Case):
    """Each operator twice on the same numbers: with equal shapes, and broadcasting."""

    def examples(self):
        small = positive((3, 1, 8))
        yield positive((2, 3, 5, 8)), small.expand(2, 3, 5, 8).contiguous(), small

    def forward(self, x, expanded, small):
        return {
            f"{name}, {path}": operator(x, y)
            for path, y in {"flat": expanded, "general": small}.items()
            for name, operator in ARITHMETIC.items()
        }


def test_flat_and_general_paths_give_the_same_bits(load):
    case = FlatAndGeneral()
    (inputs,) = case.inputs()
    outputs = load(case).run(*inputs)
    assert_outputs(outputs, case.expected(*inputs))
    flat, general = outputs[: len(ARITHMETIC)], outputs[len(ARITHMETIC) :]
    pairs = zip(ARITHMETIC, flat, general, strict=True)
    assert [name for name, a, b in pairs if a.tobytes() != b.tobytes()] == []


class ManyElements(Case):
    """More than 65,535 workgroups of 256 elements."""

    def examples(self):
        yield torch.randn(4201, 1), torch.randn(4099)

    def forward(self, column, row):
        return {"sum": column + row}


class ManyRows(Case):
    """More than 65,535 rows, matrices and images, for kernels that give a workgroup to each."""

    def __init__(self):
        super().__init__()
        self.depthwise = torch.nn.Conv2d(2, 2, 2, groups=2)
        self.dense = torch.nn.Conv2d(2, 3, 2)

    def examples(self):
        yield (torch.randn(66_000, 8),)

    def forward(self, x):
        return {
            "softmax": x.softmax(-1),
            "layer_norm": F.layer_norm(x, (8,)),
            "sum": x.sum(-1),
            "bmm": x.view(-1, 2, 4) @ x.view(-1, 4, 2),
            "depthwise": self.depthwise(x.view(-1, 2, 2, 2)),
            "dense": self.dense(x.view(-1, 2, 2, 2)),
        }


@pytest.mark.parametrize("case", [ManyElements, ManyRows])
def test_grids_fold(check, case):
    check(case())


BOUND = 4


class DynamicPair(StockCase):
    """Every axis is dynamic. Such a file keeps only upper bounds, so any axis can then be 1."""

    def __init__(self, ranks):
        super().__init__()
        self.ranks = ranks
        axes = [Dim(f"axis{i}", min=1, max=BOUND) for i in range(8)]
        self.dynamic_shapes = [dict(enumerate(axes[8 - rank :])) for rank in ranks]

    def extra_repr(self):
        return f"ranks={self.ranks}"

    def examples(self):
        yield tuple(torch.randn((BOUND,) * rank) for rank in self.ranks)

    def forward(self, x, y):
        return {"sub": torch.sub(x, y, alpha=1.5), "gt": x > y}


@st.composite
def broadcastable_shapes(draw, ranks):
    result = draw(st.tuples(*[st.sampled_from(range(BOUND, 0, -1))] * max(ranks)))
    return tuple(
        tuple(draw(st.sampled_from([size, 1])) for size in result[len(result) - rank :])
        for rank in ranks
    )


shape_sequences = st.tuples(st.integers(0, 8), st.integers(0, 8)).flatmap(
    lambda ranks: st.lists(broadcastable_shapes(ranks), min_size=4, max_size=8)
)


@seed(1)
@settings(max_examples=10)
@given(shape_sequences)
@example([((4,) * 8, (4,) * 8), ((3, 1) * 4, (1, 2) * 4), ((1,) * 8, (2,) * 8)])
def test_random_ranks_and_sequences_of_shapes(delegate, limits, sequence):
    case = DynamicPair(tuple(len(shape) for shape in sequence[0]))
    case.backend = delegate
    with pteron.load(stock_export(case)) as model:
        assert_matches(model, case, [tuple(map(torch.randn, shapes)) for shapes in sequence])
