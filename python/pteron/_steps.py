"""Takes the steps that an export spells a node out in, and names them as src/debug/steps.h does."""

import collections
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from ._snapshot import is_reshape

# The transposed weights of a large model would double the reference, and the time to compare.
_MOST_ELEMENTS = 1 << 22


class Steps(TorchDispatchMode):  # type: ignore[misc]
    """Decomposes the operators that are called within it, and keeps what each piece gives."""

    def __init__(self) -> None:
        super().__init__()
        self._taken: list[tuple[str, list[Any]]] = []

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with self:
            result = _decompositions().get(op, op.decompose)(*args, **kwargs)
        if result is NotImplemented:
            result = op(*args, **kwargs)
            if _is_step(op, args, result):
                self._taken.append((_kind(op), [_kept(x) for x in pytree.tree_leaves(result)]))
        return result

    def inner(self) -> Iterator[tuple[str, list[Any]]]:
        """The name and results of each step but the last, which gives the node's own."""
        counts = collections.Counter(kind for kind, _ in self._taken)
        turns = collections.Counter[str]()
        for kind, results in self._taken[:-1]:
            turns[kind] += 1
            yield f"{kind} {turns[kind]} of {counts[kind]}", results


def can_repeat(op: Any) -> bool:
    return isinstance(op, torch._ops.OpOverload) and not op._schema.is_mutable


def has_steps(op: Any) -> bool:
    return op in _decompositions() or bool(op._can_decompose())


def laid_out_as(value: Any, model: Any) -> Any:
    """The value with the strides of `model`, on which the steps of later nodes depend."""
    if not isinstance(value, torch.Tensor) or not isinstance(model, torch.Tensor):
        return value
    if value.shape != model.shape or value.stride() == model.stride():
        return value
    return torch.empty_like(model, dtype=value.dtype).copy_(value)


@functools.cache
def _decompositions() -> dict[Any, Any]:
    return dict(torch.export.default_decompositions().materialize())


def _kind(op: Any) -> str:
    name: str = op.overloadpacket.__name__
    return name.removesuffix("_").removesuffix("_copy")


def _is_step(op: Any, args: Any, result: Any) -> bool:
    """What only has the elements of its input is compared with whatever that is."""
    if _kind(op) in ("expand", "_to"):
        return bool((result.shape, result.dtype) != (args[0].shape, args[0].dtype))
    return not is_reshape(str(op)) and _kind(op) != "detach"


def _kept(value: Any) -> Any:
    """A copy, since a later step can write to it."""
    is_small = isinstance(value, torch.Tensor) and value.numel() <= _MOST_ELEMENTS
    return value.clone() if is_small else None
