"""LSTM, GRU and RNN layers at any length. PyTorch would unroll them for the example's."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.nn import functional

from ._own_operators import define, library

CELLS = ("lstm", "gru", "rnn_tanh", "rnn_relu")
"""PyTorch's operators, in the order in which `pteron::recurrence` numbers them."""


def _shapes(projected: Any, weights: Any, *_: Any) -> tuple[Any, Any]:
    length, batch, width = projected.shape[0], projected.shape[1], weights.shape[1]
    return projected.new_empty(length, batch, width), projected.new_empty(batch, width)


def _compute(projected: Any, weights: Any, state: Any, bias: Any, cell: int) -> tuple[Any, Any]:
    """For `compare`, which runs the exported graph in PyTorch."""
    hidden, memory, history = state[0], state[-1], []
    for given in projected:
        recalled = functional.linear(hidden, weights)
        if CELLS[cell] == "lstm":
            admit, keep, fresh, show = (given + recalled).chunk(4, 1)
            memory = keep.sigmoid() * memory + admit.sigmoid() * fresh.tanh()
            hidden = show.sigmoid() * memory.tanh()
        elif CELLS[cell] == "gru":
            reset, keep, _ = (given + recalled).sigmoid().chunk(3, 1)
            fresh = (given.chunk(3, 1)[2] + reset * (recalled.chunk(3, 1)[2] + bias)).tanh()
            memory = hidden = fresh + keep * (hidden - fresh)
        else:
            gates = given + recalled
            memory = hidden = gates.tanh() if CELLS[cell] == "rnn_tanh" else gates.relu()
        history.append(hidden)
    return torch.stack(history), memory


# Takes [steps, batch, gates] with the inputs' share of each gate. Gives the hidden state after each
# step, and an LSTM's last cell. `bias` is the part of a GRU's that the reset gate scales.
_recurrence = define(
    "recurrence(Tensor projected, Tensor weights, Tensor state, Tensor bias, int cell)"
    " -> (Tensor, Tensor)",
    _shapes,
)
library.impl("recurrence", _compute, "CPU")


@contextlib.contextmanager
def without_unrolling(unless_static: bool) -> Iterator[None]:
    """While it lasts, PyTorch's recurrent layers are traced as `pteron::recurrence`."""

    def choose(cell: str, unrolled: Any, x: Any, *rest: Any) -> Any:
        is_packed = not isinstance(rest[2], bool)
        is_static = isinstance(x.shape[bool(rest[-1])], int)
        if is_packed or x.dtype == torch.float64 or (unless_static and is_static):
            return unrolled(x, *rest)
        return stack_of_layers(cell, x, *rest)

    with contextlib.ExitStack() as patches:
        for cell in CELLS:
            chosen = functools.partial(choose, cell, getattr(torch._VF, cell))
            patches.enter_context(mock.patch.object(torch._VF, cell, chosen))
        yield


def stack_of_layers(cell: str, x: Any, initial: Any, parameters: Any, *options: Any) -> Any:
    """Takes and gives what PyTorch's operator for that cell does."""
    has_biases, layers, _dropout, _is_training, is_bidirectional, is_batch_first = options
    states = list(initial) if cell == "lstm" else [initial]
    directions = 1 + is_bidirectional
    each = len(parameters) // (layers * directions)
    x = x.transpose(0, 1) if is_batch_first else x
    finals = []
    for layer in range(layers):
        outputs = []
        for is_backward in range(directions):
            at = layer * directions + is_backward
            history, final = _layer(
                cell,
                x.flip(0) if is_backward else x,
                [state[at] for state in states],
                parameters[at * each : (at + 1) * each],
                has_biases,
            )
            outputs.append(history.flip(0) if is_backward else history)
            finals.append(final)
        x = torch.cat(outputs, 2) if is_bidirectional else outputs[0]
    return x.transpose(0, 1) if is_batch_first else x, *map(torch.stack, zip(*finals, strict=True))


def _layer(cell: str, x: Any, state: list[Any], parameters: Any, has_biases: bool) -> Any:
    for_inputs, for_hidden, *rest = parameters
    width = state[-1].shape[1]
    bias, reset_bias = None, x.new_zeros(width)
    if has_biases:
        bias, hidden_bias, *rest = rest
        if cell == "gru":
            reset_bias = hidden_bias[2 * width :]
            hidden_bias = functional.pad(hidden_bias[: 2 * width], (0, width))
        bias = bias + hidden_bias
    projected = functional.linear(x, for_inputs, bias)

    # An LSTM's projection moves out of the loop. The first state is already projected.
    if rest:
        is_first = torch.arange(x.shape[0])[:, None, None] == 0
        projected = projected + torch.where(is_first, functional.linear(state[0], for_hidden), 0)
        for_hidden, state = for_hidden @ rest[0], [torch.zeros_like(state[1]), state[1]]
    history, memory = _recurrence(
        projected, for_hidden, torch.stack(state), reset_bias, CELLS.index(cell)
    )
    history = functional.linear(history, rest[0]) if rest else history
    return history, [history[-1], memory][: len(state)]
