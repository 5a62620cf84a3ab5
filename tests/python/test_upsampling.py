"""Nearest-neighbour upsampling, and the convolution that follows it in a decoder."""

import torch
from torch import nn
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported


class Decoder(Case):
    dynamic_shapes = (
        {2: torch.export.Dim("height", min=2, max=9), 3: torch.export.Dim.DYNAMIC(max=9)},
    )

    def __init__(self):
        super().__init__()
        self.plain = nn.Conv2d(6, 5, 3, padding=1)
        self.strided = nn.Conv2d(6, 5, 3, padding=1, stride=2)
        self.unpadded = nn.Conv2d(6, 5, 3)

    def examples(self):
        for size in ((7, 5), (2, 9)):
            yield (torch.randn(2, 6, *size),)

    def forward(self, x):
        doubled = functional.interpolate(x, scale_factor=2)
        return {
            "doubled": doubled,
            "convolved": self.plain(doubled),
            "strided": self.strided(doubled),
            "unpadded": self.unpadded(doubled),
            "four times": self.plain(functional.interpolate(x, scale_factor=4)),
            "uneven": self.plain(functional.interpolate(x, scale_factor=(2, 3))),
        }


def test_upsampled_images_convolve_as_in_pytorch(limits):
    with pteron.load(exported(Decoder())) as model:
        assert_matches(model, Decoder())


class Doubling(Case):
    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(16, 16, 3, padding=1)

    def examples(self):
        yield (torch.randn(1, 16, 24, 24),)

    def forward(self, x):
        return {"y": self.layer(functional.interpolate(x, scale_factor=2))}


def test_a_doubled_image_takes_half_the_products():
    case = Doubling()
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
    dispatches = pteron.profile(exported(case), case.inputs()[0]).dispatches
    assert sum(dispatch.flops for dispatch in dispatches) < 0.5 * 2 * 48 * 48 * 16 * 16 * 9
