"""Faults that users of other GPU runtimes report, each with the others of its kind.

Large tensors are inputs, or compress well, so that the exported files stay easy to carry.
"""

import re
from pathlib import Path

import numpy as np
import operator_tables
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, assert_matches, bools, exported, integers
from programs import undecomposed

SHADERS = Path(__file__).resolve().parents[2] / "src" / "kernels" / "wgsl"
DEFAULT_BINDING_BYTES = 128 << 20
aten = torch.ops.aten


def assert_each_element(model, case, rtol=0.0, atol=0.0):
    """The harness allows a fraction of the largest value, which would hide the small ones here."""
    for inputs in case.inputs():
        expected = case.expected(*inputs).items()
        for got, (name, want) in zip(model.run(*inputs), expected, strict=True):
            np.testing.assert_allclose(got, want.numpy(), rtol, atol, err_msg=name, strict=True)


class Saturation(Case):
    """Functions that have an exponential inside, where that overflows."""

    def examples(self):
        sizes = torch.tensor([9.5, 13.3, 20, 44, 45, 90, 1000, 1e10, 1e20, 3e37])
        yield torch.cat([sizes, -sizes]), torch.eye(20)

    def forward(self, x, identity):
        return {
            "tanh": x.tanh(),
            "tanh-form gelu": F.gelu(x, approximate="tanh"),
            "tanh after a product": (x[None] @ identity).tanh(),
            "gelu after a product": F.gelu(x[None] @ identity, approximate="tanh"),
            "spelled-out gelu": 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x**3))),
            "gelu": F.gelu(x),
            "erf": x.erf(),
            "sigmoid": x.sigmoid(),
            "silu": F.silu(x),
            "elu": F.elu(x),
            "softplus": F.softplus(x),
            "softmax": x.view(2, 10).softmax(0),
            "log_softmax": x.view(2, 10).log_softmax(0),
            "sinh": x.sinh(),
            "cosh": x.cosh(),
            "asinh": x.asinh(),
            "atan": x.atan(),
        }


def test_functions_saturate(load):
    case = Saturation()
    model = load(case)
    assert_each_element(model, case, rtol=1e-4, atol=1e-6)

    x = torch.tensor([44, 1000, -13.3, -20, 20]).repeat(4)
    tanh, gelu, *_ = model.run(x, torch.eye(20))
    assert tanh[:2].tolist() == [1, 1]
    assert gelu[2:5] == pytest.approx([0, 0, 20], abs=1e-30)


def test_no_shader_leaves_the_hard_cases_to_the_driver():
    """This adapter's own functions may be right where another's overflow, or lose the sign."""
    sources = {path.name: path.read_text() for path in SHADERS.glob("*.wgsl")}
    assert "fn tanh_f" in sources["functions.wgsl"]
    built_in = re.compile(r"\b(?:tanh|sinh|cosh|pow)\(")
    assert [name for name, text in sources.items() if built_in.search(text)] == []


class NegativeBases(Case):
    def __init__(self):
        super().__init__()
        self.stored = nn.Buffer(torch.tensor([[2.0], [3.0]]))

    def examples(self):
        yield torch.tensor([-2.0, -2000, -1, -0.5, -3]), torch.tensor([[2.0], [3], [0], [1]])

    def forward(self, x, exponents):
        return {f"to the {power!r}": x**power for power in (2, 3, 2.0, 3.0, 0, 1, 4)} | {
            "to a tensor": x**exponents,
            "to a stored tensor": x**self.stored,
            "to a tensor of integers": x ** exponents.long(),
            "to a negative power": x[2:4] ** -3,
            "-2 to a tensor": (-2.0) ** exponents,
            "-2000 to a tensor": (-2000.0) ** exponents,
            "an integer, squared": x.long() ** 2,
            "an integer to a tensor": x[:1].long() ** exponents.long(),
            "float16, cubed": x[2:].half() ** 3,
        }


def test_whole_powers_are_exact_and_keep_the_sign(load):
    assert_each_element(load(NegativeBases()), NegativeBases())


