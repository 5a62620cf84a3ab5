"""Bounds for sizes that depend on the data, without which ExecuTorch cannot plan memory.

Pteron sizes each tensor by the run, so they limit only ExecuTorch's own runtime.
"""

import math
from typing import Any

from executorch.exir.passes.sym_shape_eval_pass import ConstraintBasedSymShapeEvalPass
from executorch.exir.sym_util import eval_upper_bound
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree as pytree
from torch.utils._sympy.value_ranges import ValueRanges

from ._graphs import all_nodes, value

_NO_BOUND = 2**31


class BoundingSizes(ConstraintBasedSymShapeEvalPass):  # type: ignore[misc]
    def call(self, graph_module: Any) -> Any:
        _bound_open_sizes(graph_module)
        return super().call(graph_module)


def is_open(size: Any) -> bool:
    """Whether a size depends on the data, and nothing bounds it."""
    return any(
        size.node.shape_env.var_to_range[symbol].upper >= _NO_BOUND
        for symbol in free_unbacked_symbols(size)
    )


def _bound_open_sizes(graph_module: Any) -> None:
    """Takes each such size to be at most that of the largest tensor before it.

    That is so for all that selects, as `unique` and `nms` do.
    """
    largest = 2
    for node in all_nodes(graph_module):
        for result in pytree.tree_leaves(value(node)):
            sizes = getattr(result, "shape", ())
            for size in sizes:
                for symbol in free_unbacked_symbols(size):
                    _bound(size.node.shape_env.var_to_range, symbol, largest)
            if not free_unbacked_symbols(tuple(sizes)):
                largest = max(largest, math.prod(map(eval_upper_bound, sizes)))


def _bound(ranges: Any, symbol: Any, most: int) -> None:
    span = ranges[symbol]
    if span.upper >= _NO_BOUND:
        ranges[symbol] = ValueRanges(span.lower, max(most, span.lower))
