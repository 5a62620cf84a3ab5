"""Values and sizes at which a shortcut in 32 bits would give another result than PyTorch's."""

import math
import struct

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import pteron
from harness import Case, assert_matches, bools, exported, integers
from programs import Encoder, undecomposed


def of_every_exponent(count):
    """Random bits. A GPU may flush a subnormal result, so none is near that."""
    floats = integers(count, low=-(2**31), high=2**31, dtype=torch.int32).view(torch.float32)
    return floats.where(floats.abs() > 1e-37, 1)


class WholeRange(Case):
    UNARY = ("sin", "cos", "tan", "asin", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "expm1")
    OF_SUBNORMALS = ("log", "log2", "log10", "sqrt", "rsqrt", "reciprocal")
    BINARY = ("div", "pow", "atan2", "fmod", "remainder")

    def examples(self):
        x, y = of_every_exponent(1 << 14), of_every_exponent(1 << 14)
        yield x, y, x.clone()
        edges = torch.tensor([0, 1, -1, 89.2, -89.2, 8192, 2**31, 3.4e38, math.inf, -math.inf])
        edges = torch.cat([edges, torch.tensor([math.nan, 16367173 * 2.0**72])])
        pairs = torch.cartesian_prod(edges, edges).repeat(200, 1)[: len(x)]
        yield pairs[:, 0], pairs[:, 1], torch.rand(len(x)) * 2e-38
        quarter_turns = (torch.arange(len(x), dtype=torch.float64) * math.pi / 2).float()
        yield quarter_turns, torch.randn(len(x)), 1 + torch.randn(len(x)) / 1000
        yield x, x * (0.3 + torch.rand(len(x))), x

    def forward(self, x, y, tiny):
        return {
            **{name: getattr(torch, name)(x) for name in self.UNARY},
            **{name: getattr(torch, name)(tiny) for name in self.OF_SUBNORMALS},
            **{name: getattr(torch, name)(x, y) for name in self.BINARY},
            "floor_divide": torch.full_like(tiny, 2.0**-121) // tiny,
        }


def test_each_element_is_right_over_the_whole_range_of_floats(limits):
    case = WholeRange()
    model = pteron.load(exported(case))
    for inputs in case.inputs():
        # In float32, PyTorch's own fmod and cosh overflow early.
        expected = case.expected(*(x.double() for x in inputs))
        for got, (name, want) in zip(model.run(*inputs), expected.items(), strict=True):
            relative = {"fmod": 0, "sin": 1e-6, "cos": 1e-6, "tan": 1e-6}.get(name, 3e-5)
            np.testing.assert_allclose(got, want.float(), relative, atol=1.2e-38, err_msg=name)


class IntegerWindows(Case):
    """A float holds none of these sums, and does not tell the pooled values apart."""

    def examples(self):
        for sign in (1, -1):
            x, w = (integers(*s, low=-5001, high=5002) for s in ((2, 4, 7, 6), (4, 4, 3, 3)))
            yield x, w, sign * 2**26 + integers(2, 3, 7, 6, low=0, high=4)

    def forward(self, x, w, close):
        bias = w[:, 0, 0, 0]
        largest, position = F.max_pool2d(close, 3, 2, 1, ceil_mode=True, return_indices=True)
        dilated, dilated_position = F.max_pool2d(close[0], 2, 1, 1, 2, return_indices=True)
        return {
            "convolution": F.conv2d(x, w, bias, padding=1),
            "depthwise": F.conv2d(x, w[:, :1], groups=4, stride=2),
            "transposed": F.conv_transpose2d(x, w, stride=2),
            "bytes wrap": F.conv2d(*(t.to(torch.int8) for t in (x, w, bias))).float(),
            "max": largest,
            "position of max": position,
            "dilated max": dilated,
            "position of dilated max": dilated_position,
            "max of int32": F.max_pool2d(close.int(), 2),
            "max of bytes": F.max_pool2d(x.to(torch.int8), 2),
            "mean": F.avg_pool2d(close, 3, 2, 1, ceil_mode=True),
            "mean without padding": F.avg_pool2d(close, 3, 2, 1, count_include_pad=False),
            "mean with a divisor": F.avg_pool2d(close, (2, 3), divisor_override=5),
            "mean of a volume": F.avg_pool3d(close, 2),
        }


def test_integer_windows_are_exact(limits):
    assert_matches(pteron.load(exported(IntegerWindows())), IntegerWindows())


@pytest.mark.parametrize("index", [0, 2])
def test_a_window_whose_sum_passes_32_bits(index):
    inputs = list(IntegerWindows().inputs()[0])
    inputs[index] = torch.full_like(inputs[index], 2**30)
    assert_matches(pteron.load(exported(IntegerWindows())), IntegerWindows(), [inputs])


