"""Each elementwise function over the whole range of its type, to about its last digits."""

import math
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import special

import pteron
from harness import Case, exported, integers

COUNT = 1200
EDGES = (0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 6, 33, 65, 1025, 65520, 2**31, 2**63, math.inf, math.nan)


def named(module, names):
    return {name: getattr(module, name) for name in names.split()}


def random_bits(dtype):
    return torch.randint(256, (COUNT * dtype.itemsize,), dtype=torch.uint8).view(dtype)


def signed_pairs(sizes, dtype):
    values = torch.tensor(sizes, dtype=dtype)
    pairs = torch.cartesian_prod(*[torch.cat([values, -values])] * 2)
    assert len(pairs) <= COUNT
    return pairs[torch.arange(COUNT) % len(pairs)].T.contiguous().unbind()


def spread(least, most, dtype):
    """Of either sign, and even in their logarithm."""
    sizes = torch.empty(COUNT, dtype=dtype).uniform_(math.log(least), math.log(most)).exp()
    return sizes * torch.randn(COUNT).sign()


class Functions(Case):
    def __init__(self, dtype, of_one, of_two):
        super().__init__()
        self.dtype, self.of_one, self.of_two = dtype, of_one, of_two

    def extra_repr(self):
        return f"{self.dtype} {[*self.of_one, *self.of_two]}"

    def examples(self):
        dtype = self.dtype
        for bound in (1, 4, 12):
            yield (torch.rand(2, COUNT, dtype=dtype) * 2 * bound - bound).unbind()
        yield spread(1e-9, 1, dtype), spread(1e-9, 1, dtype)
        yield spread(1, 100, dtype), spread(1, 100, dtype).round()
        large = spread(1, 1e12, dtype)
        yield large, large + large.abs().sqrt() * torch.randn(COUNT)
        yield signed_pairs(EDGES, dtype)
        yield self.anything(), self.anything()

    def anything(self):
        """A GPU may take a subnormal float32 for 0."""
        x = random_bits(self.dtype)
        return x.where((x.abs() > 1e-36) & (x.abs() < 5e37), 1) if x.itemsize == 4 else x

    def forward(self, x, y):
        of_one = {name: function(x) for name, function in self.of_one.items()}
        return of_one | {name: function(x, y) for name, function in self.of_two.items()}


ELEMENTARY = {
    **named(torch, "exp expm1 log log2 log10 log1p sqrt rsqrt sin cos tan asin acos atan"),
    **named(torch, "sinh cosh tanh asinh acosh atanh sigmoid erf"),
    **named(F, "silu gelu hardswish"),
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}
WAVES = named(special, "airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1")
SPECIAL = {
    **named(special, "gammaln digamma erfc erfcx erfinv ndtri i0e i1e"),
    **named(special, "scaled_modified_bessel_k0 scaled_modified_bessel_k1"),
    **{name: lambda x, f=f: f(x.masked_fill(x.abs() > 500, 1)) for name, f in WAVES.items()},
}
# Beyond these bounds, PyTorch is slow or wrong.
SPECIAL_OF_TWO = {
    "gammainc": lambda a, x: special.gammainc(a.nan_to_num(1, 1e30), x),
    "gammaincc": lambda a, x: special.gammaincc(a.nan_to_num(1, 1e30), x),
    "zeta": lambda s, q: special.zeta(s.clamp(max=60), q.clamp(-1500.25, 1e12)),
}
# These take a difference from 1, so their errors are absolute.
CANCELLING = ("gelu", "gelu_tanh", "gammaincc")
APPROXIMATE = {
    "float32": (Functions(torch.float32, ELEMENTARY, named(torch, "pow atan2 logaddexp")), 1e-6),
    "float64": (Functions(torch.float64, ELEMENTARY, named(torch, "pow atan2")), 2**-48),
    "special": (Functions(torch.float32, SPECIAL, SPECIAL_OF_TWO), 1e-5),
}


def expectations(case, x, y, tolerance):
    """Each result may be off by the tolerance, plus what so much of an argument would change."""
    x, y, factors = x.double(), y.double(), (1 - tolerance, 1 + tolerance)
    nearby = [case.expected(*each) for by in factors for each in ((x * by, y), (x, y * by))]
    for name, want in case.expected(x, y).items():
        change = torch.stack([each[name] - want for each in nearby]).nan_to_num(0, 0, 0)
        least = 4 * tolerance if name in CANCELLING else 100 * torch.finfo(case.dtype).tiny
        yield name, want.to(case.dtype), tolerance * want.abs() + change.abs().amax(0) + least


