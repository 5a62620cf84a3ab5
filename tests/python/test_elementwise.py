import pytest
import torch
import torch.nn.functional as F

from harness import Case, bools, integers, nonzero_integers

COMPARISONS = (torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge)


class Activations(Case):
    def examples(self):
        yield (3 * torch.randn(3, 5, 7),)
        yield (100 * torch.randn(3, 5, 7),)  # A naive tanh or sigmoid overflows here.

    def forward(self, x):
        return {
            "relu": F.relu(x),
            "relu6": F.relu6(x),
            "hardtanh": F.hardtanh(x, -0.5, 2),
            "hardsigmoid": F.hardsigmoid(x),
            "hardswish": F.hardswish(x),
            "leaky_relu": F.leaky_relu(x, 0.2),
            "sigmoid": x.sigmoid(),
            "silu": F.silu(x),
            "tanh": x.tanh(),
            "erf": x.erf(),
        }


class Gelu(Case):
    def examples(self):
        # The two forms differ by 5e-4, which large values would hide.
        yield (torch.linspace(-4, 1, 101),)
        yield (torch.linspace(-100, 100, 101),)

    def forward(self, x):
        return {"exact": F.gelu(x), "tanh": F.gelu(x, approximate="tanh")}


class Unary(Case):
    def examples(self):
        yield torch.randn(5, 7), torch.rand(5, 7) + 0.1, integers(5, 7)

    def forward(self, x, positive, whole):
        anywhere = (torch.abs, torch.neg, torch.exp, torch.sin, torch.cos, torch.atan)
        above_zero = (torch.sqrt, torch.rsqrt, torch.log, torch.reciprocal)
        return {
            **{f.__name__: f(x) for f in anywhere},
            **{f.__name__: f(positive) for f in above_zero},
            **{f"{f.__name__} of int64": f(whole) for f in (torch.abs, torch.neg, torch.relu)},
            "sigmoid of int64": whole.sigmoid(),
            "floor": (x * 3).floor(),
            "ceil": (x * 3).ceil(),
            "round, ties to even": (whole * 0.5).round(),
        }


class Division(Case):
    """Small integers, and quarters of them: many divide exactly, where a rounding error shows."""

    def examples(self):
        a, b = integers(9, 11, low=-50, high=50), nonzero_integers(11)
        yield a, b, a / 4, b / 4

    def forward(self, a, b, x, y):
        pairs = {"int64": (a, b), "float": (x, y), "int64 by -3": (a, -3), "float by 1.5": (x, 1.5)}
        return {
            f"{name} of {kind}": result
            for kind, (left, right) in pairs.items()
            for name, result in {
                "div": torch.div(left, right),
                "floor": torch.div(left, right, rounding_mode="floor"),
                "trunc": torch.div(left, right, rounding_mode="trunc"),
                "fmod": torch.fmod(left, right),
                "remainder": torch.remainder(left, right),
            }.items()
        }


class Powers(Case):
    def examples(self):
        small = integers(5, 7, low=-4, high=5)
        yield torch.randn(5, 7), torch.rand(5, 7) + 0.5, small, integers(7, low=0, high=6)

    def forward(self, x, positive, base, exponent):
        return {
            **{f"x ** {n}": x**n for n in (0, 1, 2, 3, 5.0)},
            **{f"positive ** {n}": positive**n for n in (0.5, -0.5, -1, -2, 1.7)},
            "tensors": positive ** x[0],
            "negative and zero bases": base.float() ** exponent.float(),
            "number ** x": 2.5**x,
            "int64 ** number": base**3,
            "int64 ** int64": base**exponent,
            "int64 ** float": base.abs() ** 0.5,
        }


class Comparisons(Case):
    def examples(self):
        whole = integers(5, 7, low=-2, high=3)
        yield whole / 2, integers(7, low=-2, high=3) / 2, whole

    def forward(self, x, y, whole):
        pairs = {"floats": (x, y), "float and number": (x, 0.5), "int64 and float": (whole, y)}
        return {
            f"{compare.__name__} of {kind}": compare(*pair)
            for compare in COMPARISONS
            for kind, pair in pairs.items()
        } | {
            "int64 against a fraction": whole >= 0.5,
            "against infinity": x.masked_fill(y > 0, -torch.inf) == -torch.inf,
        }


class LargeIntegers(Case):
    """As float32, all of these are equal."""

    def examples(self):
        yield integers(5, 7, low=-2, high=3) + 2**30, integers(7, low=-2, high=3).int() + 2**30

    def forward(self, long, word):
        return {compare.__name__: compare(long, word) for compare in COMPARISONS} | {
            "against a number": long > 2**30 + 1,
            "difference": long - word,
            "floor": torch.div(long, 7, rounding_mode="floor"),
            "remainder": long % 7,
        }