class EmptyWindows(Case):
    """With one row, both taps of each window lie in the padding."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype

    def extra_repr(self):
        return str(self.dtype)

    def examples(self):
        yield (integers(2, 3, 1, 5, dtype=self.dtype),)

    def forward(self, x):
        return {"max": F.max_pool2d(x, 2, 1, 1, 2)}


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_an_empty_window_gives_the_least_integer(dtype):
    assert_matches(pteron.load(exported(EmptyWindows(dtype))), EmptyWindows(dtype))


class HiddenKeys(Case):
    """What lies under a mask that is filled in does not matter, as in a cache not yet written."""

    def examples(self):
        for junk in (math.nan, math.inf, 1e37):
            q, k, v = torch.randn(3, 1, 2, 20, 8).unbind()
            hidden = bools(20)
            yield q.clone(), k.masked_fill(hidden[:, None], junk), v.clone(), hidden

    def forward(self, q, k, v, hidden):
        def attend(q, mask):
            return mask(q @ k.transpose(-1, -2)).softmax(-1) @ v

        return {
            "filled": attend(q, lambda s: s.masked_fill(hidden, -math.inf)),
            "one query": attend(q[:, :, :1], lambda s: s.masked_fill(hidden, -math.inf)),
            "kept": attend(q * 2, lambda s: torch.where(~hidden, s, torch.finfo().min)),
        }


def test_hidden_keys_do_not_count(limits):
    assert_matches(pteron.load(exported(HiddenKeys())), HiddenKeys())


class LowestScores(Case):
    """A row that is masked with the lowest float is not an empty one."""

    def examples(self):
        yield (torch.tensor([[torch.finfo().min], [-math.inf], [0]]) + torch.randn(3, 9),)

    def forward(self, scores):
        return {"weights": torch.ops.aten._safe_softmax(scores, -1)}


def test_a_row_of_the_lowest_scores_is_shared_evenly():
    assert_matches(pteron.load(exported(LowestScores())), LowestScores())


class LongPools(Case):
    """A position times a size passes 32 bits."""

    def examples(self):
        yield (torch.randn(1, 1, 132300),)

    def forward(self, x):
        largest, position = F.adaptive_max_pool1d(x, 96000, return_indices=True)
        return {
            "mean": F.adaptive_avg_pool1d(x[..., :88200], 48000),
            "longer": F.adaptive_avg_pool1d(x[..., :48000], 88201),
            "max": largest,
            "position": position,
        }


class ComplexScales(Case):
    """The squares of these are no floats."""

    def examples(self):
        for scale in (3e19, 3e-25, 1e37):
            yield torch.randn(9, 2) * scale, torch.randn(9, 2) * scale
        yield torch.tensor([3e38, 0]).repeat(9, 1), torch.full((9, 2), 0.8)

    def forward(self, a, b):
        z, w = torch.view_as_complex(a), torch.view_as_complex(b)
        return {
            "abs": z.abs(),
            "abs of zero": (z * 0).abs(),
            "abs of infinity": torch.view_as_complex(b * math.inf).abs(),
            "quotient": torch.view_as_real(z / w),
        }


class NarrowedSums(Case):
    """With a dtype, each element is cast before it is added."""

    def examples(self):
        yield (torch.tensor([[0.5, 1, 100.7, 2049], [0, -1, 100.7, -2048]]),)

    def forward(self, x):
        return {
            "bool": x.sum(0, dtype=torch.bool),
            "bool of integers": x.long().sum(0, dtype=torch.bool),
            "product of bools": x.prod(0, dtype=torch.bool),
            "int": x.sum(0, dtype=torch.int32),
            "byte": x.long().sum(0, dtype=torch.int8).float(),
            "half": x[:, 3].sum(0, dtype=torch.float16),
            "running int": x.cumsum(0, dtype=torch.int64),
            "running half": x[:, 3].cumsum(0, dtype=torch.float16)[1],
        }


@pytest.mark.parametrize("case", [LongPools, ComplexScales, NarrowedSums])
def test_extremes_match_pytorch(case, limits):
    assert_matches(pteron.load(undecomposed(case(), ["adaptive_max_pool2d"])), case())


class Closeness(Case):
    """ExecuTorch's `allclose`, which gives a tensor."""

    def examples(self):
        a = torch.tensor([1, -200, math.inf, 0])
        for b in (a, a * 1.005, a + 0.05, -a, a.nan_to_num(posinf=1)):
            yield a, b.clone()
        yield a * 0, a * 0

    def forward(self, a, b):
        def allclose(*arguments):
            if torch.compiler.is_exporting():
                return torch.ops.aten.allclose.Tensor(a, b, *arguments)
            return torch.tensor([torch.allclose(a, b, *arguments)])

        return {
            "relative": allclose(0.01, 0.0, False),
            "absolute": allclose(0.0, 0.1, False),
            "equal NaNs": allclose(0.0, 0.0, True),
        }


def test_allclose_matches_pytorch():
    # As in ExecuTorch's custom_ops.yaml, for which its wheel has no library.
    arguments = "Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, "
    arguments += "bool equal_nan=False, bool dummy_param=False"
    library = torch.library.Library("aten", "FRAGMENT")
    library.define(f"allclose.Tensor({arguments}) -> Tensor")
    library.define(f"allclose.out({arguments}, *, Tensor(a!) out) -> Tensor(a!)")
    library.impl("allclose.Tensor", lambda a, *_: a.new_empty(1, dtype=torch.bool), "Meta")
    assert_matches(pteron.load(undecomposed(Closeness(), [])), Closeness())


def test_a_constant_of_too_many_elements_is_unsupported():
    file = exported(Encoder()).read_bytes()
    sizes, too_many = struct.pack("<3i", 2, 4, 6), struct.pack("<3i", 2, 2**16, 2**16)
    with pytest.raises(pteron.UnsupportedError, match=r"2\^31 elements or more"):
        pteron.load(file.replace(sizes, too_many))


def test_a_vulkan_blob_that_is_cut_short_says_so():
    file = bytearray(exported(Encoder(), "vulkan").read_bytes())
    size_at = file.index(b"VH00") + 10
    (size,) = struct.unpack_from("<I", file, size_at)
    struct.pack_into("<I", file, size_at, size // 2)
    with pytest.raises(pteron.FormatError, match="Vulkan blob points outside itself"):
        pteron.load(bytes(file))
