"""Carries a model's assertions through ExecuTorch's exporter, which drops its own kind.

Each value that an assertion reads goes to an operator that no pass or delegate touches. Once the
program is emitted, each call of it becomes a move of that value to itself, which ExecuTorch runs
harmlessly.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from executorch.exir import schema
from executorch.exir.passes import to_out_var_skiplist
from executorch.exir.passes.executorch_prim_ops_registry import _EXECUTORCH_SYM_OPS
from torch.fx.passes.infra.pass_base import PassResult
from torch.utils._sympy.symbol import SymT, symbol_is_type

from ._expressions import OPERATIONS, Tokens
from ._graphs import graph_modules
from ._own_operators import library

for _overload, _type in (("number", "Scalar"), ("tensor", "Tensor")):
    library.define(f"keep.{_overload}({_type} value, int mark) -> int")
    library.impl(f"keep.{_overload}", lambda value, mark: 0, "CompositeExplicitAutograd")
    _keep = getattr(torch.ops.pteron.keep, _overload)
    torch.fx.node._side_effectful_functions.add(_keep)
    to_out_var_skiplist.add(_keep)
    _EXECUTORCH_SYM_OPS.add(_keep)


@dataclasses.dataclass
class _Assertion:
    kind: str
    text: str
    tokens: Tokens
    """In which each "value" is followed by a mark."""


def give_assertions_messages(program: Any) -> None:
    """Decomposition drops those that have none."""
    assert_async = torch.ops.aten._assert_async
    for module in graph_modules(program.graph_module):
        for node in list(module.graph.nodes):
            if node.target == assert_async.default:
                node.target, node.args = assert_async.msg, (node.args[0], "an assertion")
        module.recompile()


class Assertions:
    def __init__(self) -> None:
        self._assertions: list[_Assertion] = []
        self._marks = 0

    def keep(self, graph_module: Any) -> Any:
        """A pass over the edge program."""
        for module in graph_modules(graph_module):
            _drop_assumed_bounds(module.graph)
            for node in list(module.graph.nodes):
                self._replace(node)
            module.graph.eliminate_dead_code()
            module.recompile()
        return PassResult(graph_module, True)

    def _replace(self, node: Any) -> None:
        aten = torch.ops.aten
        if node.target == aten._assert_scalar.default:
            text = node.args[1].partition(" on node '")[0]
            self._assertions.append(_Assertion("assert", text, self._read(node.args[0], node)))
        elif node.target == aten._assert_async.msg:
            text = node.args[1]
            self._assertions.append(_Assertion("assert_all", text, self._value(node.args[0], node)))
        elif node.target not in (
            aten.sym_constrain_range.default,  # These two come with an _assert_scalar.
            aten.sym_constrain_range_for_size.default,
            aten._assert_tensor_metadata.default,
        ):
            return
        node.graph.erase_node(node)

    def _read(self, number: Any, reader: Any) -> Tokens:
        if not isinstance(number, torch.fx.Node):
            return [int(number) if isinstance(number, bool) else number]
        if number.op == "call_function" and (build := OPERATIONS.get(number.target.__name__)):
            return build(*(self._read(operand, reader) for operand in number.args))
        return self._value(number, reader)

    def _value(self, value: Any, reader: Any) -> Tokens:
        keep = torch.ops.pteron.keep
        target = keep.tensor if isinstance(value.meta["val"], torch.Tensor) else keep.number
        self._marks += 1
        with reader.graph.inserting_before(reader):
            call = reader.graph.call_function(target, (value, self._marks))
        call.meta = {**reader.meta, "val": 0}
        return ["value", self._marks]

    def records(self, plan: Any) -> Iterator[tuple[str, Tokens]]:
        """Takes the marks out of an emitted method, and yields what its signature is to say."""
        places = _take_marks(plan)
        for assertion in self._assertions:
            tokens = list(assertion.tokens)
            instructions = []
            for at in (i + 1 for i, token in enumerate(assertion.tokens) if token == "value"):
                instruction, tokens[at] = places[tokens[at]]
                instructions.append(instruction)
            if instructions:
                body = tokens[1:] if assertion.kind == "assert_all" else tokens
                yield assertion.kind, [max(instructions), assertion.text.rstrip("."), *body]


def _drop_assumed_bounds(graph: Any) -> None:
    """From `start + size <= 300` PyTorch infers `start <= 298`, as if no size could be 1."""
    tests = {
        node: value.node.expr
        for node in graph.find_nodes(
            op="call_function", target=torch.ops.aten._assert_scalar.default
        )
        if isinstance(value := getattr(node.args[0], "meta", {}).get("val"), torch.SymBool)
    }
    at_two = [
        test.xreplace(dict.fromkeys(sizes, sympy.Integer(2)))
        for test in tests.values()
        if (sizes := [s for s in test.free_symbols if symbol_is_type(s, SymT.SIZE)])
    ]
    for node, test in tests.items():
        if not (
            isinstance(test, sympy.Le | sympy.Ge) and test.lhs.is_Symbol and test.rhs.is_Integer
        ):
            continue
        beyond = test.rhs + (1 if isinstance(test, sympy.Le) else -1)
        if any(
            relation.xreplace({test.lhs: test.rhs}) is sympy.true
            and relation.xreplace({test.lhs: beyond}) is sympy.false
            for relation in at_two
        ):
            graph.erase_node(node)


def _take_marks(plan: Any) -> dict[Any, tuple[int, int]]:
    """The instruction and the value of each mark."""
    places = {}
    kept = [index for index, op in enumerate(plan.operators) if op.name != "pteron::keep"]
    new_indices = {old: new for new, old in enumerate(kept)}
    for index, instruction in enumerate(plan.chains[0].instructions):
        call = instruction.instr_args
        if not isinstance(call, schema.KernelCall):
            continue
        if call.op_index in new_indices:
            call.op_index = new_indices[call.op_index]
            continue
        value, mark = call.args[:2]
        places[plan.values[mark].val.int_val] = index, value
        instruction.instr_args = schema.MoveCall(value, value)
    plan.operators = [plan.operators[index] for index in kept]
    return places
