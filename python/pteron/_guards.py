"""The conditions on sizes under which a traced program computes what its module does."""

import dataclasses
import functools
import operator
from typing import Any

import sympy
import torch
from torch.utils import _pytree as pytree

from ._agreement import agree
from ._trace import Trace

MOST_RETRACES = 16

Sizes = dict[Any, int]


@dataclasses.dataclass
class Condition:
    expression: Any
    exceptions: list[Any] = dataclasses.field(default_factory=list)
    """Where it is false, and the program was seen to be right all the same."""


def find_conditions(trace: Trace) -> list[Condition]:
    inputs = trace.inputs
    can_be_empty = [s for s in inputs.sizes if inputs.lowest[s] == 0 and trace.may_test_for_empty]
    decisions = [Condition(e) for e in (*trace.decisions, *map(_is_not_empty, can_be_empty))]
    _try_small_sizes(trace, decisions)
    return [
        *(Condition(sympy.Ge(s, n, evaluate=False)) for s, n in inputs.lowest.items()),
        *(Condition(sympy.Le(s, n, evaluate=False)) for s, n in inputs.highest.items()),
        *decisions,
        *map(Condition, _guard_squeezes(trace)),
    ]


def _is_not_empty(symbol: Any) -> Any:
    return sympy.Ge(symbol, 1, evaluate=False)


def _try_small_sizes(trace: Trace, decisions: list[Condition]) -> None:
    """Most decisions on sizes 0 and 1 only pick a shortcut. This gives those their exceptions.

    It traces again with one size fixed, and then with more, as far as decisions ask about them.
    """
    inputs = trace.inputs
    decomposed = functools.cache(trace.exported.run_decompositions)
    asked = [decision.expression for decision in decisions]

    def further(fixed: Sizes, expressions: list[Any]) -> list[Sizes]:
        return [
            fixed | {s: n}
            for n in (1, 0)
            for s in inputs.sizes
            if s not in fixed and inputs.lowest[s] <= n
            if any(
                s in e.free_symbols and not _holds(e, inputs.example_sizes | fixed | {s: n})
                for e in expressions
            )
        ]

    waiting, tried = further({}, asked), list[Sizes]()
    while waiting and len(tried) < MOST_RETRACES:
        fixed = waiting.pop(0)
        tried.append(fixed)
        limits = _limits_of_agreement(trace, decomposed, fixed)
        if limits is None:
            continue
        here = sympy.And(*(sympy.Eq(s, n, evaluate=False) for s, n in fixed.items()), *limits)
        for decision in decisions:
            if decision.expression.free_symbols & fixed.keys():
                decision.exceptions.append(here)
        waiting += [more for more in further(fixed, asked + limits) if more not in tried + waiting]
        waiting.sort(key=lambda sizes: 0 in sizes.values())  # Ones matter more.


def _limits_of_agreement(trace: Trace, decomposed: Any, fixed: Sizes) -> list[Any] | None:
    """The decisions on the other sizes of a trace at these. None if it computes something else."""
    inputs = trace.inputs
    try:
        example = inputs.resized(fixed)
        again = Trace(example)
        if not agree(decomposed(), again.exported.run_decompositions({}), tuple(example.leaves)):
            return None
    except Exception:
        return None

    places = [(old, again.inputs.size_at(i, axis)) for i, axis, old in inputs.expressions()]
    renaming = {new: old for old, new in places if new.is_Symbol}
    if not again.inputs.example_sizes.keys() <= renaming.keys():
        return None
    limits = [
        *(
            sympy.Eq(old, new.xreplace(renaming))
            for old, new in places
            if old.free_symbols - fixed.keys()
        ),
        *(decision.xreplace(renaming) for decision in again.decisions),
        *(_is_not_empty(s) for s in inputs.sizes if s not in fixed and again.may_test_for_empty),
    ]
    return [limit for limit in limits if limit is not sympy.true]


def _holds(condition: Any, sizes: Sizes) -> bool:
    try:
        return bool(condition.xreplace({s: sympy.Integer(n) for s, n in sizes.items()}))
    except (ArithmeticError, AssertionError, TypeError):  # As for a division by 0.
        return False


def _guard_squeezes(trace: Trace) -> list[Any]:
    """A squeeze is traced as leaving every dynamic axis alone, which fixes the result's rank.

    Returns the conditions on the inputs' sizes. One that comes from data gets an assertion.
    """
    conditions = []
    for node in list(trace.exported.graph.nodes):
        for axis, size in _squeezed_sizes(node):
            if size.node.expr.free_symbols <= trace.inputs.example_sizes.keys():
                conditions.append(sympy.Ne(size.node.expr, 1))
            else:
                _assert_not_one(node, axis, size)
    trace.exported.graph_module.recompile()
    return [condition for condition in conditions if condition.free_symbols]


def _squeezed_sizes(node: Any) -> list[tuple[int, Any]]:
    squeezes = torch.ops.aten.squeeze, torch.ops.aten.squeeze_, torch.ops.aten.squeeze_copy
    if getattr(node.target, "overloadpacket", None) not in squeezes:
        return []
    shape = node.args[0].meta["val"].shape
    axes = pytree.tree_leaves(node.args[1:]) or range(len(shape))
    return [(a, shape[a]) for a in axes if shape and isinstance(shape[a], torch.SymInt)]


def _assert_not_one(squeeze: Any, axis: int, size: Any) -> None:
    def call(target: Any, value: Any, *args: Any) -> Any:
        node = squeeze.graph.call_function(target, args)
        node.meta = {**squeeze.meta, "val": value}
        return node

    aten = torch.ops.aten
    with squeeze.graph.inserting_before(squeeze):
        read = call(aten.sym_size.int, size, squeeze.args[0], axis)
        differs = call(operator.ne, size != 1, read, 1)
        call(aten._assert_scalar.default, None, differs, "a squeezed axis has size 1")
