"""torchvision's operators, which ExecuTorch's exporter does not know."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional

from ._own_operators import declare_out_variant, define, library


def _kept_shape(boxes: Any, *_: Any) -> Any:
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def _compute(boxes: Any, scores: Any, threshold: float, groups: Any) -> Any:
    """For `compare`, which runs the exported graph in PyTorch."""
    return sys.modules["torchvision.ops"].batched_nms(boxes, scores, groups, threshold)


define(
    "batched_nms(Tensor boxes, Tensor scores, float threshold, Tensor groups) -> Tensor",
    _kept_shape,
)
library.impl("batched_nms", _compute, "CPU")


def _batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    return torch.ops.pteron.batched_nms(boxes, scores, iou_threshold, idxs)


@contextlib.contextmanager
def with_whole_batched_nms() -> Iterator[None]:
    """torchvision's own branches on the number of boxes, which a trace does not know.

    Its code is swapped, since models import the function under many names.
    """
    operators = sys.modules.get("torchvision.ops")
    if operators is None:
        yield
        return
    function = operators.batched_nms
    original, function.__code__ = function.__code__, _batched_nms.__code__
    try:
        yield
    finally:
        function.__code__ = original


def declare_detection_operators() -> None:
    if "torchvision.ops" in sys.modules:
        for name in ("nms", "roi_align", "roi_pool"):
            declare_out_variant(getattr(torch.ops.torchvision, name).default)


def deform_conv2d(x: Any, weight: Any, offset: Any, mask: Any, bias: Any, *options: Any) -> Any:
    """Samples the image under each tap, and convolves the samples as channels."""
    strides, paddings, dilations = options[0:2], options[2:4], options[4:6]
    groups, offset_groups, has_mask = options[6:]
    batch, channels = x.shape[:2]
    taps, out = weight.shape[2:], offset.shape[2:]
    shifts = offset.reshape(batch * offset_groups, *taps, 2, *out).float()

    def grid_along(axis: int) -> Any:
        tap = torch.arange(taps[axis]).reshape(-1, *[1] * (3 - axis)) * dilations[axis]
        start = torch.arange(out[axis]).reshape(-1, *[1] * (1 - axis)) * strides[axis]
        place = shifts[:, :, :, axis] + (tap + start - paddings[axis])
        return (2 * place + 1) / x.shape[2 + axis] - 1

    grid = torch.stack([grid_along(1), grid_along(0)], -1).flatten(3, 4).flatten(1, 2)
    planes = x.reshape(batch * offset_groups, channels // offset_groups, *x.shape[2:])
    samples = functional.grid_sample(planes.float(), grid, align_corners=False).to(x.dtype)
    if has_mask:
        samples = samples * mask.reshape(batch * offset_groups, 1, *grid.shape[1:3])
    columns = samples.reshape(batch, channels * taps[0] * taps[1], *out)
    return functional.conv2d(columns, weight.flatten(1)[:, :, None, None], bias, groups=groups)
