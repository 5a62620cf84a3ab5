"""Torchvision's architectures, with seeded weights that make a good test and a small archive.

The default initialization makes a poor test: ViT's head is zero, ConvNeXt's blocks are scaled by
1e-6, norms are the identity, and in several models the input fades on its way to the output. Here
every parameter counts, and batch norms hold the statistics of real activations.

Speed does not depend on the values, so they are chosen to compress: each row of weights is a window
of one small pool of random numbers, times a power of two.
"""

import copy
import math
from functools import cache

import torch
import torchvision  # type: ignore[import-untyped]
from torch import Tensor, nn

from bench import zoo

POOL_SIZE = 12_000  # the longest row has 4,608 weights
# Few values, because folding a norm into a convolution makes a new pool for each.
NORM_GAINS = (0.75, 1.0, 1.25, -1.0)
CALIBRATION_SEED = 1000


def build(model: str) -> nn.Module:
    """The same module on every call, for the caller to keep."""
    return copy.deepcopy(_build_once(model))


def pictures(shape: tuple[int, int, int, int], seed: int) -> Tensor:
    """A batch of textures that differ in colour and grain.

    White noise would not do: after global pooling, every sample of it looks the same.
    """
    batch, channels, height, width = shape
    generator = torch.Generator().manual_seed(seed)
    result = torch.zeros(shape)
    for cells in (1, 4, 16, 64, max(height, width)):
        layer = torch.randn(batch, channels, cells, cells, generator=generator)
        strength = torch.rand(batch, channels, 1, 1, generator=generator)
        result += strength * nn.functional.interpolate(layer, (height, width), mode="bilinear")
    return (result * 16).round() / 16  # few levels, as in a real picture, so that it compresses


@cache
def _build_once(model: str) -> nn.Module:
    options = {"aux_logits": False, "init_weights": False} if model == "inception_v3" else {}
    module: nn.Module = torchvision.models.get_model(model, **options).eval()
    side = zoo.native_side(model)
    with torch.no_grad():
        _draw_parameters(module)
        _calibrate_batch_norms(module, pictures((6, 3, side, side), CALIBRATION_SEED))
        _check_is_a_fair_test(model, module, pictures((2, 3, side, side), CALIBRATION_SEED + 1))
    return module


def _draw_parameters(module: nn.Module) -> None:
    generator = torch.Generator().manual_seed(0)
    pool = torch.randn(POOL_SIZE, generator=generator)
    pool -= pool.mean()
    gains = torch.tensor(NORM_GAINS)

    def windows(like: Tensor, length: int) -> Tensor:
        starts = torch.randint(POOL_SIZE - length, (like.numel() // length,), generator=generator)
        return pool.unfold(0, length, 1)[starts].reshape(like.shape)

    def draw(owner: nn.Module, name: str, like: Tensor) -> Tensor:
        is_norm = isinstance(owner, nn.BatchNorm2d | nn.LayerNorm)
        if name.endswith("weight") and is_norm:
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
            parameter.copy_(draw(owner, name, parameter))


def _calibrate_batch_norms(module: nn.Module, samples: Tensor) -> None:
    """Sets each norm's statistics just before it runs, so that later ones see its effect."""

    def calibrate(norm: nn.BatchNorm2d, inputs: tuple[Tensor, ...]) -> None:
        variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        # Dividing by a power of two leaves the rows of a folded convolution alike.
        deviation = (variance.log2() / 2).round().clamp(min=-2).exp2()
        norm.running_var = deviation.square() - norm.eps
        norm.running_mean = (mean / deviation * 8).round() * deviation / 8

    norms = [norm for norm in module.modules() if isinstance(norm, nn.BatchNorm2d)]
    if not norms:
        return
    hooks = [norm.register_forward_pre_hook(calibrate) for norm in norms]
    module(samples)
    for hook in hooks:
        hook.remove()


def _check_is_a_fair_test(model: str, module: nn.Module, pair: Tensor) -> None:
    """A runtime must not pass by ignoring its input, nor fail by rounding in another order."""
    logits = module(pair).double().numpy()
    contrast = zoo.relative_error([logits[0]], [logits[1]])
    if not contrast >= 100 * zoo.TOLERANCE:
        raise RuntimeError(f"{model}: two pictures give outputs only {contrast:.2g} apart")

    exact = copy.deepcopy(module).double()(pair[:1].double()).numpy()
    rounding = zoo.relative_error([logits[:1]], [exact])
    if not rounding <= zoo.TOLERANCE / 20:
        raise RuntimeError(f"{model}: rounding alone moves the output by {rounding:.2g}")
