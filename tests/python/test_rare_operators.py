"""Operators that common models do not use, or that the exporter decomposes unless told not to."""

import math
import re

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import pteron
from harness import Case, assert_matches, bools, integers, nonzero_integers
from programs import partitioned, undecomposed
from stock_export import StockCase, stock_export

aten = torch.ops.aten


class Functions(Case):
    calls = """acos acosh asin asinh atan2 atanh cosh sinh tan expm1 log10 log1p log2 sign trunc
        isinf isnan elu glu floor_divide bitwise_left_shift bitwise_right_shift
        masked_fill rsub round"""

    def examples(self):
        for scale in (1, 1e-3):  # Near zero, the plain formulas lose every digit.
            x = (torch.rand(5, 8) * 2 - 1) * scale
            edges = torch.tensor([0.0, -0.0, 1, -1, math.inf, -math.inf, math.nan, -2])
            yield x, edges, integers(5, 8, low=-99, high=99), nonzero_integers(8)

    def forward(self, x, edges, whole, divisor):
        anywhere = (torch.acos, torch.asin, torch.asinh, torch.atanh, torch.cosh, torch.sinh)
        anywhere += (torch.tan, torch.expm1, torch.log1p, torch.sign)
        from_one = (torch.acosh, torch.log10, torch.log2)
        return {
            **{f.__name__: f(x) for f in anywhere},
            **{f.__name__: f(1 + 99 * x.abs()) for f in from_one},
            **{
                f"{f.__name__} of edges": f(edges)
                for f in (*anywhere, *from_one, torch.isinf, torch.isnan, torch.trunc)
            },
            "atan2": torch.atan2(x, x[0]),
            "atan2 of edges": torch.atan2(edges[:, None], edges),
            "trunc": (whole / 8).trunc(),
            "round to decimals": (x * 99).round(decimals=1),
            "round to tens": (x * 99).round(decimals=-1),
            "elu": aten.elu(x * 3, 0.7, 1.2, 0.4),
            "hardshrink": F.hardshrink(whole / 8, 2.5),
            "glu": F.glu(x, -1),
            "floor_divide": aten.floor_divide(whole, divisor),
            "shift left": torch.bitwise_left_shift(whole.to(torch.int8), 3),
            "shift left, far": whole.int() << divisor.abs().int() * 8,
            "shift right, far": whole.int() >> divisor.abs().int() * 8,
            "int64 shift left, far": whole << divisor.abs() * 16,
            "int64 shift right, far": whole >> divisor.abs() * 16,
            "shift right": torch.bitwise_right_shift(whole, divisor.abs()),
            "masked_fill": whole.masked_fill(divisor > 0, -7),
            "rsub": torch.rsub(x, 2, alpha=3),
            "a number wraps as the tensor does": whole.to(torch.uint8) > -30,
            "a number beyond 32 bits": x * 2**40,
        }