class HalfFloats(Case):
    """Each result fits in float16, and something on the way to it does not."""

    def examples(self):
        row = torch.randn(2, 64)
        row[0, 5] = 800
        there_and_back = torch.tensor([60000.0, 60000, 60000, -60000, -60000, -59008])
        yield row.half(), there_and_back.half(), torch.ones(1, 1, 512, 512).half()

    def forward(self, row, terms, ones):
        centered = row - row.mean(-1, keepdim=True)
        variance = (centered * centered).mean(-1, keepdim=True)
        return {
            "spelled-out layer norm": centered / (variance + 1e-5).sqrt(),
            "spelled-out RMS norm": row * (row.pow(2).mean(-1, keepdim=True) + 1e-5).rsqrt(),
            "layer norm": F.layer_norm(row, [64]),
            "group norm": F.group_norm(row.view(2, 4, 16), 2),
            "variance": row.var(-1),
            "length": (row * row).sum(-1).sqrt(),
            "softmax of products": (row @ row.T).softmax(-1),
            "sum": terms.sum(),
            "sum of maps": terms[0] + terms[1] + terms[3],
            "last of a cumulative sum": terms.cumsum(0)[-1],
            "product with ones": terms[None] @ ones[0, 0, :6, :1],
            "convolution": F.conv1d(terms[None, None], ones[:, :, 0, :6]),
            "mean of ones": ones.mean(),
            "mean over two axes": ones.mean((2, 3)),
            "average pool": F.avg_pool2d(ones, 512),
            "adaptive pool": F.adaptive_avg_pool2d(ones, 2),
        }

    def expected(self, *inputs):
        in_float32 = super().expected(*(x.float() for x in inputs))
        return {name: result.half() for name, result in in_float32.items()}


def test_float16_is_computed_in_float32_and_rounded_once(load):
    # Two float32 results that differ in their last bits can round to neighbours.
    assert_each_element(load(HalfFloats()), HalfFloats(), rtol=2**-10, atol=2**-24)


class Empty(Case):
    def examples(self):
        yield torch.randn(2, 0), torch.randn(2, 1), torch.randn(2, 5), integers(0)

    def forward(self, empty, column, x, no_indices):
        parts = x.split([2, 0, 3], 1)
        return {f"part {i}": part for i, part in enumerate(parts)} | {
            "add": empty + column,
            "add, swapped": column + empty,
            "where": torch.where(empty > 0, empty, column),
            "where, by an empty condition": torch.where(empty > 0, column, 0.5),
            "after the empty part": parts[1].exp(),
            "the parts, joined": torch.cat(parts[::-1], 1),
            "slice": x[:, 5:],
            "transpose": empty.T,
            "expand": column.expand(2, 0),
            "repeat": x.repeat(0, 2),
            "pad": F.pad(empty, (1, 2), value=7.0),
            "index_select": x.index_select(1, no_indices),
            "index_put": x.index_put((no_indices,), x[:0]),
            "sum of nothing": empty.sum(1),
            "sum, to nothing": empty.sum(0),
            "softmax": empty.softmax(1),
            "cumsum": empty.cumsum(1),
            "product of no depth": empty @ empty.T,
            "product with no rows": empty.T @ x,
        }


class Emptied(Case):
    """The same plan must not serve a shape that has become empty, nor the other way round."""

    dynamic_shapes = ({1: Dim("columns", min=0, max=4)}, None)

    def examples(self):
        for columns in (4, 0, 3, 0):
            yield torch.randn(2, columns), torch.randn(2, 1)

    def forward(self, x, column):
        return {
            "add": x + column,
            "where": torch.where(x > 0, x, column),
            "cat": torch.cat([column, x, column], 1),
            "cat of only empty parts": torch.cat([x, x]),
            "sum": x.sum(1),
        }


@pytest.mark.parametrize("case", [Empty, Emptied])
def test_empty_tensors(check, case):
    check(case())


