"""Integers are 32 bits wide on the GPU. A wider result fails the call, as does a zero divisor."""

import pytest
import torch

import pteron
from harness import Case, assert_matches, exported
from stock_export import StockCase, stock_export

LARGEST = 2**31 - 1
FITS = [3, 2]

# Each has inputs at the edge of what fits, and then inputs just beyond it.
OPERATIONS = {
    "add": (lambda v: v + v.flip(0), [LARGEST - 1, 1], [LARGEST, 1]),
    "sub": (lambda v: v[:1] - v[1:], [-LARGEST, 1], [-LARGEST, 2]),
    "neg": (lambda v: -v, [-LARGEST, 0], [-LARGEST - 1, 0]),
    "mul, then less": (lambda v: v * v.flip(0) % 1000, [46341, 46340], [46341, 46341]),
    "pow": (lambda v: v[:1] ** v[1:], [-2, 31], [2, 31]),
    "shift": (lambda v: v[:1] << v[1:], [1, 30], [1, 40]),
    "sum": (lambda v: v.sum(), [LARGEST - 1, 1], [LARGEST, 1]),
    "cumsum": (lambda v: v.cumsum(0), [LARGEST, -LARGEST], [LARGEST, LARGEST]),
    "prod": (lambda v: v.prod(), [-65536, 32768], [65536, 65536]),
    "mm": (lambda v: v[None] @ v[:, None], [32767, 32768], [32768, 32768]),
    "index_add": (lambda v: v.index_add(0, v * 0, v), [1, LARGEST - 2], [1, LARGEST - 1]),
    "cast": (lambda v: (v * 256.0).long(), [-(2**23), 2**23 - 1], [2**23, 0]),
    "floor division": (lambda v: v[:1] // v[1:], [-LARGEST, 10], [-LARGEST - 1, -1]),
}


class Arithmetic(Case):
    """One input for each operation."""

    def examples(self):
        yield tuple(torch.tensor(FITS) for _ in OPERATIONS)
        yield tuple(torch.tensor(edge) for _, edge, _ in OPERATIONS.values())

    def forward(self, *inputs):
        rows = zip(OPERATIONS.items(), inputs, strict=True)
        return {name: operation(v) for (name, (operation, _, _)), v in rows}


def test_result_beyond_32_bits_fails_the_call(load):
    case = Arithmetic()
    model = load(case)
    for changed in OPERATIONS:
        inputs = [row[2] if name == changed else FITS for name, row in OPERATIONS.items()]
        with pytest.raises(pteron.ArgumentError, match="does not fit the signed 32 bits"):
            model.run(*map(torch.tensor, inputs))
            pytest.fail(f"{changed} wrapped")
    assert_matches(model, case)


class Words(Case):
    def examples(self):
        left = [LARGEST, -LARGEST, 2_000_000_000, 7, 1]
        yield torch.tensor(left).int(), torch.tensor([-2, 10, -1_500_000_000, 7, 3]).int()

    def forward(self, a, b):
        return {"wrapped": a * b + a, "floor": a // b, "remainder": a % b, "shift": a >> 3}


def test_int32_wraps_as_in_pytorch_but_is_not_divided_by_zero(load):
    case = Words()
    model = load(case)
    a, b = case.inputs()[0]
    with pytest.raises(pteron.ArgumentError, match="divided by zero"):
        model.run(a, b.index_fill(0, torch.tensor(4), 0))
    assert_matches(model, case)


class LowestFilling(Case):
    def examples(self):
        yield (torch.tensor(FITS),)

    def forward(self, v):
        return {"filled": v.masked_fill(v > 2, torch.iinfo(torch.int64).min)}


def test_number_beyond_32_bits_is_refused_at_load(load):
    with pytest.raises(pteron.UnsupportedError, match="-9223372036854775808 does not fit"):
        load(LowestFilling())


class Widened(Case):
    """Only int32 and floats go in and out, so a Vulkan blob shows no sign of its int64."""

    def examples(self):
        yield tuple(torch.tensor([46340, 5], dtype=torch.int32) for _ in range(3))
        yield tuple(torch.tensor([size, 5], dtype=torch.int32) for size in (100_000, 7, 7))

    def forward(self, wrapping, cast, through_floats):
        return {
            "wrapped": (wrapping * wrapping * 3).float(),
            "cast": (cast.long() * cast).float(),
            "through floats": ((through_floats * 1.0).long() * 46340).int(),
        }


class StockWidened(Widened, StockCase):
    backend = "vulkan"


@pytest.mark.parametrize(
    "export",
    [lambda: exported(Widened(), "vulkan"), lambda: stock_export(StockWidened())],
    ids=["ours", "stock"],
)
def test_int64_does_not_wrap_beside_int32_that_does(export):
    case = Widened()
    small, large = case.inputs()[1][1], case.inputs()[1][0]
    with pteron.load(export()) as model:
        for inputs in ((small, large, small), (small, small, large)):
            with pytest.raises(pteron.ArgumentError, match="does not fit the signed 32 bits"):
                model.run(*inputs)
        assert_matches(model, case)
