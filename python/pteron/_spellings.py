"""Spells what ExecuTorch's exporter cannot write with operators that it can."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree as pytree

from . import _experts, _recurrence, _while_loop
from ._detection import deform_conv2d
from ._graphs import all_nodes, argument, graph_modules, operator_name, value

Spelling = Callable[..., Any]
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def respell(exported: Any, keeps_unrolling: bool) -> Any:
    """Returns the program, traced again if any of its nodes has a spelling."""
    names = set(map(operator_name, all_nodes(exported)))
    table: dict[str, Spelling] = {
        "bernoulli_": _bernoulli_in_place,
        "deform_conv2d": deform_conv2d,
        "normal_": _normal_in_place,
    }
    if names & _experts.PRODUCTS:
        table |= _experts.SPELLINGS
    if not keeps_unrolling:
        table |= {
            cell: functools.partial(_recurrence.stack_of_layers, cell) for cell in _recurrence.CELLS
        }
    spelled = {
        node: (node.target, spelling)
        for node in all_nodes(exported)
        if (spelling := _spelling_of(node, table))
    }
    if not spelled:
        return exported
    _retarget(exported, {node: spelling for node, (_, spelling) in spelled.items()})
    try:
        return exported.run_decompositions({})
    finally:
        _retarget(exported, {node: target for node, (target, _) in spelled.items()})


def has_while_loop(exported: Any) -> bool:
    return any(operator_name(node) == "while_begin" for node in all_nodes(exported))


def _spelling_of(node: Any, table: dict[str, Spelling]) -> Spelling | None:
    if node.target is torch.ops.higher_order.while_loop:
        return _while_loop.IN_LINE
    if node.target is torch.ops.aten.bernoulli.p:
        return _bernoulli
    name = operator_name(node)
    if name == "linspace" and value(node).dtype in _INTEGERS:
        return _integer_linspace
    if name == "slice" and _has_open_size(node):
        return _slice_by_lookup
    if name and any(isinstance(x, complex) for x in pytree.tree_leaves((node.args, node.kwargs))):
        return _or_else(
            node, functools.partial(_with_complex_tensors, node.target, value(node).dtype)
        )
    if name in _recurrence.CELLS and (
        node.target._overloadname != "input" or value(node.args[0]).dtype == torch.float64
    ):
        return None
    return _or_else(node, table[name]) if name in table else None


def _or_else(node: Any, spelling: Spelling) -> Spelling:
    """Calls the node's own operator for what the spelling does not take."""
    operator = node.target

    def spelled(*args: Any, **kwargs: Any) -> Any:
        result = spelling(*args, **kwargs)
        return operator(*args, **kwargs) if result is NotImplemented else result

    return spelled


def _retarget(exported: Any, targets: dict[Any, Any]) -> None:
    for node, target in targets.items():
        node.target = target
    for module in graph_modules(exported):
        module.recompile()


def _has_open_size(node: Any) -> bool:
    """Whether a slice is of an axis whose size depends on the data, and may end past it."""
    axis = argument(node, "dim")
    return bool(free_unbacked_symbols(value(node.args[0]).shape[axis]))


def _slice_by_lookup(
    x: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    """The exporter would ask whether the ends are inside, which only a run can tell."""
    size = x.shape[dim]

    def place(index: Any) -> Any:
        is_from_end = isinstance(index, int) and index < 0
        return torch.sym_max(size + index, 0) if is_from_end else torch.sym_min(index, size)

    first = place(start) if start is not None else 0
    last = place(end) if end is not None else size
    count = (torch.sym_max(last - first, 0) + step - 1) // step
    return x.index_select(dim, torch.arange(count) * step + first)


def _normal_in_place(x: Any, mean: float = 0, std: float = 1, **_: Any) -> Any:
    return x.copy_(torch.randn_like(x) * std + mean)


def _bernoulli(x: Any, p: Any = 0.5, **_: Any) -> Any:
    return torch.ops.aten.bernoulli.Tensor(x, p if torch.is_tensor(p) else torch.full(x.shape, p))


def _bernoulli_in_place(x: Any, p: Any = 0.5, **_: Any) -> Any:
    return x.copy_(_bernoulli(x, p))


def _integer_linspace(start: Any, end: Any, steps: Any, *, dtype: Any, **options: Any) -> Any:
    """PyTorch cuts the ends to integers and steps in float64, unlike its decomposition."""
    ends = (each.long() if torch.is_tensor(each) else torch.sym_int(each) for each in (start, end))
    return torch.linspace(*ends, steps, dtype=torch.float64, **options).to(dtype)


def _with_complex_tensors(operator: Any, dtype: Any, *args: Any, **kwargs: Any) -> Any:
    """A file has no complex numbers, only complex tensors."""
    precision = torch.float64 if dtype == torch.complex128 else torch.float32

    def from_parts(number: complex) -> Any:
        parts = (torch.scalar_tensor(part, dtype=precision) for part in (number.real, number.imag))
        return torch.complex(*parts)

    if operator.overloadpacket.__name__ in ("full", "full_like", "new_full", "scalar_tensor"):
        zeros = operator(*args[:-1], 0, **{**kwargs, "dtype": dtype})
        return zeros + from_parts(args[-1])
    return operator.overloadpacket(*pytree.tree_map_only(complex, from_parts, args), **kwargs)