@pytest.mark.parametrize(("case", "tolerance"), APPROXIMATE.values(), ids=APPROXIMATE)
def test_functions_are_right_to_their_last_digits(case, tolerance):
    model, faults = pteron.load(exported(case)), []
    for x, y in case.inputs():
        results = zip(model.run(x, y), expectations(case, x, y, tolerance), strict=True)
        for got, (name, want, allowed) in results:
            is_right = np.isclose(got, want, 0, allowed.nan_to_num(0, 0), equal_nan=True)
            faults += [
                f"{name}({x[i]}, {y[i]}) is {got[i]}, not {want[i]}"
                for i in np.flatnonzero(~is_right)[:2]
            ]
    assert not faults, "\n".join(faults)


class Integers(Functions):
    def examples(self):
        bits = 8 * self.dtype.itemsize
        yield random_bits(self.dtype), random_bits(self.dtype)
        yield tuple(random_bits(self.dtype) >> integers(COUNT, low=0, high=bits) for _ in "xy")
        yield random_bits(self.dtype), integers(COUNT, low=-3, high=bits + 4)
        powers = [2**power for power in (0, 1, 5, 16, bits - 32, bits - 2)]
        yield signed_pairs([0, *powers, *(2 * power - 1 for power in powers)], self.dtype)

    def inputs(self):
        return [tuple(x.to(self.dtype) for x in each) for each in super().inputs()]


def by_nonzero(function):
    return lambda x, y: function(x, y.where(y != 0, 7))


def by_near(function):
    """PyTorch's remainder is NaN where the quotient nears the largest float64."""
    return lambda x, y: function(x, y.where(((x / y).abs() < 1e299) | (y == 0), x * 0.3))


DIVISIONS = {
    **named(torch, "fmod remainder floor_divide"),
    "trunc_divide": partial(torch.div, rounding_mode="trunc"),
}
ANY_OF_ONE = named(torch, "abs sign signbit isnan isinf relu logical_not")
ANY_OF_TWO = named(torch, "add sub maximum minimum lt le eq")
FLOATS_OF_ONE = {
    **ANY_OF_ONE,
    **named(torch, "floor ceil round trunc"),
    "mantissa": lambda x: x.frexp().mantissa,
    "exponent": lambda x: x.frexp().exponent,
    "half": lambda x: x.float().half().to(x.dtype),
    "bfloat16": lambda x: x.float().bfloat16().to(x.dtype),
    "long": lambda x: x.where(x.abs() < 2.0**63, 0).long(),
}
FLOATS_OF_TWO = ANY_OF_TWO | named(torch, "nextafter copysign")
DOUBLES_OF_ONE = FLOATS_OF_ONE | {"float": lambda x: x.float().double()}
DOUBLES_OF_TWO = {
    **FLOATS_OF_TWO,
    **named(torch, "mul div"),
    **{name: by_near(function) for name, function in DIVISIONS.items()},
}
INTEGERS_OF_ONE = ANY_OF_ONE | named(torch.Tensor, "double short char")
INTEGERS_OF_TWO = {
    **ANY_OF_TWO,
    **named(torch, "mul pow gcd bitwise_left_shift bitwise_right_shift"),
    **{name: by_nonzero(function) for name, function in DIVISIONS.items()},
}
EXACT = {
    "float32": Functions(torch.float32, FLOATS_OF_ONE, FLOATS_OF_TWO),
    "float64": Functions(torch.float64, DOUBLES_OF_ONE, DOUBLES_OF_TWO),
    "int32": Integers(torch.int32, INTEGERS_OF_ONE, INTEGERS_OF_TWO),
    "int64": Integers(torch.int64, INTEGERS_OF_ONE, INTEGERS_OF_TWO),
}


@pytest.mark.parametrize("case", EXACT.values(), ids=EXACT)
def test_arithmetic_is_exact(case):
    model, faults = pteron.load(exported(case)), []
    for x, y in case.inputs():
        for got, (name, want) in zip(model.run(x, y), case.expected(x, y).items(), strict=True):
            want = want.numpy()
            is_right = (got == want) | (np.isnan(got) & np.isnan(want))
            faults += [
                f"{name}({x[i]}, {y[i]}) is {got[i]}, not {want[i]}"
                for i in np.flatnonzero(~is_right)[:2]
            ]
    assert not faults, "\n".join(faults)
