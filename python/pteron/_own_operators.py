"""Operators that only Pteron runs, for what ExecuTorch has no way to write."""

import functools
from collections.abc import Callable
from typing import Any

import torch

library = torch.library.Library("pteron", "FRAGMENT")
_libraries = {"pteron": library}


def define(schema: str, fake: Callable[..., Any]) -> Any:
    """Returns a new operator, which can be traced and emitted but not computed.

    Args:
        schema: Its name, arguments and results.
        fake: Makes results of the right shapes.
    """
    name = library.define(schema)
    torch.library.register_fake(f"pteron::{name}", fake, lib=library)
    operator = getattr(torch.ops.pteron, name).default
    declare_out_variant(operator)
    return operator


@functools.cache
def declare_out_variant(operator: Any) -> None:
    """ExecuTorch emits only operators that can be handed their results."""
    if "out" in operator.overloadpacket.overloads():
        return
    name, _, signature = str(operator._schema).partition("(")
    arguments = signature.rpartition(") ->")[0]
    returned = [str(result.type) for result in operator._schema.returns]
    if returned == ["List[Tensor]"]:
        given, results = "Tensor(a!)[] out", "()"
    else:
        types = [f"Tensor({chr(ord('a') + i)}!)" for i in range(len(returned))]
        given = ", ".join(f"{each} out{i}" for i, each in enumerate(types))
        results = f"({', '.join(types)})"
    if operator.namespace not in _libraries:
        _libraries[operator.namespace] = torch.library.Library(operator.namespace, "FRAGMENT")
    _libraries[operator.namespace].define(f"{name}.out({arguments}, *, {given}) -> {results}")
