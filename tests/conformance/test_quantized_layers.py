"""Layers quantized by torchao's flows, and lowered to XNNPACK or Vulkan."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import pteron
from stock_export import StockCase, results, stock_export
from tolerances import assert_outputs


def quantized_graph(case, **options):
    """The case, quantized by the graph flow and calibrated on its own inputs."""
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    quantizer = xnnpack.XNNPACKQuantizer()
    quantizer.set_global(xnnpack.get_symmetric_quantization_config(**options))
    graph = torch.export.export(case.eval(), case.inputs()[0], dynamic_shapes=case.dynamic_shapes)
    observed = prepare_pt2e(graph.module(), quantizer)
    for inputs in case.inputs():
        observed(*inputs)
    return convert_pt2e(observed)


def with_integer_biases(quantized):
    """Moves each bias to a multiple of its layer's two scales, as XNNPACK stores it."""
    for node in quantized.graph.nodes:
        bias = node.args[2] if len(node.args) > 2 else None
        if getattr(bias, "op", None) == "get_attr" and bias.target.endswith("bias"):
            x_scale, scales = (dequantized.args[1] for dequantized in node.args[:2])
            if isinstance(scales, torch.fx.Node):
                scales = getattr(quantized, scales.target)
            step = x_scale * scales
            quantized.get_parameter(bias.target).div_(step).round_().mul_(step)
    return quantized


def with_float_activations(quantized):
    """A dynamically quantized graph as Pteron runs it: only its weights are rounded."""
    graph = copy.deepcopy(quantized)
    dynamic = torch.ops.quantized_decomposed.dequantize_per_tensor.tensor
    for node in graph.graph.find_nodes(op="call_function", target=dynamic):
        node.replace_all_uses_with(node.args[0].args[0])
    graph.recompile()
    return graph


class Static(StockCase):
    operators = """add constant_pad convert convolution deconvolution
        depthwise_convolution fully_connected max_pooling multiply"""
    is_per_channel = True

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict(
            {
                "plain": nn.Sequential(nn.Conv2d(8, 6, 3, padding=1), nn.ReLU()),
                "pointwise": nn.Conv2d(8, 4, 1, bias=False),
                "grouped": nn.Conv2d(8, 8, (2, 3), 2, groups=2),
                "depthwise": nn.Conv2d(8, 8, 3, 1, 1, groups=8),
                "transposed": nn.ConvTranspose2d(8, 3, 2, 2),
            }
        )
        self.linear = nn.Linear(10, 7)

    def prepared(self):
        return with_integer_biases(quantized_graph(self, is_per_channel=self.is_per_channel))

    def examples(self):
        for _ in range(2):
            yield torch.randn(1, 8, 7, 9) + 0.5, torch.rand(1, 8, 7, 9), torch.randn(12, 10)

    def forward(self, x, y, rows):
        return {
            **{name: layer(x) for name, layer in self.layers.items()},
            "linear": self.linear(rows),
            "moved": F.pad(F.max_pool2d(x + y, 2), (1, 1)) + 1,
            "product": x * y,
        }


class StaticPerTensor(Static):
    operators = "convolution fully_connected"
    is_per_channel = False

    def forward(self, x, y, rows):
        return {"convolution": self.layers["plain"](x), "linear": self.linear(rows)}


class StaticVulkan(Static):
    backend = "vulkan"
    operators = """q8ta_add q8ta_conv2d q8ta_conv2d_dw q8ta_conv2d_pw q8ta_conv2d_transposed
        q8ta_linear q8ta_linear_gemv"""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(12, 8)
        self.single = nn.Sequential(nn.Linear(12, 6), nn.ReLU())

    def examples(self):
        for x, y, _ in super().examples():
            yield x, y, torch.randn(9, 12), torch.randn(1, 12)

    def forward(self, x, y, rows, row):
        return {
            **{name: layer(x) for name, layer in self.layers.items()},
            "linear": self.linear(rows),
            "one row": self.single(row),
            "sum": x + y,
        }


class StaticVulkanOf11(StaticVulkan):
    """Release 1.1 had other names, and no activation as the last argument of a convolution."""

    operators = "add_q8ta_q8ta_q8to conv2d_q8ta_q8csw_q8to conv2d_q8ta_q8csw_q8to_dw"

    def forward(self, x, y, rows, row):
        return {"sum": x + y, **{name: self.layers[name](x) for name in ("grouped", "depthwise")}}

    def edit_blob(self, graph, constants):
        for call in graph.chain:
            call.name = call.name.replace("q8ta_add", "add_q8ta_q8ta_q8to")
            if "q8ta_conv2d" in call.name:
                call.name = call.name.replace("q8ta_conv2d", "conv2d_q8ta_q8csw_q8to")
                del call.args[-2]


@pytest.mark.parametrize("case", [Static, StaticPerTensor, StaticVulkan, StaticVulkanOf11])
def test_static_int8_rounds_as_pytorch_does(case, limits):
    """A sum that lands on a tie can round either way."""
    for outputs, expected in results(case()):
        for got, (name, want) in zip(outputs, expected.items(), strict=True):
            assert got.shape == want.shape, name
            steps = np.abs(got - want.numpy()) / float(want.unique().diff().min())
            assert steps.max() < 1.001, name
            assert np.mean(steps > 0.001) < 0.01, name


