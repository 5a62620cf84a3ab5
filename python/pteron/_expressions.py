"""Expressions as a signature holds them: flat lists, with each operation before its operands."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

Token = int | float | str
Tokens = list[Token]


def _plain(name: str) -> Callable[..., Tokens]:
    return lambda *operands: [name, *(token for operand in operands for token in operand)]


def _folded(name: str) -> Callable[..., Tokens]:
    return lambda *operands: functools.reduce(_plain(name), operands)


def _negated(a: Tokens) -> Tokens:
    return ["==", *a, 0]


def _floor(a: Tokens) -> Tokens:
    return ["-", 0, "ceil", "-", 0, *a]


# By the names of SymPy's classes, of PyTorch's, and of the functions that a graph calls on numbers.
_SPELLINGS: dict[str, Callable[..., Tokens]] = {
    "Add add": _folded("+"),
    "sub": _plain("-"),
    "Mul mul": _folded("*"),
    "neg": lambda a: ["-", 0, *a],
    "Abs abs": lambda a: ["max", *a, "-", 0, *a],
    "FloorDiv CleanDiv floordiv": _plain("//"),
    "Mod PythonMod mod": _plain("%"),
    "IntTrueDiv FloatTrueDiv truediv": _plain("/"),
    "Pow PowByNatural FloatPow pow": _plain("**"),
    "OpaqueUnaryFn_sqrt _sym_sqrt": lambda a: ["**", *a, 0.5],
    "Min sym_min And and_": _folded("min"),
    "Max sym_max Or or_": _folded("max"),
    "Not sym_not": _negated,
    "Equality eq": _plain("=="),
    "Unequality ne": lambda a, b: _negated(["==", *a, *b]),
    "StrictLessThan lt": _plain("<"),
    "StrictGreaterThan gt": lambda a, b: ["<", *b, *a],
    "LessThan le": lambda a, b: _negated(["<", *b, *a]),
    "GreaterThan ge": lambda a, b: _negated(["<", *a, *b]),
    "CeilToInt ceiling ceil": _plain("ceil"),
    "FloorToInt floor": _floor,
    "RoundToInt round": _plain("round"),
    "TruncToInt TruncToFloat trunc sym_int": _plain("trunc"),
    "ToFloat sym_float": _plain("float"),
    "Where sym_ite": _plain("if"),
    "Identity": lambda a: a,
}
OPERATIONS = {name: build for names, build in _SPELLINGS.items() for name in names.split()}


def from_sympy(expression: Any, symbols: Mapping[Any, Tokens]) -> Tokens:
    """Raises KeyError for a symbol or a function that a signature cannot hold."""
    if expression.is_Symbol:
        return symbols[expression]
    if not expression.args:
        if not expression.is_Number:
            return [int(bool(expression))]
        if expression.is_Integer:
            return [max(-(2**63), min(int(expression), 2**63 - 1))]
        return [float(expression)]
    build = OPERATIONS[type(expression).__name__]
    return build(*(from_sympy(operand, symbols) for operand in expression.args))
