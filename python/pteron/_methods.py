"""From the forms that `pteron.export` takes to an example for each method."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any
from unittest import mock

import torch
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils._sympy.value_ranges import bound_sympy

from ._errors import ArgumentError
from ._example import Dims, Example


def find_examples(source: Any, args: Any, kwargs: Any, shapes: Any) -> dict[str, Example]:
    """With several methods, each of the arguments is a mapping from their names."""
    if not isinstance(source, Mapping) and not isinstance(args, Mapping):
        return {"forward": _example(source, args, kwargs, shapes)}

    names = list(source if isinstance(source, Mapping) else args)
    if not names or not all(isinstance(name, str) for name in names):
        raise ArgumentError("there are no methods' names; pass a mapping from strings")
    given = {"args": args or {}, "kwargs": kwargs or {}, "dynamic_shapes": shapes or {}}
    for what, mapping in given.items():
        if not isinstance(mapping, Mapping) or not mapping.keys() <= set(names):
            raise ArgumentError(
                f"with several methods, {what} is a mapping from their names; "
                f"use only {', '.join(names)}"
            )
    return {
        name: _example(
            source[name] if isinstance(source, Mapping) else _calling(source, name),
            given["args"].get(name, ()),
            given["kwargs"].get(name),
            given["dynamic_shapes"].get(name),
        )
        for name in names
    }


def _calling(module: Any, name: str) -> Any:
    """The module, with that method or submodule as its `forward`. They share all their tensors."""
    if name == "forward":
        return module
    if not isinstance(module, torch.nn.Module) or not callable(getattr(module, name, None)):
        raise ArgumentError(
            f"{type(module).__name__} has no method {name!r}; args is a mapping only for several "
            "methods, so pass inputs by name as kwargs"
        )
    return _Calling(module, getattr(module, name))


class _Calling(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, module: Any, method: Any) -> None:
        super().__init__()
        for table in ("_modules", "_parameters", "_buffers", "_non_persistent_buffers_set"):
            object.__setattr__(self, table, getattr(module, table))

        def forward(*args: Any, **kwargs: Any) -> Any:
            with mock.patch.object(module, "training", False):
                return method(*args, **kwargs)

        self.forward = functools.wraps(getattr(method, "forward", method))(forward)


def _example(source: Any, args: Any, kwargs: Any, shapes: Any) -> Example:
    if not isinstance(args, tuple | list):
        raise ArgumentError(f"args is a {type(args).__name__}; pass a tuple, such as (x,)")
    if not isinstance(kwargs, Mapping | None):
        raise ArgumentError(f"kwargs is a {type(kwargs).__name__}; pass a mapping from names")
    if isinstance(source, ExportedProgram):
        if args or kwargs or shapes is not None:
            raise ArgumentError(
                "an ExportedProgram has its own examples and dynamic shapes; pass () for args"
            )
        return _retrace(source)
    if not isinstance(source, torch.nn.Module):
        raise ArgumentError(
            f"cannot export a {type(source).__name__}; pass a torch.nn.Module or an ExportedProgram"
        )
    return _with_own_tensors(Example(source, tuple(args), dict(kwargs or {}), shapes))


def _with_own_tensors(example: Example) -> Example:
    """Copying parts a tensor that is given twice, which the exporter would take for one input."""
    shapes = example.dynamic_shapes
    if isinstance(shapes, torch.export.ShapesCollection | torch.export.AdditionalInputs):
        shapes = shapes.dynamic_shapes(example.module, example.args, example.kwargs)
    copies = [_declarable(x) if isinstance(x, torch.Tensor) else x for x in example.leaves]
    return dataclasses.replace(example.with_leaves(copies), dynamic_shapes=shapes)


def _declarable(tensor: Any) -> Any:
    """A copy in a layout that a program can declare."""
    channels_last = not tensor.is_contiguous() and tensor.is_contiguous(
        memory_format=torch.channels_last
    )
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return tensor.detach().clone(memory_format=layout)


def _retrace(program: ExportedProgram) -> Example:
    """Its module checks all that its trace rested on, so tracing that finds the same again."""
    if program.example_inputs is None:
        raise ArgumentError("the ExportedProgram has lost its example_inputs; set them again")
    example = _with_own_tensors(Example(program.module(), *program.example_inputs))
    placeholders = program.graph.find_nodes(op="placeholder")
    values = [
        node.meta["val"]
        for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True)
        if spec.kind == InputKind.USER_INPUT
    ]
    dims = {i: own for i, value in enumerate(values) if (own := _dims_of(value, program))}
    return example.with_dims(dims) if dims else example


def _dims_of(value: Any, program: ExportedProgram) -> Dims:
    dims: Dims = {}
    for axis, size in [(None, value), *enumerate(getattr(value, "shape", ()))]:
        if isinstance(size, torch.SymInt):
            span = bound_sympy(size.node.expr, program.range_constraints)
            # PyTorch writes 2 for a size that has no least.
            least = int(span.lower) if span.lower > 2 else None
            most = int(span.upper) if span.upper.is_Integer else None
            dims[axis] = Dim.DYNAMIC(min=least, max=most)
    return dims
