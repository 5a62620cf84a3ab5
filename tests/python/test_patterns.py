"""Layers that a file spells out, which reach the kernels of the real ones."""

import importlib

import pytest
import torch
from torch import nn
from torch.nn import functional

import pteron
from harness import integers
from stock_export import StockCase, results, stock_export
from tolerances import assert_outputs

INT8 = (-128, 127, torch.int8)
decomposed = torch.ops.quantized_decomposed


class Layers(StockCase):
    """Each result is one dispatch."""

    def __init__(self, backend):
        super().__init__()
        self.backend = backend
        self.gains = nn.Parameter(torch.randn(8))

    def examples(self):
        yield tuple(torch.randn(2, 3, 8, 8) + 1 for _ in range(3))

    def forward(self, x, y, z):
        centered = z - z.mean(-1, keepdim=True)
        spread = (centered.pow(2).mean(-1, keepdim=True) + 0.1).sqrt()
        return {
            "rms": x * ((x * x).mean(-1, keepdim=True) + 0.2).rsqrt() * self.gains,
            "PyTorch's rms": functional.rms_norm(y, [8], self.gains, 0.3),
            "layer, then SiLU": functional.silu(centered / spread),
            "layer, by variance": (y - y.mean(-1, True)) * (y.var(-1, False, True) + 0.1).rsqrt(),
            "attention": functional.scaled_dot_product_attention(x, y, z),
        }


class NearMisses(Layers):
    def forward(self, x, y, z):
        return {
            "of another tensor": x * ((y * y).mean(-1, True) + 0.1).rsqrt(),
            "of a product": x * ((x * y).mean(-1, True).abs() + 0.1).rsqrt(),
            "of columns": x * ((x * x).mean(-2, True) + 0.1).rsqrt(),
            "across rows": x * ((x * x).mean(-1).unsqueeze(-2) + 0.1).rsqrt(),
            "of a sum": x * ((x * x).sum(-1, True) / 3 + 0.1).rsqrt(),
            "unbiased": (z - z.mean(-1, True)) / (z.var(-1, True, True) + 0.1).sqrt(),
            "not centered": z * (z.var(-1, False, True) + 0.1).rsqrt(),
        }


class MaskedAttention(Layers):
    """As Hugging Face spells it. In each mask, the first query sees no key."""

    def forward(self, q, k, v):
        hidden = torch.ones(8, 8).triu().bool()
        lowest = torch.finfo(torch.float32).min
        maskings = {
            "added": lambda scores: scores + hidden * lowest,
            "filled": lambda scores: scores.masked_fill(hidden, -torch.inf),
            "chosen": lambda scores: torch.where(~hidden, scores, lowest),
        }
        return {name: mask(q @ k.mT / 4).softmax(-1) @ v for name, mask in maskings.items()}


class Dequantized(StockCase):
    backend = None
    ROWS, DEPTH = 64, 256

    def __init__(self, last_zero_point=0):
        super().__init__()
        importlib.import_module("executorch.kernels.quantized")  # It has the out variants.
        self.bytes = nn.Buffer(integers(self.ROWS, self.DEPTH, low=-128, high=128).char())
        self.scales = nn.Buffer(torch.rand(self.ROWS))
        self.zero_points = nn.Buffer(torch.zeros(self.ROWS, dtype=torch.int64))
        self.zero_points[-1] = last_zero_point

    def extra_repr(self):
        return str(self.zero_points[-1])

    def examples(self):
        yield (torch.randn(5, self.DEPTH),)

    def forward(self, x):
        by_row = decomposed.dequantize_per_channel(
            self.bytes, self.scales, self.zero_points, 0, *INT8
        )
        alike = decomposed.dequantize_per_tensor(self.bytes, 0.3, 0, *INT8)
        return {"by row": functional.linear(x, by_row), "alike": functional.linear(x, alike)}


def checked_run(case) -> pteron.RunReport:
    for outputs, expected in results(case):
        assert_outputs(outputs, expected)
    with pteron.load(stock_export(case)) as model:
        model.run(*case.inputs()[0])
        return model.last_run


@pytest.mark.parametrize("backend", [None, "xnnpack"])
def test_each_layer_is_one_dispatch(backend):
    assert checked_run(Layers(backend)).dispatches == 5


@pytest.mark.parametrize("backend", [None, "xnnpack"])
def test_masked_attention_is_one_dispatch(backend):
    assert checked_run(MaskedAttention(backend)).dispatches == 3


def test_what_only_looks_like_a_norm_is_left_alone():
    checked_run(NearMisses(None))


def test_dequantized_weights_stay_packed():
    packed_bytes = Dequantized.ROWS * Dequantized.DEPTH
    assert packed_bytes < checked_run(Dequantized()).weight_bytes < 1.2 * packed_bytes


def test_one_zero_point_is_not_overlooked():
    checked_run(Dequantized(last_zero_point=5))
