"""Quantized operators that a model calls by name, as kernels and in Vulkan blobs."""

import functools

import pytest
import torch
from torch.export import Dim

from harness import integers
from stock_export import StockCase, results
from tolerances import assert_outputs

INT8 = (-128, 127, torch.int8)
decomposed = torch.ops.quantized_decomposed
et_vk = torch.ops.et_vk
torchao = torch.ops.torchao


def signed_bytes(*shape):
    return integers(*shape, low=-127, high=128, dtype=torch.int8)


def unsigned_bytes(*shape):
    return integers(*shape, low=0, high=256, dtype=torch.uint8)


def scales(*shape):
    return 0.01 + torch.rand(shape) / 50


class WithConstants(StockCase):
    def keep(self, **constants):
        for name, constant in constants.items():
            self.register_buffer(name, constant)


@functools.cache
def register_kernels():
    """Loads the out variants, and defines the operators that PyTorch cannot run without them."""
    import executorch.exir.passes._quant_patterns_and_replacements
    import executorch.kernels.quantized  # noqa: F401

    def add(a, a_scale, a_zero, _a0, _a1, b, b_scale, b_zero, _b0, _b1, *grid):
        total = (a.float() - a_zero) * a_scale + (b.float() - b_zero) * b_scale
        return decomposed.quantize_per_tensor(total, *grid, a.dtype)

    def mixed_mm(x, weights, scales, zero_points):
        return x @ (weights * scales[:, None])

    def mixed_linear(x, weights, scales, zero_points, dtype=None):
        scales = scales.view(len(weights), -1)
        depth = weights.shape[1]
        return (
            x @ (weights * scales.repeat_interleave(-(-depth // scales.shape[1]), 1)[:, :depth]).T
        )

    for kernel in (add, mixed_mm, mixed_linear):
        name = f"quantized_decomposed::{kernel.__name__}"
        torch.library.impl(name, "CompositeExplicitAutograd", kernel)


class Kernels(WithConstants):
    backend = None
    operators = """add choose_qparams choose_qparams_per_token_asymmetric dequantize_per_channel
        dequantize_per_tensor dequantize_per_token embedding_2bit embedding_4bit embedding_byte
        mixed_linear mixed_mm quantize_per_channel quantize_per_tensor quantize_per_token"""
    dynamic_shapes = ({0: Dim("batch", max=4)}, {1: Dim("length", max=7)})

    def __init__(self):
        super().__init__()
        self.keep(by_channel=scales(3), zero_points=integers(3))
        self.keep(table=signed_bytes(9, 12), crumbs=unsigned_bytes(9, 3))
        self.keep(by_row=scales(9), by_group=scales(9, 3), offsets=integers(9, 3).float())

    def prepared(self):
        register_kernels()
        return self.eval()

    def examples(self):
        yield torch.randn(2, 3, 12), integers(2, 5, low=0, high=9)
        yield 5 * torch.rand(4, 3, 12), integers(2, 1, low=0, high=9)

    def forward(self, x, ids):
        narrow = (0.02, 100, 10, 250)
        small = decomposed.quantize_per_tensor(x, *narrow, torch.uint8)
        chosen = decomposed.choose_qparams.tensor(x, -128, 127, 1e-6, torch.int8)
        whole = decomposed.quantize_per_tensor.tensor(x, *chosen, *INT8)
        by_token = decomposed.choose_qparams_per_token_asymmetric(x, torch.int8)
        tokens = decomposed.quantize_per_token(x, *by_token, *INT8)
        by_channel = (self.by_channel, self.zero_points, 1, *INT8)
        channels = decomposed.quantize_per_channel(x, *by_channel)
        rows = x[:, 0]
        return {
            "per tensor": small,
            "per tensor, back": decomposed.dequantize_per_tensor(small, *narrow, torch.uint8),
            "chosen": whole,
            "chosen, back": decomposed.dequantize_per_tensor.tensor(whole, *chosen, *INT8),
            "per token": tokens,
            "per token, back": decomposed.dequantize_per_token(
                tokens, *by_token, *INT8, torch.float32
            ),
            "per channel": channels,
            "per channel, back": decomposed.dequantize_per_channel(channels, *by_channel),
            "add": decomposed.add(small, *narrow, small.flip(2), *narrow, 0.037, 90, 0, 200),
            "bytes": decomposed.embedding_byte(self.table, self.by_row, None, -128, 127, ids),
            "bytes in groups": decomposed.embedding_byte(
                self.table, self.by_group, self.offsets, -128, 127, ids
            ),
            "2 bits": decomposed.embedding_2bit(self.crumbs, self.by_group, None, -2, 1, ids),
            "4 bits": decomposed.embedding_4bit(self.crumbs, self.by_group, None, -8, 7, ids),
            "mm": decomposed.mixed_mm(rows[:, :9], self.table, self.by_row, None),
            "linear": decomposed.mixed_linear(rows, self.table, self.by_row, None),
            "linear in groups": decomposed.mixed_linear(rows, self.table, self.by_group, None),
            "a short last group": decomposed.mixed_linear(
                rows[:, :11], self.table[:, :11], self.by_group, None
            ),
        }


class Int8AtTheBoundary(StockCase):
    """An XNNPACK blob that takes and returns integers."""

    operators = "xnnpack add"

    def prepared(self):
        register_kernels()
        return self.eval()

    def examples(self):
        yield signed_bytes(4, 9), signed_bytes(4, 9)

    def forward(self, a, b):
        a = decomposed.dequantize_per_tensor(a, 0.0213, 5, *INT8)
        b = decomposed.dequantize_per_tensor(b, 0.0171, -9, *INT8)
        return {"sum": decomposed.quantize_per_tensor(a + b, 0.0293, 11, *INT8)}


class VulkanCase(WithConstants):
    backend = "vulkan"

    def prepared(self):
        import executorch.backends.vulkan.custom_ops_lib  # noqa: F401

        return self.eval()

    def partitioner(self, usual):
        """The usual one takes some of these operators only when it has made them itself."""
        from executorch.exir.backend.canonical_partitioners import all_node_partitioner

        return all_node_partitioner.AllNodePartitioner("VulkanBackend", [])


class VulkanOperators(VulkanCase):
    operators = """_weight_int8pack_mm linear_q4gsw_backward linear_q8ta_q8csw linear_qcs4w
        q4gsw_requant q8ta_pixel_shuffle q8ta_relu"""

    def __init__(self):
        super().__init__()
        self.keep(weights=signed_bytes(8, 16), by_row=scales(8), bias=torch.randn(8))
        self.keep(sums=self.weights.sum(1).int(), zero_points=torch.zeros(8, dtype=torch.int64))
        self.keep(plain=signed_bytes(8, 16), nibbles=integers(8, 16, low=-8, high=8).char())
        self.keep(packed=unsigned_bytes(8, 8), by_group=scales(2, 8))
        self.by_group[1, 3] = 0

    def examples(self):
        on_grid = signed_bytes(3, 16) / 32
        yield on_grid, torch.randn(3, 8), torch.randn(8, 16) / 8, torch.randn(1, 8, 3, 4)

    def linear(self, x, weights):
        real = decomposed.dequantize_per_channel(weights, self.by_row, self.zero_points, 0, *INT8)
        return torch.nn.functional.linear(x, real)

    def forward(self, x, gradient, latent, image):
        image = decomposed.quantize_per_tensor(image, 0.02, 3, *INT8)
        rectified = et_vk.q8ta_relu(image, 0.02, 3, 0.013, -100)
        shuffled = et_vk.q8ta_pixel_shuffle(image, 0.02, 3, 37.1, -4, 2)
        return {
            "8 bits": self.linear(x, self.plain),
            "4 bits": self.linear(x, self.nibbles),
            "static": et_vk.linear_q8ta_q8csw(
                x, 1 / 32, 0, self.weights, self.sums, self.by_row, self.bias
            ),
            "backward": et_vk.linear_q4gsw_backward(gradient, self.packed, self.by_group, 8),
            "packed": et_vk.q4gsw_requant(latent, self.by_group, 8),
            "relu": decomposed.dequantize_per_tensor(rectified, 1.0, 0, *INT8),
            "shuffled": decomposed.dequantize_per_tensor(shuffled, 1.0, 0, *INT8),
        }


class Affine(VulkanCase):
    operators = "choose_qparams_affine dequantize_affine quantize_affine"

    def examples(self):
        yield torch.randn(2, 6, 8) + 0.3, signed_bytes(2, 6, 8)

    def forward(self, x, codes):
        variants = {}
        for mapping, block, bounds in (
            ("ASYMMETRIC", [1, 1, 8], (-128, 127)),
            ("SYMMETRIC", [1, 3, 4], (-7, 7)),
            ("SYMMETRIC_NO_CLIPPING_ERR", [2, 6, 8], (-8, 7)),
        ):
            grid = torchao.choose_qparams_affine(x, mapping, block, torch.int8, *bounds)
            grid = (block, *grid, torch.int8, *bounds)
            variants[f"{mapping}, quantized"] = torchao.quantize_affine(x, *grid)
            variants[f"{mapping}, dequantized"] = torchao.dequantize_affine(codes, *grid)
        return variants


@pytest.mark.parametrize("case", [Kernels, Int8AtTheBoundary, VulkanOperators, Affine])
def test_operators_agree_with_pytorch(case, limits):
    for outputs, expected in results(case()):
        assert_outputs(outputs, expected)
