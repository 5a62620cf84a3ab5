"""Makes a reference of a module or an ExportedProgram, on the inputs that `compare` was given."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from . import _bindings
from ._alignment import Alignment
from ._call import Call
from ._errors import ArgumentError
from ._example import leaf_names
from ._methods import find_examples
from ._program import Program
from ._recorder import Recorder, is_recording
from ._reference import Naming, write_reference, write_run
from ._reports import Ancestry
from ._trace import Trace


class LiveReference:
    def __init__(
        self,
        model: Any,
        program: Program,
        method: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> None:
        self.is_module = isinstance(model, torch.nn.Module)
        if not self.is_module and not isinstance(model, torch.export.ExportedProgram):
            raise ArgumentError(
                f"the reference is a {type(model).__name__}; pass a torch.nn.Module, an "
                "ExportedProgram, or the path of a saved reference"
            )
        if method not in program.methods:
            raise ArgumentError(
                f"there is no method {method!r}; choose one of: {', '.join(program.methods)}"
            )
        self._model, self._program, self._method = model, program, method
        self._call = tuple(args), dict(kwargs)

    def write(self, path: Path, ancestry: Ancestry | None) -> Alignment | None:
        """A module is traced anew, at these shapes, and its nodes take the names of `ancestry`."""
        with path.open("wb") as file:
            if not self.is_module:
                leaves = pytree.tree_leaves(self._call)
                write_reference(file, self._model, [leaves[at] for at in self._order(*self._call)])
                return None
            args, kwargs = self._as_tensors(*self._as_module_takes(*self._call))
            exported = self._trace(args, kwargs)
            alignment = Alignment(exported.graph_module, ancestry) if ancestry else None
            naming = alignment.naming if alignment else Naming("", {})
            inputs = pytree.tree_leaves((args, kwargs))
            write_run(file, exported, inputs, self._order(args, kwargs), naming)
            return alignment

    def _order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[int]:
        """For each input of the file, its place among the leaves of a call."""
        places = list(range(len(pytree.tree_leaves(args))))
        named = {name: at for at, name in enumerate(leaf_names(kwargs), len(places))}
        return Call(self._program, self._method).in_order(places, named) if named else places

    def _as_module_takes(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A file has the order of its example's keywords, which need not be the parameters'."""
        self._order(args, kwargs)  # Refuses a wrong name in the caller's own terms.
        names = [value.name or "" for value in self._program.methods[self._method].inputs]
        callee = getattr(self._model, self._callee)
        parameters = list(inspect.signature(getattr(callee, "forward", callee)).parameters)
        if len(args) > len(names) or not all(name.isidentifier() for name in names[: len(args)]):
            return args, kwargs
        for at, name in enumerate(names[: len(args)]):
            if name in parameters and parameters.index(name) != at:
                return args[:at], dict(zip(names[at:], args[at:], strict=False)) | kwargs
        return args, kwargs

    def _as_tensors(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A run takes arrays, of any dtype of the right kind. The module takes the declared one."""
        leaves, structure = pytree.tree_flatten((args, kwargs))
        info, order = self._program.infos[self._method], self._order(args, kwargs)
        if len(order) != info.input_count:
            raise ArgumentError(f"the method takes {info.input_count} inputs, and got {len(order)}")
        for at, declared in zip(order, info.inputs[: info.input_count], strict=True):
            if isinstance(leaves[at], np.ndarray):
                leaves[at] = torch.tensor(np.array(leaves[at], order="C"))
            dtype = getattr(torch, _bindings.DTYPE_NAMES[declared.dtype])
            if (
                torch.is_tensor(leaves[at])
                and leaves[at].is_floating_point() == dtype.is_floating_point
            ):
                leaves[at] = leaves[at].to(dtype)
        return pytree.tree_unflatten(leaves, structure)

    @property
    def _callee(self) -> str:
        """Each method of a file can be another module's `forward`."""
        return self._method if callable(getattr(self._model, self._method, None)) else "forward"

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = self._callee
        example = find_examples(self._model, {name: args}, {name: kwargs}, None)[name]
        lines = contextlib.nullcontext() if is_recording() else Recorder().watching_traces()
        with lines, _in_eval_mode(example.module), torch.no_grad():
            try:
                return Trace(example).exported
            except Exception as error:
                raise ArgumentError(
                    f"the reference, a {type(self._model).__name__}, cannot be traced on these "
                    f"inputs: {error}"
                ) from error


@contextlib.contextmanager
def _in_eval_mode(module: Any) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for part in module.modules():
            stack.callback(setattr, part, "training", part.training)
            part.training = False
        yield