class Movement(Case):
    calls = """embedding gather masked_select narrow_copy roll select_scatter split_copy tril
        unbind_copy reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d
        replication_pad2d replication_pad3d diagonal_copy flip pixel_shuffle pixel_unshuffle stack
        t_copy transpose_copy unfold_copy fill ones zeros ones_like zeros_like"""

    def examples(self):
        for _ in range(2):
            yield torch.randn(2, 4, 6, 4), integers(2, 3, 5, 3, low=0, high=4), bools(6, 1)

    def forward(self, x, index, mask):
        matrix, pads = x[0, 0], [2, 1, 0, 3, 1, -1]
        return {
            "embedding": F.embedding(index, matrix),
            "gather": x.gather(1, index),
            "gather from a part": x.gather(1, index[:1]),
            "masked_select": x.masked_select(mask),
            "narrow": aten.narrow_copy(x, -2, -4, 3),
            "roll": x.roll((-7, 2), (2, -1)),
            "roll, flat": x.roll(5),
            "select_scatter": x.select_scatter(x[:, 0] * 2, 1, -2),
            **{f"split {i}": part for i, part in enumerate(aten.split_copy(x, 4, 2))},
            **{f"unbind {i}": part for i, part in enumerate(aten.unbind_copy(x, 0))},
            "tril": x.tril(-1),
            **{
                f"{kind}_pad{n}d": getattr(aten, f"{kind}_pad{n}d")(y, pads[: 2 * n])
                for kind in ("reflection", "replication")
                for n, y in ((1, matrix), (2, x), (3, x))
            },
            "diagonal": aten.diagonal_copy(x, -1, 2, 1),
            "diagonal, past the corner": aten.diagonal_copy(x, 5, 0, 3),
            "flip": x.flip(0, -2),
            "pixel_shuffle": F.pixel_shuffle(x, 2),
            "pixel_unshuffle": F.pixel_unshuffle(x, 2),
            "stack": torch.stack([x, -x, x], -2),
            "t": aten.t_copy(matrix),
            "transpose": aten.transpose_copy(x, -1, 1),
            "unfold": aten.unfold_copy(x, 2, 3, 2),
            "fill": aten.fill(index, 2.5),
            "fill with a tensor": aten.fill(x, matrix[1, 1]),
            "ones and zeros like": torch.ones_like(mask) ^ torch.zeros_like(mask),
            "detach": aten.detach_copy(x) + aten.lift_fresh_copy(x),
            "empty, then filled": torch.empty(6, 4).copy_(matrix[0]),
            "ones and zeros": torch.ones(2, 1) - torch.zeros(3),
        }


class Statistics(Case):
    calls = """argmax argmin max min prod var var_mean native_group_norm _native_batch_norm_legit
        upsample_bilinear2d upsample_nearest2d"""

    def examples(self):
        ties = integers(3, 5, 7, low=0, high=3).float()
        yield torch.randn(2, 6, 5, 7), ties, torch.randn(6), torch.randn(6)
        ties = ties.masked_fill(bools(3, 5, 7) & bools(3, 5, 7), math.nan)
        yield torch.randn(2, 6, 5, 7) + 9, ties, torch.randn(6), torch.randn(6)

    def forward(self, x, ties, weight, bias):
        sizes = {
            "by size": {"size": (8, 3)},
            "to one row": {"size": (1, 7)},
            "by scale": {"scale_factor": (1.7, 0.6)},
            "nearly the same, nearly twice": {"scale_factor": (1.15, 2.1)},
            "twice in one direction": {"scale_factor": (3, 2)},
            "the same, and large": {"scale_factor": (1.15, 20)},
        }
        modes = {"nearest": {}, "bilinear": {"mode": "bilinear"}}
        modes["corners"] = {"mode": "bilinear", "align_corners": True}
        several = {
            "max": ties.max(1),
            "min": ties.min(-1, keepdim=True),
            "var_mean": torch.var_mean(x, (0, 2), correction=2),
            "group_norm": aten.native_group_norm(x, weight, bias, 2, 6, 35, 3, 1e-3),
            "batch_norm": aten._native_batch_norm_legit(x, weight, None, True, 0.1, 1e-3),
        }
        return {
            **{f"{name} {i}": y for name, ys in several.items() for i, y in enumerate(ys)},
            "argmax": ties.argmax(0),
            "argmin of all": ties.argmin(),
            "max of all": x.max(),
            "prod": x.prod(1),
            "prod of all": weight.prod(),
            "var": x.var(-1, keepdim=True),
            "var, corrected as usual": aten.var.correction(x, [1]),
            "by too little to add a row": F.interpolate(x, None, (1.15, 2.1), "bilinear"),
            **{
                f"{mode} {name}": F.interpolate(x, **size, **options)
                for mode, options in modes.items()
                for name, size in sizes.items()
            },
        }


