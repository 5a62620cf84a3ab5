"""ExecuTorch's XNNPACK partitioner, kept away from what it would get wrong."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema
from torch.utils import _pytree as pytree

from ._backend_faults import breaks_a_shared_pass
from ._graphs import (
    argument,
    dynamic_axis_count,
    has_non_finite_argument,
    is_same_shape,
    is_tensor,
    operator_name,
    state_names,
    uncloned,
    value,
)

# A blob holds their images channels last, and with them whatever it computes from those.
_IMAGE_OPERATORS = {
    *("convolution", "_native_batch_norm_legit_no_training", "prelu", "upsample_bilinear2d"),
    *("avg_pool2d", "max_pool2d", "max", "mean"),
}
# Outside a blob, their results are made contiguous, but only once the blobs have been written.
_RELAID_OPERATORS = {"avg_pool2d", "_adaptive_avg_pool2d", "expand", "expand_copy", "mean", "sum"}
_ACTIVATIONS = {"relu", "hardtanh"}


class CarefulXnnpackPartitioner(XnnpackPartitioner):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__([_careful(config) for config in ALL_PARTITIONER_CONFIGS])


def _careful(config: Any) -> Any:
    """A config also decides which calls stay undecomposed, so it sees both dialects."""

    class Careful(config):  # type: ignore[misc]
        def check_constraints(self, node: Any, program: Any) -> bool:
            return not _is_mishandled(node, program) and super().check_constraints(node, program)

        def get_partition(self, node: Any, program: Any) -> list[Any]:
            """A layer brings its activation along, unasked."""
            nodes = super().get_partition(node, program)
            return [n for n in nodes if n not in node.users or not _is_mishandled(n, program)]

    return Careful


def _is_mishandled(node: Any, program: Any) -> bool:
    return (
        breaks_a_shared_pass(node, program)
        or has_non_finite_argument(node)
        or _loses_an_argument(node)
        or _mistakes_a_layout(node)
        or _mistakes_a_weight(node, program)
        or _loses_a_neighbor(node)
    )


def _loses_an_argument(node: Any) -> bool:
    match operator_name(node):
        case "upsample_bilinear2d":
            return not _has_scales_that_sizes_give(node)
        case "avg_pool2d":
            return argument(node, "divisor_override") is not None
        case "gelu":  # ExecuTorch 1.5 knows only the exact form.
            is_exact = argument(node, "approximate") == "none"
            return not is_exact and not hasattr(xnnpack_graph_schema, "XNNApproxGelu")
        case "slice_copy":  # A start before the first element is not clamped.
            start, size = argument(node, "start"), value(node.args[0]).shape[argument(node, "dim")]
            return isinstance(start, int) and isinstance(size, int) and start < -size
        case "max":  # It becomes a pool whose window is the example's height or width.
            is_pool = argument(node, "keepdim") and argument(node, "dim") in (2, 3)
            return not is_pool or dynamic_axis_count(node.args[0]) > 0
    return False


def _has_scales_that_sizes_give(resize: Any) -> bool:
    """A blob holds only the new size. PyTorch samples by the scale, of which that is a rounding."""
    scales = argument(resize, "scale_factors")
    if scales is None or argument(resize, "align_corners"):
        return True
    sizes = value(resize.args[0]).shape[2:]
    return all(
        isinstance(size, int) and isinstance(scale, int | float) and size * scale % 1 == 0
        for size, scale in zip(sizes, scales, strict=True)
    )


def _mistakes_a_layout(node: Any) -> bool:
    if any(operator_name(source) in _RELAID_OPERATORS for source in _sources(node, _is_strided)):
        return True
    name = operator_name(node)
    if name == "_softmax":  # It runs along the axis that is last in memory.
        return _may_be_channels_last(node)
    if name not in _IMAGE_OPERATORS or value(node.args[0]).dim() == 4:
        return False
    # Only these are made into images, by a reshape that can infer one size.
    can_reshape = name in ("convolution", "_native_batch_norm_legit_no_training")
    return not can_reshape or dynamic_axis_count(node.args[0]) > 1


def _may_be_channels_last(node: Any) -> bool:
    def is_image(node: Any) -> bool:
        if not is_tensor(node):
            return True
        return value(node).dim() == 4 and operator_name(node) not in ("view_copy", "linear")

    return any(
        operator_name(source) in _IMAGE_OPERATORS or _is_strided(source)
        for source in _sources(node, is_image)
    )


def _is_strided(node: Any) -> bool:
    results = pytree.tree_leaves(value(node))
    return any(isinstance(x, torch.Tensor) and not x.is_contiguous() for x in results)


def _sources(node: Any, follows: Callable[[Any], bool]) -> Iterator[Any]:
    """The nodes that a node is computed from, as far back as `follows` holds."""
    pending, seen = [node], set()
    while pending:
        for source in pending.pop().all_input_nodes:
            if source not in seen and follows(source):
                seen.add(source)
                pending.append(source)
                yield source


def _mistakes_a_weight(node: Any, program: Any) -> bool:
    name = operator_name(node)
    if name not in ("convolution", "linear", "addmm", "mm", "prelu"):
        return False
    # A blob takes any buffer for a constant, even one that the program updates.
    state = state_names(program)
    if any(_untransposed(operand).name in state for operand in node.all_input_nodes):
        return True
    if name == "linear":
        weight, bias = value(node.args[1]), argument(node, "bias")
        has_plain_bias = bias is None or is_same_shape(value(bias).shape, weight.shape[:1])
        return weight.dim() != 2 or not has_plain_bias
    if name == "convolution":  # It rearranges its weights, for all of their readers.
        weights = filter(is_tensor, node.args[1:3])
        return not value(node.args[1]).is_contiguous() or any(
            not _packs_alike(user, node) for weight in weights for user in weight.users
        )
    return False


def _untransposed(node: Any) -> Any:
    return node.args[0] if operator_name(node) == "permute_copy" else node


def _packs_alike(node: Any, convolution: Any) -> bool:
    return node is convolution or (
        node.target == convolution.target
        and value(node).dim() == 4
        and all(argument(node, a) == argument(convolution, a) for a in ("transposed", "groups"))
    )


def _loses_a_neighbor(node: Any) -> bool:
    name = operator_name(node)
    if name in _ACTIVATIONS:  # Fused into a layer, it takes the place of an earlier activation.
        return operator_name(uncloned(node.args[0])) in _ACTIVATIONS
    if (
        name == "_native_batch_norm_legit_no_training"
    ):  # Rewriting one hides the shape of its result.
        source = uncloned(node.args[0])
        return source.target is operator.getitem and source.args[0].target == node.target
    if name in ("_clone_dim_order", "_to_dim_order_copy"):
        # It is dropped, and a blob cannot return one tensor twice.
        return len(node.args[0].users) > 1
    return False