class Extremes(Case):
    def examples(self):
        x = torch.tensor([torch.nan, torch.inf, -torch.inf, 2.0, -2.0])
        yield x, torch.zeros(5), torch.tensor([1e30, 1e-30]), torch.randn(3).double()

    def forward(self, x, zeros, far_apart, doubles):
        lowest = torch.finfo(torch.float64).min
        return {
            "x - x": x - x,
            "0 ** x": zeros**x,
            "1 ** x": (zeros + 1) ** x,
            "quotient beyond float32": far_apart // far_apart.flip(0),
            "float64, all masked": doubles.masked_fill(doubles < 9, lowest).softmax(0),
        }


class Logic(Case):
    def examples(self):
        yield bools(5, 7), bools(5, 1), integers(5, 7, low=-2, high=3), integers(7)

    def forward(self, p, q, a, b):
        logical = (torch.logical_and, torch.logical_or, torch.logical_xor)
        bitwise = (torch.bitwise_and, torch.bitwise_or, torch.bitwise_xor)
        return {
            **{f"{f.__name__} of bools": f(p, q) for f in logical + bitwise},
            **{f"{f.__name__} of int64": f(a, b) for f in logical + bitwise},
            "logical_and of float and bool": torch.logical_and(a / 4, q),
            "logical_not of bools": p.logical_not(),
            "logical_not of floats": (a / 4).logical_not(),
            "bitwise_not of bools": ~p,
            "bitwise_not of int64": ~a,
            "bitwise_and with a number": b & 6,
        }


class Choices(Case):
    def examples(self):
        yield torch.randn(3, 5, 7), torch.randn(5, 1), bools(3, 1, 7), integers(5, 7)

    def forward(self, x, y, mask, whole):
        return {
            "where": torch.where(mask, x, y),
            "where, all three broadcast": torch.where(mask, y, x[0, 0]),
            "where, numbers": torch.where(mask, 1.5, -2.0),
            "where, promoting": torch.where(mask, whole, y),
            "where, bools": torch.where(mask, x > 0, y > 0),
            "masked_fill": x.masked_fill(mask, -100.0),
            "clamp": x.clamp(-0.5, 0.75),
            "clamp below": x.clamp(min=0.1),
            "clamp above": x.clamp(max=-0.1),
            "clamp, crossed": x.clamp(1, -1),
            "clamp, tensors": x.clamp(y, x[0, 0].abs()),
            "clamp, one tensor": x.clamp(max=y),
            "clamp of int64": whole.clamp(-3, 4),
            "clamp of int64 to fractions": whole.clamp(-2.5, 3.5),
            "minimum": torch.minimum(x, y),
            "maximum": torch.maximum(whole, y),
        }


class Casts(Case):
    DTYPES = (
        *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
        *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    )

    def examples(self):
        x = (100 * torch.rand(3, 7)).masked_fill(bools(3, 7) & bools(3, 7), 0)
        yield tuple(x.to(dtype) for dtype in self.DTYPES)

    def forward(self, *inputs):
        by_dtype = dict(zip(self.DTYPES, inputs, strict=True))
        x, whole = by_dtype[torch.float32], by_dtype[torch.int64]
        others = [dtype for dtype in self.DTYPES if dtype != torch.float32]
        return {
            **{f"float32 to {dtype}": x.to(dtype) for dtype in others},
            **{f"{dtype} to float32": by_dtype[dtype].float() for dtype in others},
            "negative floats truncate": (-x).int(),
            "fractions are true": (x / 1000).bool(),
            "uint8 wraps": (whole * 9 - 300).to(torch.uint8),
            "int8 wraps and extends its sign": (whole * 9).to(torch.int8).int(),
            "a cast inside a chain rounds": x.half().float() - x,
            "a cast inside a chain truncates": x.int().float() - x,
        }


class LongChain(Case):
    """More operands than one kernel can bind."""

    def examples(self):
        yield tuple(torch.randn(3, 1 + 4 * (i % 2)) for i in range(12))

    def forward(self, *inputs):
        total, results = inputs[0], {}
        for i, x in enumerate(inputs[1:]):
            total = (total * x).tanh() + x
            if i % 5 == 0:
                results[f"after {i + 2} inputs"] = total
        return results


@pytest.mark.parametrize(
    "case",
    [
        *(Activations, Gelu, Unary, Division, Powers, Comparisons, LargeIntegers),
        *(Extremes, Logic, Choices, Casts, LongChain),
    ],
)
def test_matches_pytorch(check, case):
    check(case())
