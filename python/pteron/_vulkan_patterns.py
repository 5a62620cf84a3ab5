"""The patterns that ExecuTorch's Vulkan backend fuses, which match more than they compute."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from executorch.backends.vulkan import utils
from executorch.backends.vulkan.patterns import (
    HfRotaryEmbeddingPattern,
    RotaryEmbeddingPattern,
    fusable_patterns,
)
from executorch.backends.vulkan.patterns.pattern_registry import (
    create_pattern_match_from_internal_match,
)
from executorch.exir.sym_util import eval_expr, eval_shape
from torch.fx.passes.utils.matcher_utils import SubgraphMatcher

from ._graphs import argument, is_same_shape, is_tensor, operator_name, value

# The backend registers these without the cache that it gives them, and so traces its patterns
# again for each blob, at two seconds a time.
for _pattern in fusable_patterns.values():
    if _pattern.get_graphs_fn is not None:
        _pattern.get_graphs_fn = functools.cache(_pattern.get_graphs_fn)


def find_matches(graph: Any) -> Iterator[tuple[str, Any]]:
    """Each match that the backend would fuse, with the name of its pattern."""
    for name, pattern in fusable_patterns.items():
        if pattern.detector_fn is not None:
            yield from ((name, match) for match in map(pattern.detector_fn, graph.nodes) if match)
            continue
        for traced in pattern.get_graphs_fn():
            for match in SubgraphMatcher(traced.graph, ignore_literals=True).match(graph):
                yield name, create_pattern_match_from_internal_match(match)


def is_faithful(name: str, match: Any, constants: Mapping[Any, Any]) -> bool:
    """Whether the fused operator computes what the matched nodes do."""
    match name:
        case "rms_norm":
            return _is_rms_norm(match, constants)
        case "export_llama_rope":
            return _computes(match, RotaryEmbeddingPattern())
        case "hf_rope":
            return _has_plain_tables(match) and _computes(match, HfRotaryEmbeddingPattern())
        case "select_as_symint":
            return isinstance(value(match.anchor_node), torch.SymInt)
        case "causal_sdpa":
            return _follows_its_updates(match)
        case "quantized_linear":
            return _has_plain_weights(match, constants) and _is_linear_layer(match)
        case "quantized_convolution" | "quantized_embedding" | "torchao_quantized_embedding":
            return _has_plain_weights(match, constants)
    return True


def epsilon_source(norm: Any) -> Any:
    """The node whose value the backend reads when it fuses an RMS norm."""
    node = norm.eps_node
    while operator_name(node) == "_to_dim_order_copy":
        node = node.args[0]
    return node


def _is_rms_norm(match: Any, constants: Mapping[Any, Any]) -> bool:
    add = next(node for node in match.all_nodes if operator_name(node) == "add")
    x, gain, epsilon = value(match.input_node), value(match.weight_node), match.eps_node
    return (
        argument(add, "alpha") == 1
        and epsilon_source(match) in constants
        and value(epsilon).constant is not None
        and value(epsilon).dim() == 0
        and is_same_shape(gain.shape, x.shape[-1:])
        and value(match.anchor_node).dtype == x.dtype
    )


def _follows_its_updates(attention: Any) -> bool:
    """It absorbs the updates of its caches, and takes the position of the first update of any."""
    caches = attention.key_cache_node, attention.value_cache_node
    updates = [node for node in attention.anchor_node.graph.nodes if "start_pos" in node.kwargs]
    is_updated = all(any(n in updates for n in cache.all_input_nodes) for cache in caches)
    return is_updated and all(n.kwargs["start_pos"] == attention.start_pos_node for n in updates)


def _has_plain_tables(rotation: Any) -> bool:
    """If the cosines are a slice, both tables are taken for the same run of rows."""
    x, _, cos, sin = rotation.input_nodes
    shape = value(cos).shape
    if len(shape) != 2 or not is_same_shape(shape[:1], value(x).shape[1:2]):
        return False
    if operator_name(cos) != "slice_copy":
        return True
    start = argument(cos, "start")
    first_row = value(start) if isinstance(start, torch.fx.Node) else start
    return (
        sin.target == cos.target
        and sin.args[1:] == cos.args[1:]
        and (argument(cos, "dim"), argument(cos, "step")) == (0, 1)
        and first_row is not None
        and (eval_expr(first_row) or 0) >= 0
    )


def _computes(match: Any, reference: Any) -> bool:
    """A traced pattern is matched with no regard to axes, bounds or sizes, so both are tried."""
    if any(node > match.output_nodes[0] for node in match.input_nodes):
        return False  # The fused operator would come before its input.
    generator = torch.Generator().manual_seed(0)
    results: dict[Any, Any] = {}

    def run(node: Any) -> Any:
        if not is_tensor(node):
            return eval_expr(value(node))
        if node in match.input_nodes and node not in results:
            noise = torch.randn(eval_shape(value(node).shape), generator=generator)
            results[node] = noise.to(value(node).dtype)
        elif node not in results:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), run)
            results[node] = node.target(*args, **kwargs)
        return results[node]

    try:
        fused = reference(*map(run, match.input_nodes))
        torch.testing.assert_close(list(fused), list(map(run, match.output_nodes)))
    except (AssertionError, IndexError, RuntimeError, TypeError):
        return False
    return True


# What may stand between a quantized layer and its constants.
_MOVES = {"permute_copy", "view_copy", "expand_copy", "_clone_dim_order", "_to_dim_order_copy"}


def _has_plain_weights(match: Any, constants: Mapping[Any, Any]) -> bool:
    """The backend skips whatever is done to a quantized layer's constants, and its zero points."""
    zeros = getattr(match, "weight_zeros_node", None) or getattr(match, "zero_point_node", None)
    if zeros is not None and (zeros not in constants or constants[zeros].any()):
        return False
    layer = {match.anchor_node, getattr(match, "relu_node", None)}
    return all(
        node in constants
        or operator_name(node) in _MOVES
        or utils.is_quant_node(node)
        or utils.is_dequant_node(node)
        for node in set(match.all_nodes) - layer
    )


def _is_linear_layer(match: Any) -> bool:
    """Any product with quantized weights is taken for `x @ weights.T`, less a view of `x`."""
    product, weights = match.anchor_node, match.dequantize_weight_node
    if utils.is_dequant_per_channel_node(weights) and argument(weights, "axis") != 0:
        return False
    moves = [operator_name(node) for node in set(match.all_nodes)]
    if moves.count("permute_copy") != (operator_name(product) != "linear"):
        return False
    x = product.args[1 if operator_name(product) == "addmm" else 0]
    return operator_name(x) != "view_copy" or (
        is_same_shape(value(x).shape[-1:], value(x.args[0]).shape[-1:])
        and all(operator_name(user) == "view_copy" for user in product.users)
    )
