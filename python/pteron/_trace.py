"""Traces a module, and notes the decisions on sizes that the trace rests on.

PyTorch lists most of them as guards. But it takes every dynamic size to be at least 2, and lists
nothing that follows from that, so `if x.shape[0] == 1` leaves no trace. And it lists its own
questions about memory layout, which mean nothing to Pteron.
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any
from unittest import mock

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import uninteresting_files

from ._aliased_buffers import rejoin_aliased_buffers
from ._example import Example
from ._inputs import Inputs

_TORCH = f"{Path(torch.__file__).parent}{os.sep}"
_GO_BETWEENS = ("__bool__", "sym_max", "sym_min", "_tensor_min_max")
_LAYOUT_FILE = re.compile(r"(torch.{,2}_prims_common|executorch.exir.tensor\.py)")
_LAYOUT_FUNCTION = re.compile(
    r"contiguous|stride|channels_last|memory_format|dim_order|broadcast|infer_size|should_fold"
    r"|^expand$|view_helper|view_meta|collapse_view|^matmul$"
)

# So that a guard is put down to the code that asked, and not to the recording.
uninteresting_files().add(__file__)


class Trace:
    def __init__(self, example: Example) -> None:
        self._noted: list[Any] = []
        self.may_test_for_empty = False
        """SymPy takes sizes to be positive, so such a test is answered before it can be noted."""
        with self._recording(), _without_caches(example.module):
            self.exported = torch.export.export(
                example.module, example.args, example.kwargs, dynamic_shapes=example.dynamic_shapes
            )
        rejoin_aliased_buffers(example.module, self.exported)
        self.inputs = Inputs(example, self.exported)
        self.decisions = self._find_decisions()

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        decide, check = torch.SymBool.__bool__, torch._check_with

        def noting_decide(condition: Any) -> bool:
            outcome: bool = decide(condition)
            self._note(condition, outcome, _asker(sys._getframe(1)))
            return outcome

        def noting_check(error: Any, condition: Any, message: Any) -> None:
            check(error, condition, message)
            if isinstance(condition, torch.SymBool):
                self._note(condition, True, _asker(sys._getframe(2)))

        def noting(choose: Any) -> Any:
            def noting_choose(size: Any, other: Any) -> Any:
                if isinstance(other, int):
                    self._note_answered(_asker(sys._getframe(1)))
                return choose(size, other)

            return noting_choose

        size = torch.SymInt
        with (
            mock.patch.object(torch.SymBool, "__bool__", noting_decide),
            mock.patch.object(torch, "_check_with", noting_check),
            mock.patch.object(size, "__sym_max__", noting(size.__sym_max__)),
            mock.patch.object(size, "__sym_min__", noting(size.__sym_min__)),
        ):
            yield

    def _note(self, condition: Any, outcome: bool, asker: CodeType) -> None:
        expression = condition.node.expr
        if not expression.free_symbols:
            self._note_answered(asker)
        elif not _is_about_layout(asker.co_filename, asker.co_name):
            self._noted.append(expression if outcome else sympy.Not(expression))

    def _note_answered(self, asker: CodeType) -> None:
        self.may_test_for_empty |= not asker.co_filename.startswith(_TORCH)

    def _find_decisions(self) -> list[Any]:
        shape_env, known = self.inputs.shape_env, self.inputs.example_sizes.keys()
        if not shape_env:
            return []
        guards = [guard.expr for guard in shape_env.guards if not _guards_layout(guard)]
        replaced = dict.fromkeys(map(shape_env.replace, dict.fromkeys([*guards, *self._noted])))
        return [e for e in replaced if e.free_symbols and e.free_symbols <= known]


def _without_caches(module: Any) -> Any:
    """A transformers model returns its cache too, which is no tensor. For a `with`."""

    def drop(_module: Any, _args: Any, result: Any) -> Any:
        caches = sys.modules.get("transformers.cache_utils")
        if caches is None or not isinstance(result, dict | tuple):
            return result
        items = result.items() if isinstance(result, dict) else enumerate(result)
        kept = {key: value for key, value in items if not isinstance(value, caches.Cache)}
        if len(kept) == len(result):
            return result
        return kept if isinstance(result, dict) else tuple(kept.values())

    return module.register_forward_hook(drop)


def _asker(frame: FrameType) -> CodeType:
    while frame.f_code.co_name in _GO_BETWEENS and frame.f_back:
        frame = frame.f_back
    return frame.f_code


def _is_about_layout(file: str, function: str) -> bool:
    return bool(
        _LAYOUT_FILE.search(file) or (file.startswith(_TORCH) and _LAYOUT_FUNCTION.search(function))
    )


def _guards_layout(guard: Any) -> bool:
    place = guard.sloc.framework_loc
    if not hasattr(place, "filename"):
        return False
    # C++ shows only as its caller. It asks whether a size is 1 to work out strides and broadcasts.
    is_native = place.filename == torch._ops.__file__
    tests_for_one = isinstance(guard.expr, sympy.Ne) and guard.expr.rhs == 1
    return (is_native and tests_for_one) or _is_about_layout(place.filename, place.name)
