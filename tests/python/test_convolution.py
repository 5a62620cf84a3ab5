import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness import Case, randomized


class Layers(Case):
    """Gives one input to each of its layers."""

    def __init__(self, shape, **layers):
        super().__init__()
        self.shape = shape
        self.layers = randomized(nn.ModuleDict({name: make() for name, make in layers.items()}))

    def extra_repr(self):
        return f"shape={self.shape}"

    def examples(self):
        yield (torch.randn(self.shape),)

    def forward(self, x):
        return {name: layer(x) for name, layer in self.layers.items()}


# The Vulkan partitioner takes a 2-D convolution only at batch 1.
batches = pytest.mark.parametrize("batch", [1, 3])


@batches
def test_dense(check, batch):
    check(
        Layers(
            (batch, 5, 11, 14),
            pointwise=lambda: nn.Conv2d(5, 7, 1),
            pointwise_strided=lambda: nn.Conv2d(5, 8, 1, stride=2, bias=False),
            pointwise_padded=lambda: nn.Conv2d(5, 3, 1, padding=1),
            same=lambda: nn.Conv2d(5, 6, 3, padding=1),
            stem=lambda: nn.Conv2d(5, 16, 7, stride=2, padding=3, bias=False),
            patches=lambda: nn.Conv2d(5, 9, 4, stride=4),
            row=lambda: nn.Conv2d(5, 4, (1, 7), padding=(0, 3)),
            column=lambda: nn.Conv2d(5, 1, (7, 1), padding=(3, 0)),
            uneven=lambda: nn.Conv2d(5, 3, (2, 3), stride=(3, 2), padding=(1, 2), dilation=(3, 2)),
            padding_past_kernel=lambda: nn.Conv2d(5, 2, 2, padding=3),
            even_same=lambda: nn.Conv2d(5, 2, 2, padding="same"),
            whole_image=lambda: nn.Conv2d(5, 3, (11, 14)),
        )
    )


@batches
def test_grouped_and_depthwise(check, batch):
    check(
        Layers(
            (batch, 12, 9, 10),
            two_groups=lambda: nn.Conv2d(12, 10, 3, padding=1, groups=2),
            three_groups=lambda: nn.Conv2d(12, 24, 3, stride=2, dilation=2, groups=3, bias=False),
            grouped_pointwise=lambda: nn.Conv2d(12, 4, 1, groups=4),
            depthwise=lambda: nn.Conv2d(12, 12, 3, padding=1, groups=12),
            depthwise_strided=lambda: nn.Conv2d(12, 12, 5, 2, 2, groups=12, bias=False),
            depthwise_wide=lambda: nn.Conv2d(12, 12, 7, padding=3, groups=12),
            depthwise_dilated=lambda: nn.Conv2d(12, 12, (3, 2), (1, 2), (2, 0), (2, 3), groups=12),
            depthwise_multiplier=lambda: nn.Conv2d(12, 36, 3, padding=1, groups=12),
            depthwise_odd=lambda: nn.Sequential(nn.Conv2d(12, 7, 1), nn.Conv2d(7, 7, 3, groups=7)),
        )
    )


@batches
def test_transposed(check, batch):
    transposed = nn.ConvTranspose2d
    check(
        Layers(
            (batch, 6, 5, 7),
            plain=lambda: transposed(6, 5, 3),
            doubling=lambda: transposed(6, 4, 4, stride=2, padding=1, bias=False),
            output_padding=lambda: transposed(6, 3, 3, stride=2, padding=1, output_padding=1),
            gaps=lambda: transposed(6, 2, 1, stride=3, output_padding=(2, 0)),
            uneven=lambda: transposed(6, 7, (2, 3), (3, 2), (0, 2), (1, 1), dilation=(2, 3)),
            grouped=lambda: transposed(6, 9, 3, stride=2, groups=3),
            depthwise=lambda: transposed(6, 6, 3, stride=2, padding=1, groups=6),
            normed=lambda: nn.Sequential(transposed(6, 6, 2, 2), nn.BatchNorm2d(6), nn.ReLU()),
        )
    )


