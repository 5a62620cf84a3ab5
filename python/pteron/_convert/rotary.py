"""Makes a model's rotary angles a table, which Pteron fills once, at load."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.nn import functional


def fix_frequencies(model: Any) -> None:
    """Within the context they never change, but the test for that cannot be traced."""
    for module in _embeddings(model):
        if module.rope_type in ("dynamic", "longrope"):
            module.rope_type = "default"


@contextlib.contextmanager
def from_tables(model: Any, positions: Any, context: int) -> Iterator[None]:
    """Since `positions` count up, Pteron reads their rows in place, with no dispatch."""

    def looking_up(compute: Any) -> Any:
        def forward(x: Any, position_ids: Any, *rest: Any, **named: Any) -> Any:
            if position_ids is positions:
                tables = compute(x, torch.arange(context)[None], *rest, **named)
                if isinstance(tables, tuple) and all(t.shape[:-1] == (1, context) for t in tables):
                    return tuple(functional.embedding(positions, table[0]) for table in tables)
            return compute(x, position_ids, *rest, **named)

        return forward

    with contextlib.ExitStack() as patches:
        for module in _embeddings(model):
            patches.enter_context(mock.patch.object(module, "forward", looking_up(module.forward)))
        yield


def _embeddings(model: Any) -> list[Any]:
    return [module for module in model.modules() if hasattr(module, "rope_type")]
