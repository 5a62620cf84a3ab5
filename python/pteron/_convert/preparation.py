"""The options of `pteron run` that turn a picture into an input as the model's processor does."""

import itertools
from typing import Any

import torch
from torchvision.transforms import InterpolationMode, functional

from .._errors import UnsupportedError

USUAL_SIDE = 224
USUAL_SHARE = 224 / 256
"""Of the resized picture, what the crop keeps. LeViT's processor has it without saying so."""
FILTERS = ("bilinear", "bicubic")
MOST_LEVELS = 1.0
"""The mean error out of 255. Libraries round differently, and another filter strays further."""


def input_shape(config: Any, processor: Any) -> tuple[int, ...]:
    channels = getattr(config, "num_channels", None) or 3
    if processor is not None:
        return tuple(_processed(processor, _plain((channels, USUAL_SIDE, USUAL_SIDE), 0)).shape)
    size = getattr(config, "image_size", None) or USUAL_SIDE
    return (channels, *((size, size) if isinstance(size, int) else size))


def picture_options(processor: Any, shape: tuple[int, ...]) -> dict[str, str]:
    """Each likely way to resize is tried beside the processor, on an oblong, coloured picture."""
    # Levels pass through an affine map, so black and white show all of it.
    black, white = (
        _processed(processor, _plain(shape, level)).mean((1, 2), keepdim=True) for level in (0, 255)
    )
    picture = _patchwork(shape[0])
    levels = 255 * (_processed(processor, picture) - black) / (white - black)
    ways = itertools.product(_likely_sizes(processor, shape), FILTERS)
    errors = {way: _error(picture, *way, levels) for way in ways}
    size, filter_ = min(errors, key=errors.__getitem__)
    if levels.shape != shape or not errors[size, filter_] <= MOST_LEVELS:
        raise UnsupportedError(
            f"the model's {type(processor).__name__} does more than resize with a bilinear or "
            "bicubic filter, crop and normalize, so Pteron would prepare pictures wrongly; "
            "convert a copy with no preprocessor_config.json, and pass it the processor's tensors"
        )
    deviation = 1 / (white - black)
    return {
        "resize": "x".join(map(str, size)),
        "filter": filter_,
        "mean": ",".join(f"{x:.6g}" for x in (-black * deviation).flatten().tolist()),
        "std": ",".join(f"{x:.6g}" for x in deviation.flatten().tolist()),
    }


def _processed(processor: Any, picture: Any) -> Any:
    inputs = processor(functional.to_pil_image(picture), return_tensors="pt")
    return inputs["pixel_values"][0].double()


def _plain(shape: tuple[int, ...], level: int) -> Any:
    return torch.full(shape, level, dtype=torch.uint8)


def _patchwork(channels: int) -> Any:
    generator = torch.Generator().manual_seed(0)
    patches = torch.randint(256, (channels, 50, 100), generator=generator, dtype=torch.uint8)
    return patches.repeat_interleave(7, 1).repeat_interleave(7, 2)


def _likely_sizes(processor: Any, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """One number is that of the shorter side."""
    timm, size = getattr(processor, "data_config", {}), getattr(processor, "size", None) or {}
    height = size.get("shortest_edge") or size.get("height") or shape[1]
    width = size.get("width") or size.get("shortest_edge") or shape[2]
    share = timm.get("crop_pct") or getattr(processor, "crop_pct", None) or USUAL_SHARE
    both = [(height, width), (int(height / share), int(width / share))]
    return [*both, *(each[:1] for each in both)]


def _error(picture: Any, size: tuple[int, ...], filter_: str, levels: Any) -> float:
    """Libraries differ in which side gets the odd pixel of a margin, so either may."""
    resized = functional.resize(picture, list(size), InterpolationMode(filter_))
    height, width = levels.shape[1:]
    margins = (resized.shape[1] - height, resized.shape[2] - width)
    corners = itertools.product(*({margin // 2, -(-margin // 2)} for margin in margins))
    crops = (functional.crop(resized, top, left, height, width) for top, left in corners)
    error = min(float((crop - levels).abs().mean()) for crop in crops)
    return error if min(margins) >= 0 else float("inf")
