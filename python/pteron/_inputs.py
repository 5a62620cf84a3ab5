"""The inputs of a traced program, and the symbols that stand for their sizes."""

from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch._export.non_strict_utils import _flatten_dynamic_shapes
from torch.export.dynamic_shapes import _combine_args
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from ._example import Dims, Example


class Inputs:
    def __init__(self, example: Example, exported: Any) -> None:
        self._example = example
        specs = exported.graph_signature.input_specs
        nodes = zip(exported.graph.find_nodes(op="placeholder"), specs, strict=True)
        given = [node for node, spec in nodes if spec.kind == InputKind.USER_INPUT]
        self.names = example.input_names()
        self._values = [node.meta["val"] for node in given]
        self.strings = {i: x for i, x in enumerate(example.leaves) if isinstance(x, str)}
        self.shape_env: Any = next((size.node.shape_env for *_, size in self._dynamic()), None)

        self.example_sizes: dict[Any, int] = {}
        self.sizes: list[Any] = []
        """The symbols that are not merely integer inputs."""
        self.lowest: dict[Any, int] = {}
        self.highest: dict[Any, int] = {}
        """Of integer inputs. The file itself has the bounds of tensors."""
        dims = _dims_by_input(example) if self.shape_env else {}
        for index, axis, size in self._dynamic():
            self._note(size, axis, _dim_of(dims[index], axis, len(self._shape(index))))

    def _note(self, size: Any, axis: int | None, dim: Any) -> None:
        expression = size.node.expr
        for symbol in sorted(expression.free_symbols, key=str):
            self.example_sizes[symbol] = self.shape_env.optimization_hint(symbol)
            if axis is not None and symbol not in self.sizes:
                self.sizes.append(symbol)
            root = dim if expression == symbol else getattr(dim, "root", None)
            least = getattr(root, "min", None) or 0
            self.lowest[symbol] = max(self.lowest.get(symbol, 0), least)
            if axis is None and (most := self.shape_env.var_to_range[symbol].upper).is_Integer:
                self.highest[symbol] = int(most)

    def _shape(self, index: int) -> Any:
        return getattr(self._values[index], "shape", ())

    def _dynamic(self) -> Iterator[tuple[int, int | None, Any]]:
        for index, value in enumerate(self._values):
            for axis, size in [(None, value), *enumerate(self._shape(index))]:
                if isinstance(size, torch.SymInt):
                    yield index, axis, size

    def expressions(self) -> list[tuple[int, int | None, Any]]:
        """The input, axis and size of each dynamic axis. An integer input has no axis."""
        return [(index, axis, size.node.expr) for index, axis, size in self._dynamic()]

    def size_at(self, index: int, axis: int | None) -> Any:
        size = self._values[index] if axis is None else self._shape(index)[axis]
        return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)

    def resized(self, sizes: dict[Any, int]) -> Example:
        """The example cut down to some sizes, and dynamic shapes that leave the others free."""
        leaves = self._example.leaves
        numbers = {symbol: sympy.Integer(n) for symbol, n in (self.example_sizes | sizes).items()}
        free: dict[int, Dims] = {}
        for index, axis, expression in self.expressions():
            if axis is not None:
                part = leaves[index].narrow(axis, 0, int(expression.xreplace(numbers)))
                leaves[index] = part.clone(memory_format=torch.contiguous_format)
            if expression.free_symbols - sizes.keys():
                free.setdefault(index, {})[axis] = torch.export.Dim.AUTO
        return self._example.with_leaves(leaves).with_dims(free)


def _dims_by_input(example: Example) -> dict[int, Any]:
    """Dynamic shapes follow the order of the parameters, and inputs that of the call."""
    numbered = example.with_leaves(range(len(example.leaves)))
    order = pytree.tree_leaves(_combine_args(example.module, numbered.args, numbered.kwargs))
    named, shapes = (
        _combine_args(example.module, example.args, example.kwargs),
        example.dynamic_shapes,
    )
    dims = _flatten_dynamic_shapes(
        named if isinstance(shapes, dict) else type(shapes)(named.values()), shapes
    )
    return dict(zip(order, dims, strict=True))


def _dim_of(dims: Any, axis: int | None, rank: int) -> Any:
    if axis is None or dims is None:
        return dims
    return dims.get(axis, dims.get(axis - rank)) if isinstance(dims, dict) else dims[axis]