class Huge(Case):
    """More workgroups than the 65,535 that one axis of a dispatch holds."""

    def examples(self):
        yield torch.rand(17_000_001), torch.randn(70_000, 2, 3), torch.randn(70_000, 3, 2)

    def forward(self, x, a, b):
        return {"elementwise": x * 2 + 1, "matmul": a @ b}


def test_the_last_element_of_a_huge_dispatch(limits):
    with pteron.load(exported(Huge())) as model:
        assert_matches(model, Huge())


class LargeTable(Case):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.arange(40_000.0)[:, None] + torch.arange(1024) % 4 / 4)

    def examples(self):
        yield (torch.tensor([39_999, 0, 32_767, 32_768]),)

    def forward(self, ids):
        return {
            "embedding": F.embedding(ids, self.table),
            "index_select": self.table.index_select(0, ids),
            "index": self.table[ids],
            "index from the end": self.table[ids - 40_000],
            "last row": self.table[-1] + ids[1],
            "rows across the cut": self.table[32_760:32_780:3] + ids[1],
            "last columns": self.table[:, -2:] + ids[1],
        }


def test_a_table_larger_than_a_binding(monkeypatch):
    monkeypatch.setenv("PTERON_LIMITS", "default")
    case = LargeTable()
    with pteron.load(exported(case)) as model:
        assert model.device.max_binding_bytes == DEFAULT_BINDING_BYTES < case.table.nbytes
        assert_each_element(model, case)


class ManyOperands(Case):
    """A dispatch has eight storage bindings by default, and may not write one that it reads."""

    def examples(self):
        yield tuple(torch.randn(2, 1 + i % 3) for i in range(32))

    def forward(self, *parts):
        x, doubled = parts[2], parts[1] * 2
        twice = torch.cat([doubled, doubled])
        return {
            "cat of 32": torch.cat(parts, 1),
            "stack of 11": torch.stack(parts[::3]),
            "sum of 11": sum(parts[::3]),
            "an input with itself": torch.cat([x, x], 1),
            "an input, 32 times": torch.cat([x] * 32),
            "a result with itself": twice,
            "a cat with itself": torch.cat([twice, twice], 1),
            "a cat with its own part": torch.cat([twice, doubled]),
            "stack with itself": torch.stack([x, x], -1),
        }


def test_many_and_repeated_operands(check):
    check(ManyOperands())


