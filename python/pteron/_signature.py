"""The signature that `pteron.export` stores in a file. docs/shapes.md has the format."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import Any
from unittest import mock

import sympy
from executorch.exir import schema
from executorch.exir.program import _program

from ._assertions import Assertions
from ._expressions import Token, Tokens, from_sympy
from ._guards import Condition
from ._inputs import Inputs

VERSION = 1


@dataclasses.dataclass
class Signature:
    """What a method's trace showed."""

    inputs: Inputs
    output_names: list[str]
    conditions: list[Condition]
    assertions: Assertions = dataclasses.field(default_factory=Assertions)

    def tokens(self, plan: Any) -> list[Token]:
        records = itertools.chain(
            _input_records(plan, self.inputs, self.conditions),
            self.assertions.records(plan),
            _name_records(plan, self.inputs.names, self.output_names),
        )
        return [VERSION, *(token for kind, body in records for token in (kind, len(body), *body))]


@contextlib.contextmanager
def signing(signatures: dict[str, Signature]) -> Iterator[None]:
    """Adds signatures to a program as it is emitted, since only then do values have numbers."""
    emit = _program.emit_program

    def emit_signed(*arguments: Any, **options: Any) -> Any:
        output = emit(*arguments, **options)
        plans = output.program.execution_plan
        plans += [
            _constant_method(f"pteron_signature.{plan.name}", signatures[plan.name].tokens(plan))
            for plan in plans
            if plan.name in signatures
        ]
        return output

    with mock.patch.object(_program, "emit_program", emit_signed):
        yield


def _name_records(plan: Any, inputs: list[str], outputs: list[str]) -> Iterator[tuple[str, Tokens]]:
    """The new values of inputs that the module changes come before its own outputs."""
    for index, name in enumerate(inputs):
        yield "input_name", [index, name]
    for index, name in enumerate(outputs, len(plan.outputs) - len(outputs)):
        if name:
            yield "output_name", [index, name]


def _input_records(
    plan: Any, inputs: Inputs, conditions: list[Condition]
) -> Iterator[tuple[str, Tokens]]:
    for index, string in inputs.strings.items():
        yield "string", [index, string]
    symbols: dict[Any, Tokens] = {}
    names: dict[str, str] = {}
    expressions = sorted(inputs.expressions(), key=lambda place: not place[2].is_Symbol)
    for index, axis, expression in expressions:
        given: Tokens = ["value", plan.inputs[index]] if axis is None else ["size", index, axis]
        name = inputs.names[index] + ("" if axis is None else f".shape[{axis}]")
        if unknown := expression.free_symbols - symbols.keys():
            (symbol,) = unknown
            symbols[symbol], names[symbol.name] = _solved(expression, symbol, given, name)
        size = from_sympy(expression, symbols)
        if axis is not None:
            yield "axis", [index, axis, *size]
            continue
        yield "integer", [index]
        if size != given:
            yield "require", [_named(f"{name} == {expression}", names), "==", *given, *size]
    for condition in conditions:
        yield "require", _requirement(condition, inputs, symbols, names)


def _solved(expression: Any, symbol: Any, given: Tokens, name: str) -> tuple[Tokens, str]:
    """A symbol, from a size that is a multiple of it plus a constant, as a derived Dim is."""
    if expression == symbol:
        return given, name
    factor, offset = map(int, sympy.Poly(expression, symbol).all_coeffs())
    return ["//", "-", *given, offset, factor], f"({(sympy.Symbol(name) - offset) / factor})"


def _requirement(
    condition: Condition, inputs: Inputs, symbols: dict[Any, Tokens], names: dict[str, str]
) -> Tokens:
    expression = condition.expression
    try:
        tokens = from_sympy(expression, symbols)
    except KeyError:  # It holds for the example, at least.
        sizes = {symbol: inputs.example_sizes[symbol] for symbol in expression.free_symbols}
        expression = sympy.And(*itertools.starmap(sympy.Eq, sizes.items()))
        tokens = from_sympy(expression, symbols)
    for exception in condition.exceptions:
        with contextlib.suppress(KeyError):
            tokens = ["max", *tokens, *from_sympy(exception, symbols)]
    if expression.is_Relational:
        expression = f"{expression.lhs} {expression.rel_op} {expression.rhs}"
    return [_named(str(expression), names), *tokens]


def _named(text: str, names: dict[str, str]) -> str:
    return re.sub(r"\bs\d+\b", lambda symbol: names.get(symbol[0], symbol[0]), text)


def _constant_method(name: str, tokens: list[Token]) -> Any:
    kinds = {int: schema.Int, float: schema.Double, str: schema.String}
    return schema.ExecutionPlan(
        name=name,
        container_meta_type=schema.ContainerMetadata("", ""),
        values=[schema.EValue(kinds[type(token)](token)) for token in tokens],
        inputs=[],
        outputs=list(range(len(tokens))),
        chains=[schema.Chain(inputs=[], outputs=[], instructions=[], stacktrace=None)],
        operators=[],
        delegates=[],
        non_const_buffer_sizes=[0],
    )