class Windows(Case):
    calls = "avg_pool3d max_pool3d_with_indices _adaptive_avg_pool3d"

    def examples(self):
        x = torch.randn(2, 3, 5, 7, 11)
        yield (x,)
        yield (x.masked_fill(x > 2.5, -math.inf),)  # It must stay within its own windows.

    def forward(self, x):
        largest, positions = F.max_pool3d(x, (2, 3, 2), 2, 1, (1, 1, 2), True, True)
        sizes = ((2, 4, 4), (5, 1, 7), (8, 6, 3))
        return {
            "max": largest,
            "positions": positions,
            "mean": F.avg_pool3d(x, 3, (1, 2, 3), 1, ceil_mode=True),
            "sum": F.avg_pool3d(x, 2, divisor_override=1),
            "mean of what is inside": F.avg_pool3d(x[0], 2, 2, 1, count_include_pad=False),
            **{f"adaptive {size}": F.adaptive_avg_pool3d(x, size) for size in sizes},
            "bilinear": F.interpolate(x[0], scale_factor=2, mode="bilinear")[..., 1:, 1:],
        }


class Ranks(Case):
    calls = "bucketize cummax cummin"
    dynamic_shapes = ({1: Dim("length", max=5000)}, {0: Dim("boundaries", min=0, max=9)})

    def examples(self):
        edges = torch.tensor([-math.inf, -2, -0.0, 0, 0.1, 1, 1, 2, math.inf])
        for length, boundaries in (
            (5000, edges),
            (70, edges[1:7]),
            (2, edges[:0]),
            (33, edges[5:6]),
        ):
            x = torch.randn(4, length).round(decimals=1)
            x[0, 0], x[1, 0] = math.inf, -math.inf
            x[2, length // 2 :: 7] = math.nan
            yield x, boundaries
        yield x, torch.tensor([0, 1, math.nan])

    def forward(self, x, edges):
        whole = (x[3] * 9).long()
        steps = edges.nan_to_num(9, 9, -9).long()
        scanned = {"rows": (x, 1), "columns": (x, 0), "integers": (whole - 99, -1)}
        scanned |= {"bools": (whole > 9, 0), "rank 0": (x[3, 0], 0), "one": (x[:1], 0)}
        placed = {"floats": (x.T, edges), "integers": (whole, steps), "rank 0": (x[3, 0], edges)}
        placed |= {"floats among integers": (x, steps), "integers among floats": (whole, edges)}
        placed |= {
            "a number": (1, edges),
            "a fraction": (0.5, steps),
            "a size": (x.shape[1], steps),
        }
        placed |= {"rounded": (0.1, edges.half()), "wrapped": (257, steps.clamp(0).to(torch.uint8))}
        return {
            **{
                f"{scan.__name__} of {name} {i}": y
                for scan in (torch.cummax, torch.cummin)
                for name, arguments in scanned.items()
                for i, y in enumerate(scan(*arguments))
            },
            **{
                f"bucketize {name}, {right=}": torch.bucketize(*pair, right=right, out_int32=right)
                for name, pair in placed.items()
                for right in (False, True)
            },
        }


class Antialiased(Case):
    calls = "_upsample_bicubic2d_aa _upsample_bilinear2d_aa"
    dynamic_shapes = ({2: Dim("height", min=6, max=23), 3: Dim("width", min=6, max=31)},) * 2

    def examples(self):
        for size in ((23, 31), (6, 9), (7, 12), (14, 17)):
            x = torch.randn(2, 3, *size)
            x[0, 0, 1, 2], x[0, 1, 3, 3], x[0, 2, 4, 1:3] = math.nan, -math.inf, math.inf
            yield x, integers(2, 3, *size, low=0, high=256, dtype=torch.uint8)

    def forward(self, x, picture):
        ways = {
            "by size": (x, {"size": (7, 12)}),
            "corners aligned": (x[1:], {"size": (5, 40), "align_corners": True}),
            "to a pixel": (x, {"size": (1, 1), "align_corners": True}),
            "by scale": (x[1:], {"scale_factor": (0.55, 1.7)}),
            "of bytes": (picture, {"size": (5, 12)}),
        }
        return {
            f"{mode} {name}": F.interpolate(image, mode=mode, antialias=True, **options)
            for mode in ("bilinear", "bicubic")
            for name, (image, options) in ways.items()
        }


class Sizes(Case):
    """Arithmetic on sizes, which must have Python's meaning."""

    calls = """ceil eq floordiv ge gt le lt mod neg round sym_float sym_ite sym_max sym_min sym_not
        truediv trunc"""
    dynamic_shapes = ({0: Dim("rows", max=20), 1: Dim("columns", max=20)},)

    def examples(self):
        for shape in ((20, 20), (5, 7), (7, 2), (2, 2), (9, 18)):
            yield (torch.randn(shape),)

    def forward(self, x):
        a, b = x.shape
        numbers = {
            "floordiv": (a - 9) // b,
            "mod": (a - 9) % 4,
            "mod by a size": (3 - a) % b,
            "neg": -a,
            "ceil": math.ceil(a / b),
            "round": round(a / 2),
            "trunc": math.trunc((a - 9) / 2),
            "truediv": a / b,
            "float": torch.sym_float(a) * 0.5,
            "max": torch.sym_max(a, b),
            "min": torch.sym_min(a, b),
        }
        truths = {"eq": a == b, "lt": a < b, "le": a <= 7, "gt": a > 5, "ge": b >= 7}
        truths["not"] = torch.sym_not(a == 7)
        return {
            **{name: x[0, :1] * number for name, number in numbers.items()},
            **{name: x[0, :1] * torch.sym_ite(truth, a, b + 30) for name, truth in truths.items()},
            "padded to a multiple": F.pad(x, (0, -b % 8)),
        }


class Delegated(Case):
    """Arithmetic on sizes and state of rank 0, inside a Vulkan blob."""

    calls = "floordiv"
    dynamic_shapes = ({0: Dim("rows", min=4, max=20)},)

    def __init__(self):
        super().__init__()
        self.total = torch.nn.Buffer(torch.tensor(5.0))

    def examples(self):
        for rows in (20, 5, 8):
            yield (torch.randn(rows, 6),)

    def forward(self, x):
        y = x.tanh() + self.total.add_(x[0, 0])
        return {"halved": y[:1].expand(x.shape[0] // 2, 6) + 1}


class Assignment(Case):
    def examples(self):
        yield torch.randn(3, 4), torch.randn(3, 4)

    def forward(self, x, y):
        return {"copied": aten.copy(x, y) + 1}


class LostDestination(Assignment, StockCase):
    backend = "vulkan"

    def edit_blob(self, graph, constants):
        """ExecuTorch 1.5 left out an input that nothing reads."""
        read = {argument for call in graph.chain for argument in call.args}
        graph.input_ids = [value for value in graph.input_ids if value in read]


def assert_calls_and_matches(path, case):
    with pteron.load(path) as model:
        names = [operator.name for operator in model.methods["forward"].operators]
        assert set(case.calls.split()) <= set(re.findall(r"\w+", " ".join(names)))
        assert_matches(model, case)


@pytest.mark.parametrize("case", [Functions, Movement, Statistics, Windows, Ranks, Sizes])
def test_kernel_calls_match_pytorch(case, limits):
    assert_calls_and_matches(undecomposed(case(), case.calls.split()), case())


def test_antialiased_resizing_matches_pytorch(limits):
    assert_calls_and_matches(undecomposed(Antialiased(), []), Antialiased())


def test_delegated_calls_match_pytorch(limits):
    assert_calls_and_matches(partitioned(Delegated()), Delegated())


def test_our_export_keeps_the_destination_of_a_copy(check):
    check(Assignment())


def test_a_blob_can_have_an_input_that_it_never_reads():
    with pteron.load(partitioned(Assignment())) as model:
        assert_matches(model, Assignment())


def test_a_blob_that_lost_an_input_is_refused():
    with pytest.raises(pteron.UnsupportedError, match="dropped an input"):
        pteron.load(stock_export(LostDestination()))