class LastAxisAtRankOne(Case):
    kept_whole = """glu narrow_copy roll select_scatter split_copy stack transpose_copy unbind_copy
        unfold_copy var var_mean"""

    def __init__(self):
        super().__init__()
        # These define the quantized operators, and their out variants.
        import executorch.exir.passes._quant_patterns_and_replacements
        import executorch.kernels.quantized  # noqa: F401

    def examples(self):
        yield torch.randn(6), torch.tensor([4, 0, 4]), bools(6)

    def forward(self, x, index, flags):
        three, quantized = x[:3], torch.ops.quantized_decomposed
        channels = (x.abs() / 50 + 0.01, torch.zeros(6, dtype=torch.int64), -1, -128, 127)
        levels = (x * 9).to(torch.int8)
        spectrum = torch.fft.rfft(x, dim=-1)
        results = {
            "softmax": x.softmax(-1),
            "log_softmax": x.log_softmax(-1),
            "sum": x.sum(-1),
            "mean": x.mean(-1, keepdim=True),
            "prod": x.prod(-1),
            "amax": x.amax(-1),
            "amin": x.amin(-1, keepdim=True),
            "argmax": x.argmax(-1),
            "argmin": x.argmin(-1, keepdim=True),
            "max": x.max(-1),
            "min": x.min(-1, keepdim=True),
            "any": flags.any(-1),
            "any, of a list": flags.any([-1]),
            "var": x.var(-1),
            "var_mean": torch.var_mean(x, -1, correction=0),
            "cumsum": x.cumsum(-1),
            "cumprod": x.cumprod(-1),
            "logcumsumexp": x.logcumsumexp(-1),
            "kthvalue": x.kthvalue(2, -1),
            "mode": index.mode(-1).values,
            "nanmedian": x.nanmedian(-1),
            "unique": index.unique(dim=-1),
            "index_reduce": x.index_reduce(-1, index, three, "amax"),
            "segment_reduce": torch.segment_reduce(
                x, "sum", lengths=index.new_full((2,), 3), axis=-1
            ),
            "cummax": x.cummax(-1),
            "cummin": x.cummin(-1),
            "sort": x.sort(-1),
            "topk": x.topk(2, -1),
            "median": x.median(-1),
            "glu": F.glu(x, -1),
            "cat": torch.cat([x, three], -1),
            "stack": torch.stack([x, x * 2], -1),
            "split": aten.split_copy(x, 4, -1),
            "split with sizes": x.split([1, 5], -1),
            "unbind": aten.unbind_copy(three, -1),
            "select": x.select(-1, -2),
            "narrow": aten.narrow_copy(x, -1, 1, 4),
            "slice": aten.slice(x, -1, 1, None, 2),
            "select_scatter": x.select_scatter(x[0], -1, 3),
            "slice_scatter": x.slice_scatter(three, -1, 2, 5),
            "squeeze": x[:1].squeeze(-1),
            "unsqueeze": x.unsqueeze(-1),
            "permute": (x * 3).permute(-1),
            "transpose": aten.transpose_copy(x * 4, -1, 0),
            "flip": x.flip(-1),
            "roll": x.roll(2, -1),
            "unfold": aten.unfold_copy(x, -1, 3, 2),
            "gather": x.gather(-1, index),
            "index_select": x.index_select(-1, index),
            "scatter": x.scatter(-1, index[:2], three),
            "scatter of a number": x.scatter(-1, index, 7.0),
            "scatter_add": x.scatter_add(-1, index, three),
            "scatter_reduce": x.scatter_reduce(-1, index, three, "amax"),
            "repeat_interleave": three.repeat_interleave(index, -1, output_size=8),
            "quantize_per_channel": quantized.quantize_per_channel(x, *channels, torch.int8),
            "dequantize_per_channel": quantized.dequantize_per_channel(
                levels, *channels, torch.int8
            ),
            "rfft": torch.view_as_real(spectrum),
            "fft": torch.view_as_real(torch.fft.fft(spectrum, dim=-1)),
            "irfft": torch.fft.irfft(spectrum, dim=-1),
        }
        return {
            f"{name} {i}": part
            for name, result in results.items()
            for i, part in enumerate([result] if torch.is_tensor(result) else result)
        }


def takes_an_axis(row):
    namespace, _, name = row.partition(".")
    operator = getattr(getattr(torch.ops, namespace), name, None) if name else None
    schemas = [getattr(operator, each)._schema for each in operator.overloads()] if operator else []
    arguments = {argument.name for schema in schemas for argument in schema.arguments}
    return bool(arguments & {"axis", "dim", "dims", "dim0", "dim1", "dimension"})


# A diagonal needs two axes, the experts' `dim` is a width, and only the exporter writes the others.
# PyTorch's trace gives `unique_consecutive` the wrong rank for a negative axis.
OUT_OF_REACH = {
    "aten.diagonal_copy",
    "aten.diagonal_scatter",
    "aten.permute",
    "aten.sym_size",
    "aten.unique_consecutive",
    "et_vk.select_as_symint",
    "llama.quantized_moe_ffn",
}


def test_every_operator_that_takes_an_axis_with_minus_one_at_rank_one(limits):
    case = LastAxisAtRankOne()
    tables = operator_tables.tables().values()
    rows = {row for table in tables for row in table if takes_an_axis(row)} - OUT_OF_REACH
    with pteron.load(undecomposed(case, case.kept_whole.split())) as model:
        tried = {operator_tables.row_of(op.name) for op in model.methods["forward"].operators}
        assert_matches(model, case)
        assert sorted(rows - tried) == []