def test_one_dimensional(check):
    check(
        Layers(
            (2, 6, 19),
            pointwise=lambda: nn.Conv1d(6, 5, 1),
            padded=lambda: nn.Conv1d(6, 8, 3, padding=1, bias=False),
            strided_dilated=lambda: nn.Conv1d(6, 3, 4, stride=3, padding=2, dilation=2),
            grouped=lambda: nn.Conv1d(6, 4, 3, groups=2),
            depthwise=lambda: nn.Conv1d(6, 6, 5, padding=4, groups=6),
            depthwise_multiplier=lambda: nn.Conv1d(6, 12, 3, groups=6),
            transposed=lambda: nn.ConvTranspose1d(6, 5, 3, stride=2, padding=1, output_padding=1),
            transposed_grouped=lambda: nn.ConvTranspose1d(6, 4, 2, groups=2, dilation=3),
            normed=lambda: nn.Sequential(nn.Conv1d(6, 4, 3), nn.BatchNorm1d(4), nn.ReLU()),
        )
    )


def test_sizes_that_span_several_tiles(check):
    check(
        Layers(
            (1, 68, 17, 19),
            pointwise=lambda: nn.Conv2d(68, 132, 1),
            pointwise_odd=lambda: nn.Conv2d(68, 67, 1),
            spatial=lambda: nn.Conv2d(68, 72, 3, padding=1),
            few_pixels=lambda: nn.Conv2d(68, 130, 3, stride=8),
            depthwise=lambda: nn.Conv2d(68, 68, 3, padding=1, groups=68),
        )
    )


class Epilogues(Case):
    """What follows a convolution and can be fused into it, and what only looks as if it could."""

    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(8, 8, 3, padding=1, bias=i % 2) for i in range(9))
        self.depthwise = nn.Conv2d(8, 8, 3, padding=1, groups=8, bias=False)
        self.norm = randomized(nn.BatchNorm2d(8))
        self.scale = nn.Parameter(torch.randn(8, 1, 1))

    def examples(self):
        yield (4 * torch.randn(1, 8, 6, 7),)

    def forward(self, x):
        y = [conv(x) for conv in self.convs]
        return {
            "norm, relu": F.relu(self.norm(y[0])),
            "relu6": F.relu6(y[1]),
            "hardtanh": F.hardtanh(y[2], -0.5, 2.0),
            "residual, relu": F.relu(y[3] + x),
            "relu, residual": x - F.relu(y[4]),
            "scale, residual": torch.add(x, y[5] * self.scale, alpha=0.5),
            "relu, norm": self.norm(F.relu(y[6])),
            "gate": x * F.hardsigmoid(y[7].mean((2, 3), keepdim=True)),
            "also an output": y[8],
            "relu of an output": F.relu(y[8]),
            "depthwise, norm, hardswish": F.hardswish(self.norm(self.depthwise(x))),
        }


class WeightsAsInputs(Case):
    def examples(self):
        for _ in range(2):
            yield torch.randn(1, 4, 7, 6), torch.randn(4, 4, 3, 3), torch.randn(4)

    def forward(self, x, weight, bias):
        return {
            "dense": F.conv2d(x, weight, bias, padding=1),
            "depthwise": F.conv2d(x, weight[:, :1], groups=4),
            "transposed": F.conv_transpose2d(x, weight, bias, stride=2),
            "unbatched": F.conv2d(x[0], weight),
        }


class ChannelsLast(Case):
    """The input, the weights and the outputs are all declared channels last."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 5, 3, padding=1).to(memory_format=torch.channels_last)
        self.offset = nn.Buffer(torch.randn(1, 5, 6, 7).to(memory_format=torch.channels_last))

    def examples(self):
        yield (torch.randn(1, 3, 6, 7).to(memory_format=torch.channels_last),)
        yield (torch.randn(1, 3, 6, 7),)

    def forward(self, x):
        y = self.conv(x)
        return {
            "convolution": y,
            "with a constant": torch.erf(y + self.offset),
            "pooled": F.max_pool2d(y, 2),
            "cat": torch.cat([x, y], 1),
            "flattened": y.flatten(1),
            "and back": (y.contiguous() * 2).contiguous(memory_format=torch.channels_last),
        }


@pytest.mark.parametrize("case", [Epilogues, WeightsAsInputs, ChannelsLast])
def test_in_context(check, case):
    check(case())
