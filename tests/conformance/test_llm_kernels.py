"""The rarer operators of ExecuTorch's LLM extension, against its own kernels in PyTorch."""

import importlib

import pytest
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported, integers
from test_language_operators import exporter_ops

pytestmark = pytest.mark.usefixtures("limits")


class Hadamards(Case):
    WIDTHS = (1, 2, 28, 56, 128, 256, 8192, 14336, 32768)
    dynamic_shapes = ({1: Dim("tokens", min=1, max=5)},)

    def examples(self):
        for tokens in (5, 1):
            yield (torch.randn(2, tokens, max(self.WIDTHS)),)

    def forward(self, x):
        transform = exporter_ops("llama").fast_hadamard_transform
        results = {f"{width}": transform(x[..., :width].contiguous()) for width in self.WIDTHS}
        return results | {"one row": transform(x[0, 0, :128].contiguous())}


def packed(columns: int, depth: int, group: int, bits: int, layout: int) -> torch.Tensor:
    """Random weights in torchao's layout, which only ExecuTorch's kernel has to understand."""
    records = -(-columns // 8) * (depth // group)
    header = torch.tensor([6712, layout, bits, 0, 0, 8, 16, 2, *[0] * 8], dtype=torch.int32)
    levels = integers(records, group * bits, low=0, high=256, dtype=torch.uint8)
    scales = torch.rand(records, 8) / 2**bits
    sums = integers(records, 8, dtype=torch.int32)  # for kernels that quantize their input
    body = torch.cat([levels, scales.view(torch.uint8), sums.view(torch.uint8)], 1)
    return torch.cat([header.view(torch.uint8), body.flatten()])


class Mixture(nn.Module):
    def __init__(self, settings, has_bias, layout):
        super().__init__()
        self.settings = settings
        _, experts, hidden, width, group, bits, *_ = settings
        self.router = nn.Buffer(torch.randn(experts, width) / 4)
        self.bias = nn.Buffer(torch.randn(experts if has_bias else 0))
        self.up, self.down = (
            nn.Buffer(torch.stack([packed(*sizes, group, bits, layout) for _ in range(experts)]))
            for sizes in ((2 * hidden, width), (width, hidden))
        )

    def forward(self, x):
        return exporter_ops("llama").quantized_moe_ffn(
            x[:, : self.router.shape[1]].contiguous(), *self.buffers(), *self.settings
        )


class Mixtures(Case):
    # The experts chosen and in all, two widths, a group's size, bits, the router and its scale.
    SETTINGS = (
        (2, 5, 64, 96, 32, 4, "sigmoid", 2.5),
        (3, 3, 48, 16, 16, 4, "softmax", 1.0),
        (1, 4, 32, 64, 16, 8, "softmax", 1.0),
        (4, 9, 64, 128, 64, 8, "sigmoid", 1.0),
    )
    LAYOUT = 1
    dynamic_shapes = ({0: Dim("tokens", min=1, max=13)},)

    def __init__(self):
        super().__init__()
        self.mixtures = nn.ModuleList(
            Mixture(settings, index == 0, self.LAYOUT)
            for index, settings in enumerate(self.SETTINGS)
        )

    def examples(self):
        for tokens in (13, 1, 2):
            yield (torch.randn(tokens, 128),)

    def forward(self, x):
        return {f"{mixture.settings}": mixture(x) for mixture in self.mixtures}


class KleidiMixture(Mixtures):
    SETTINGS, LAYOUT = Mixtures.SETTINGS[:1], 3


class Tiles(Case):
    def examples(self):
        yield torch.randn(3, 10, 10), torch.randn(2, 4, 12)

    def forward(self, square, strip):
        exporter_ops("llama")
        importlib.import_module("executorch.extension.llm.custom_ops.op_tile_crop_aot")
        crop = torch.ops.preprocess.tile_crop
        return {"square": crop(square, 5), "strip": crop(strip, 4)}


@pytest.mark.parametrize("case", [Hadamards, Mixtures, Tiles])
def test_operators_match_executorchs_kernels(case):
    with pteron.load(exported(case())) as model:
        assert_matches(model, case())


def test_quantized_experts_are_no_wider_than_in_the_file():
    case = Mixtures()
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
        assert model.last_run.weight_bytes <= sum(buffer.nbytes for buffer in case.buffers())


def test_experts_that_are_packed_for_other_kernels_are_refused():
    with pytest.raises(pteron.UnsupportedError, match="universal"):
        pteron.load(exported(KleidiMixture()))
