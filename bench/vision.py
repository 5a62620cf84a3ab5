"""Torchvision's architectures, seeded, with batch norms that hold real activations' statistics."""

import copy
from functools import cache

import numpy as np
import torch
import torchvision
from torch import Tensor, nn

from bench import weights, zoo

CALIBRATION_SEED = 1000
DISTINCT_PICTURES = 4


def build(model: str) -> nn.Module:
    """The same module on every call, for the caller to keep."""
    return copy.deepcopy(_build_once(model))


def norm_statistics(module: nn.Module) -> zoo.Array:
    """The means and variances of all its batch norms, end to end."""
    return np.asarray(torch.cat([torch.empty(0), *_statistics(module)]).numpy())


def rebuild(model: str, statistics: zoo.Array) -> nn.Module:
    """The module that `build` gave on the machine that took these `norm_statistics`.

    Calibration rounds, so another processor or release of PyTorch can end with another model.
    """
    module = _uncalibrated(model)
    stored, start = torch.from_numpy(statistics), 0
    for buffer in _statistics(module):
        buffer.copy_(stored[start : start + len(buffer)])
        start += len(buffer)
    return module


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


def compressible_pictures(shape: tuple[int, int, int, int], seed: int) -> Tensor:
    """Like `pictures`, but a large batch mixes the colour planes of a few."""
    batch, channels, height, width = shape
    if batch <= DISTINCT_PICTURES:
        return pictures(shape, seed)
    planes = pictures((DISTINCT_PICTURES, channels, height, width), seed).flatten(0, 1)
    generator = torch.Generator().manual_seed(seed)
    return planes[torch.randint(len(planes), (batch, channels), generator=generator)]


@cache
def _build_once(model: str) -> nn.Module:
    module = _uncalibrated(model)
    side = zoo.native_side(model)
    with torch.no_grad():
        _calibrate_batch_norms(module, pictures((6, 3, side, side), CALIBRATION_SEED))
        _check_is_a_fair_test(model, module, pictures((2, 3, side, side), CALIBRATION_SEED + 1))
    return module


def _uncalibrated(model: str) -> nn.Module:
    options = {"aux_logits": False, "init_weights": False} if model == "inception_v3" else {}
    module: nn.Module = torchvision.models.get_model(model, **options).eval()
    weights.draw_parameters(module)
    return module


def _statistics(module: nn.Module) -> list[Tensor]:
    kinds = ("running_mean", "running_var")
    return [buffer for name, buffer in module.named_buffers() if name.endswith(kinds)]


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
