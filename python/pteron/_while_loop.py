"""`torch.while_loop`, which ExecuTorch cannot emit, written in line between three operators."""

from typing import Any

import torch

from ._own_operators import define


def _like_last(*arguments: Any) -> list[Any]:
    return [variable.new_empty(variable.shape) for variable in arguments[-1]]


# Each gives the loop's variables anew, so that what follows it cannot move ahead of it.
_begin = define("while_begin(Tensor[] initial) -> Tensor[]", _like_last)
_test = define("while_test(Tensor goes_on, Tensor[] variables) -> Tensor[]", _like_last)
_end = define("while_end(Tensor[] next, Tensor[] variables) -> Tensor[]", _like_last)


def _in_line(condition: Any, body: Any, initial: Any, constants: Any) -> tuple[Any, ...]:
    def as_given(variables: Any) -> list[Any]:
        pairs = zip(variables, initial, strict=True)
        return [
            variable if torch.is_tensor(first) else variable.item() for variable, first in pairs
        ]

    def call(part: Any, variables: Any) -> Any:
        # Through an interpreter, each operator keeps its source line.
        return torch.fx.Interpreter(part).run(*as_given(variables), *constants)

    variables = _begin([_as_tensor(each) for each in initial])
    variables = _test(_as_tensor(call(condition, variables)), variables)
    return tuple(as_given(_end([_as_tensor(each) for each in call(body, variables)], variables)))


class _InLine(torch._ops.HigherOrderOperator):  # type: ignore[misc]
    """Only a node of this kind may have graphs for arguments."""

    def __call__(self, *arguments: Any) -> Any:
        return _in_line(*arguments)


IN_LINE = _InLine("while_loop_in_line")


def _as_tensor(value: Any) -> Any:
    if isinstance(value, bool | torch.SymBool):
        value = torch.sym_ite(value, 1, 0)
    return value if torch.is_tensor(value) else torch.scalar_tensor(value, dtype=torch.int64)
