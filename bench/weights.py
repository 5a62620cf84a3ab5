"""Seeded weights that make a good test and a small archive.

The default initialization makes a poor test: ViT's head is zero, ConvNeXt's blocks are scaled by
1e-6, norms are the identity, and in several models the input fades on its way to the output. Here
every parameter counts.

Speed does not depend on the values, so they are chosen to compress: each row of weights is a window
of one small pool of random numbers, times a power of two.
"""

import math

import torch
from torch import Tensor, nn

POOL_SIZE = 12_000  # the longest row has 4,608 weights
# Few values, because folding a norm into a convolution makes a new pool for each.
NORM_GAINS = (0.75, 1.0, 1.25, -1.0)


def draw_parameters(module: nn.Module, pool_size: int = POOL_SIZE) -> None:
    generator = torch.Generator().manual_seed(0)
    pool = torch.randn(pool_size, generator=generator)
    pool -= pool.mean()
    gains = torch.tensor(NORM_GAINS)

    def windows(like: Tensor, length: int) -> Tensor:
        starts = torch.randint(pool_size - length, (like.numel() // length,), generator=generator)
        return pool.unfold(0, length, 1)[starts].reshape(like.shape)

    def draw(owner: nn.Module, name: str, like: Tensor) -> Tensor:
        if name.endswith("weight") and like.ndim == 1:
            return gains[torch.randint(len(gains), like.shape, generator=generator)]
        if name.endswith("weight"):
            fan_in = like[0].numel()
            variance = (2 if isinstance(owner, nn.Conv2d) else 1) / fan_in
            return windows(like, fan_in) * math.ldexp(1, round(math.log2(variance) / 2))
        noise = windows(like, max(like.shape))
        if name == "logit_scale":
            return like + noise / 4
        if isinstance(owner, nn.BatchNorm2d):
            # Centred activations make a deep ReLU network chaotic: it would amplify rounding.
            return 0.75 + noise / 4
        return noise / (8 if name.endswith("bias") else 4)

    for owner in module.modules():
        for name, parameter in owner.named_parameters(recurse=False):
            parameter.detach().copy_(draw(owner, name, parameter.detach()))