class StaticVulkanOf10(Static):
    """The convolution of release 1.0 takes floats, quantizes them, and returns floats."""

    backend = "vulkan"
    operators = "conv2d_q8ta_q8csw"

    def forward(self, x, y, rows):
        return {"convolution": self.layers["grouped"](x)}

    def reference(self, prepared):
        graph = copy.deepcopy(prepared)
        (rounded,) = graph.graph.output_node().all_input_nodes
        rounded.replace_all_uses_with(rounded.args[0].args[0])
        graph.recompile()
        return graph

    def edit_blob(self, graph, constants):
        quantize, call, dequantize = (c for c in graph.chain if "prepack" not in c.name)
        call.name = "et_vk.conv2d_q8ta_q8csw.default"
        call.args = [quantize.args[0], *call.args[1:6], *call.args[8:-2], dequantize.args[-1]]
        graph.chain = [c for c in graph.chain if c not in (quantize, dequantize)]


def test_a_static_layer_can_return_floats():
    for outputs, expected in results(StaticVulkanOf10()):
        assert_outputs(outputs, expected)


class Dynamic8Bit(StockCase):
    operators = "convert convolution fully_connected"

    def __init__(self):
        super().__init__()
        self.wide = nn.Linear(256, 128)
        self.odd = nn.Linear(13, 5, bias=False)
        self.convolution = nn.Conv2d(3, 4, 3)

    def prepared(self):
        return quantized_graph(self, is_per_channel=True, is_dynamic=True)

    def reference(self, prepared):
        return with_float_activations(prepared)

    def examples(self):
        yield torch.randn(2, 3, 256), torch.randn(1, 13), torch.randn(1, 3, 5, 6)

    def forward(self, x, y, image):
        return {"wide": self.wide(x), "odd": self.odd(y), "convolution": self.convolution(image)}


class ScalesInTheBlob(Dynamic8Bit):
    """Early releases listed the scales in the blob's tables."""

    operators = "fully_connected"
    scales = (0.5, 0.25, 2.0, 1.0, 0.125)

    def forward(self, x, y, image):
        return {"odd": self.odd(y)}

    def reference(self, prepared):
        graph = with_float_activations(prepared)
        graph._scale_0.copy_(torch.tensor(self.scales))
        return graph

    def edit_blob(self, graph, constants):
        for value in graph.xvalues:
            parameters = getattr(value.xvalue_union, "quant_params", None)
            if hasattr(parameters, "scale_buffer_idx"):
                parameters.scale, parameters.scale_buffer_idx = list(self.scales), 0


class Dynamic4Bit(Dynamic8Bit):
    operators = "convert fully_connected"

    def prepared(self):
        return quantized_graph(
            self, is_per_channel=True, is_dynamic=True, weight_qmin=-8, weight_qmax=7
        )

    def forward(self, x, y, image):
        return {"wide": self.wide(x), "odd": self.odd(y)}


class Grouped4Bit(StockCase):
    """8da4w, as language models are published."""

    operators = "convert fully_connected"
    dynamic_shapes = ({1: torch.export.Dim("length", max=40)},)

    def __init__(self):
        super().__init__()
        self.up = nn.Linear(128, 256)
        self.down = nn.Linear(256, 12, bias=False)
        with torch.no_grad():  # Scales that bfloat16 holds exactly, as XNNPACK stores them in it.
            for layer in (self.up, self.down):
                groups = layer.weight.view(-1, 32)
                groups.copy_(torch.randint(-7, 8, groups.shape))[:, 0] = -7.5
                groups *= torch.randint(1, 16, (len(groups), 1)) / 256

    def quantized(self, config):
        from torchao.quantization import quantize_

        module = copy.deepcopy(self).eval()
        quantize_(module, config)
        return module

    def prepared(self):
        from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup
        from torchao.utils import unwrap_tensor_subclass

        config = Int8DynamicActivationIntxWeightConfig(torch.int4, PerGroup(32))
        return unwrap_tensor_subclass(self.quantized(config))

    def reference(self, prepared):
        from torchao.quantization import IntxWeightOnlyConfig, PerGroup

        return self.quantized(IntxWeightOnlyConfig(torch.int4, PerGroup(32)))

    def examples(self):
        for length in (5, 1, 40):
            yield (torch.randn(1, length, 128),)

    def forward(self, x):
        return {"chain": self.down(F.silu(self.up(x)))}


class Grouped4BitVulkan(Grouped4Bit):
    backend = "vulkan"
    operators = "choose_qparams_affine linear_dq8ca_q4gsw"


@pytest.mark.parametrize(
    "case", [Dynamic8Bit, ScalesInTheBlob, Dynamic4Bit, Grouped4Bit, Grouped4BitVulkan]
)
def test_dynamic_quantization_rounds_only_the_weights(case, limits):
    for outputs, expected in results(case()):
        assert_outputs(outputs, expected)


@pytest.mark.parametrize(
    ("case", "packed_bytes"),
    [(Dynamic8Bit, 256 * 128), (Dynamic4Bit, 256 * 128 // 2), (Grouped4Bit, 256 * 140 // 2)],
)
def test_weights_stay_packed(case, packed_bytes):
    with pteron.load(stock_export(case())) as model:
        model.run(*case().inputs()[0])
        assert packed_bytes < model.last_run.weight_bytes < 1.4 * packed_bytes
