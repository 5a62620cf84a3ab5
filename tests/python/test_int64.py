"""int64 is exact, and takes two words only where one is not proven enough."""

import pytest
import torch
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported
from stock_export import StockCase, stock_export

LARGEST = 2**31 - 1
INF, NAN = float("inf"), float("nan")
FITS = [3, 2]

# Each has inputs at the edge of 32 bits, and then inputs beyond it.
OPERATIONS = {
    "add": (lambda v: v + v.flip(0), [LARGEST - 1, 1], [LARGEST, 1]),
    "sub": (lambda v: v[:1] - v[1:], [-LARGEST, 1], [-LARGEST, 2]),
    "neg": (lambda v: -v, [-LARGEST, 0], [-LARGEST - 1, 0]),
    "mul, then less": (lambda v: v * v.flip(0) % 1000, [46341, 46340], [46341, 46341]),
    "pow": (lambda v: v[:1] ** v[1:], [-2, 31], [3, 39]),
    "shift": (lambda v: v[:1] << v[1:], [1, 30], [1, 40]),
    "sum": (lambda v: v.sum(), [LARGEST - 1, 1], [LARGEST, 1]),
    "cumsum": (lambda v: v.cumsum(0), [LARGEST, -LARGEST], [LARGEST, LARGEST]),
    "prod": (lambda v: v.prod(), [-65536, 32768], [65536, 65536]),
    "mm": (lambda v: v[None] @ v[:, None], [32767, 32768], [32768, 32768]),
    "index_add": (lambda v: v.index_add(0, v * 0, v), [1, LARGEST - 2], [1, LARGEST - 1]),
    "cast": (lambda v: (v * 256.0).long(), [-(2**23), 2**23 - 1], [2**23, -(2**40)]),
    "floor division": (lambda v: v[:1] // v[1:], [-LARGEST, 10], [-LARGEST - 1, -1]),
}


class Arithmetic(Case):
    """One input for each operation."""

    def examples(self):
        yield tuple(torch.tensor(FITS) for _ in OPERATIONS)
        yield tuple(torch.tensor(edge) for _, edge, _ in OPERATIONS.values())
        yield tuple(torch.tensor(beyond) for _, _, beyond in OPERATIONS.values())

    def forward(self, *inputs):
        rows = zip(OPERATIONS.items(), inputs, strict=True)
        return {name: operation(v) for (name, (operation, _, _)), v in rows}


class Hashes(Case):
    dynamic_shapes = ({0: Dim("length", max=300)}, None)

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(6, dtype=torch.int64))
        self.register_buffer("salts", torch.randint(-(2**62), 2**62, (6,)))

    def examples(self):
        for length, most in ((5, 9), (5, 2**62), (300, 2**40), (1, 9)):
            yield torch.randint(-most, most, (length, 6)), torch.randint(1, most, (6,))

    def forward(self, a, b):
        self.total += a.sum(0)
        return {
            "hash": (a * 6364136223846793005 + self.salts ^ a >> 29) % 1_000_000_007,
            "floor": a // b,
            "trunc": a.div(-b, rounding_mode="trunc"),
            "fmod": a.fmod(b),
            "bits": (a & b) | ~a << 3,
            "less": a < b,
            "filled": a.masked_fill(a > 2, torch.iinfo(torch.int64).min),
            "clamped": a.clamp(-(2**35), 2**33).abs(),
            "largest": a.amax(0),
            "argmin": a.argmin(0),
            "sorted": a.sort(0).values,
            "running": a.cummax(0).values,
            "moved": torch.cat([a.t().flip(0), b[:, None]], 1)[torch.tensor([4, 0])],
            "as floats": a.float(),
            "narrowed": a.int(),
            "state": self.total + 0,
        }


@pytest.mark.parametrize("case", [Arithmetic, Hashes])
def test_matches_pytorch(limits, case):
    with pteron.load(exported(case())) as model:
        assert_matches(model, case())


def test_a_vulkan_delegate_is_right_or_says_that_it_has_32_bits():
    case = Arithmetic()
    with pteron.load(exported(case, "vulkan")) as model:
        assert_matches(model, case, case.inputs()[:2])
        for changed in OPERATIONS:
            inputs = [row[2] if name == changed else FITS for name, row in OPERATIONS.items()]
            assert_right_or_refused(model, case, tuple(map(torch.tensor, inputs)))


def assert_right_or_refused(model, case, inputs):
    try:
        assert_matches(model, case, [inputs])
    except pteron.ArgumentError as error:
        assert "does not fit the 32 bits" in str(error)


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


class DiscardedCasts(Case):
    """What a cast makes of NaN or an infinity is left open, but the rest is not."""

    def examples(self):
        yield (torch.tensor([-INF, 3, NAN, -1e30, 1e12]),)

    def forward(self, v):
        return {
            "where": torch.where(v > 0, v.long() + 8, -1),
            "mask": v.long() * (v > 0),
            "sum": torch.where(v > 0, v.long(), 0).sum(),
        }


def test_a_discarded_cast_does_no_harm(limits):
    assert_matches(pteron.load(exported(DiscardedCasts())), DiscardedCasts())


class Buckets(Case):
    """T5's relative positions."""

    def __init__(self, is_dynamic):
        super().__init__()
        self.dynamic_shapes = ({1: Dim("length", max=40)},) if is_dynamic else None

    def extra_repr(self):
        return repr(self.dynamic_shapes)

    def examples(self):
        yield (torch.zeros(1, 12, dtype=torch.long),)

    def forward(self, ids):
        steps = torch.arange(ids.shape[1])
        distance = (steps[None] - steps[:, None]).abs()
        far = 8 + (torch.log(distance.float() / 8) * 2.885).to(torch.long)
        far = torch.min(far, torch.full_like(far, 15))
        return {"buckets": torch.where(distance < 8, distance, far) + ids}


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_t5s_buckets(check, is_dynamic):
    check(Buckets(is_dynamic))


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
            assert_right_or_refused(model, case, inputs)
        assert_matches(model, case)
