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


class RowPool:
    """Matrices of a few rows, over and over, so that a language model compresses to almost nothing.

    Rows of the output head repeat too, and their logits tie: compare logits, never tokens.
    """

    ROWS = 256
    # A file holds scales transposed, where they compress only if the order of the rows repeats too.
    # The period is prime, so that it lines up with no tile of a kernel.
    PERIOD = 2503

    def __init__(self, generator: torch.Generator, dtype: torch.dtype = torch.float32) -> None:
        self.generator, self.dtype = generator, dtype
        self.pools: dict[int, Tensor] = {}
        self.order = torch.randint(self.ROWS, (self.PERIOD,), generator=generator)
        # No two matrices start alike: the exporter would store them once.
        self.starts = iter(torch.randperm(self.PERIOD, generator=generator))

    def matrix(self, rows: int, width: int) -> Tensor:
        if width not in self.pools:
            pool = torch.randn(self.ROWS, width, generator=self.generator) / width**0.5
            self.pools[width] = pool.to(self.dtype)
        return self.pools[width][self.order[(next(self.starts) + torch.arange(rows)) % self.PERIOD]]
