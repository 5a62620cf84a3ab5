"""The faults of the passes that ExecuTorch's Vulkan and XNNPACK backends share."""

from typing import Any

from executorch.exir.sym_util import eval_shape_upper_bound

from ._graphs import (
    argument,
    is_constant,
    is_same_shape,
    is_tensor,
    operator_name,
    uncloned,
    value,
)


def breaks_a_shared_pass(node: Any, program: Any) -> bool:
    match operator_name(node):
        case "addmm":
            return not _is_linear_layer(node)
        case "hardtanh":
            return len(node.args) == 2  # They read both bounds, or neither.
        case "view_copy":
            return _seems_idle(node)
        case "_native_batch_norm_legit_no_training":
            return _is_fused_wrongly(node, program)
    return False


def _is_linear_layer(addmm: Any) -> bool:
    """`addmm` becomes a layer that has no `beta` or `alpha`, and one bias for each column."""
    has_scales = any(argument(addmm, scale) != 1 for scale in ("beta", "alpha"))
    return not has_scales and is_same_shape(value(addmm.args[0]).shape, value(addmm).shape[1:])


def _seems_idle(view: Any) -> bool:
    """A view after a linear layer is dropped if it keeps the upper bounds of the shape."""
    before, after = value(view.args[0]).shape, value(view).shape
    if len(before) != len(after) or is_same_shape(before, after):
        return False
    return bool(eval_shape_upper_bound(before) == eval_shape_upper_bound(after))


def _is_fused_wrongly(norm: Any, program: Any) -> bool:
    """A batch norm is folded into the layer before it, with too few questions asked."""
    layer = uncloned(norm.args[0])
    weights = list(norm.args[1:5])
    match operator_name(layer):
        case "convolution":
            if argument(layer, "transposed") and argument(layer, "groups") > 1:
                return True
            weights += layer.args[1:3]
        case "linear":
            if value(layer).dim() != 2:
                return True
            weights += layer.args[1:3]
    # ExecuTorch 1.5 names a folded weight after the old one, so that two of them collide.
    return any(
        not is_constant(weight, program) or len(weight.users) > 1
        for weight in filter(is_tensor, weights)
    )
