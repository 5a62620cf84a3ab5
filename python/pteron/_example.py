"""What one method is traced with."""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch.export.dynamic_shapes import _IntWrapper
from torch.utils import _pytree as pytree

Dims = dict[int | None, Any]
"""By axis. An integer input has no axis."""


@dataclasses.dataclass(frozen=True)
class Example:
    """A module, and a call of it. The program's inputs are the leaves of that call, in order."""

    module: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    dynamic_shapes: Any = None

    @property
    def leaves(self) -> list[Any]:
        return list(pytree.tree_leaves((self.args, self.kwargs)))

    def with_leaves(self, leaves: Sequence[Any]) -> "Example":
        args, kwargs = pytree.tree_unflatten(
            leaves, pytree.tree_structure((self.args, self.kwargs))
        )
        return dataclasses.replace(self, args=args, kwargs=kwargs)

    def with_dims(self, dims: dict[int, Dims]) -> "Example":
        """`dims` has those of each leaf that is dynamic. No tensor may be among them twice."""
        shapes, keys = torch.export.ShapesCollection(), self.leaves
        for index, own in dims.items():
            if None in own:
                keys[index] = _IntWrapper(keys[index])
            shapes[keys[index]] = own.get(None, own)
        keyed = self.with_leaves(keys)
        described = shapes.dynamic_shapes(self.module, keyed.args, keyed.kwargs)
        return dataclasses.replace(self, dynamic_shapes=described)

    def input_names(self) -> list[str]:
        """A parameter's name, and for a part of one, the way to that: "layers.0.key"."""
        positional = inspect.signature(self.module.forward).bind_partial(*self.args).arguments
        return [*leaf_names(dict(positional)), *leaf_names(self.kwargs)]


def leaf_names(tree: Any) -> list[str]:
    return [".".join(map(_key_name, path)) for path, _ in pytree.tree_leaves_with_path(tree)]


def _key_name(key: Any) -> str:
    (field,) = dataclasses.fields(key)
    return str(getattr(key, field.name))
