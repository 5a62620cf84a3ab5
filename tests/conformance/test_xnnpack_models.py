"""Small models of the usual families, lowered to XNNPACK, beside their other exports."""

import pytest
import torch
from test_quantized_layers import quantized_graph
from torchvision import models

import pteron
from harness import exported, randomized
from stock_export import StockCase, results, stock_export
from tolerances import assert_outputs


class Model(StockCase):
    shape = (1, 3, 64, 64)

    def __init__(self):
        super().__init__()
        self.model = randomized(self.build())

    def examples(self):
        for _ in range(4):
            yield (torch.randn(self.shape),)

    def forward(self, x):
        return {"result": self.model(x)}


class ResNet(Model):
    def build(self):
        return models.ResNet(models.resnet.Bottleneck, [2, 1, 1, 1], 100, width_per_group=8)


class MobileNet(Model):
    def build(self):
        stages = [[1, 16, 1, 1], [6, 24, 2, 2], [6, 32, 2, 2]]
        return models.MobileNetV2(100, width_mult=0.5, inverted_residual_setting=stages)


class TransformerBlock(Model):
    shape = (1, 17, 64)

    def build(self):
        return models.vision_transformer.EncoderBlock(4, 64, 128, 0, 0)


class Int8MobileNet(MobileNet):
    def prepared(self):
        return quantized_graph(self, is_per_channel=True)


def dispatches(path, case):
    with pteron.load(path) as model:
        model.run(*case.inputs()[0])
        return model.last_run.dispatches


@pytest.mark.parametrize("case", [ResNet, MobileNet, TransformerBlock])
def test_a_model_agrees_with_pytorch(case):
    for outputs, expected in results(case()):
        assert_outputs(outputs, expected)


@pytest.mark.parametrize("case", [ResNet, MobileNet, TransformerBlock, Int8MobileNet])
def test_the_delegate_costs_no_dispatches(case):
    """Neither its transposes nor its rounding do."""
    as_floats = MobileNet() if case is Int8MobileNet else case()
    rounding_the_input = case is Int8MobileNet
    allowed = dispatches(exported(as_floats, "vulkan"), as_floats) + rounding_the_input
    assert dispatches(stock_export(case()), case()) <= allowed
