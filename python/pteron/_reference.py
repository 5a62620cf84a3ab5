"""Runs an exported program in PyTorch, and writes what each of its nodes gives."""

import dataclasses
import io
import struct
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from ._errors import ArgumentError
from ._lineage_file import pack
from ._snapshot import fingerprint, operations
from ._steps import Steps, can_repeat, has_steps, laid_out_as
from ._tensors import plain_input

FIRST_LINE = b"pteron reference 1\n"
_BLOCKS = ("wrap_with_set_grad_enabled", "wrap_with_autocast")


@dataclasses.dataclass(frozen=True)
class Naming:
    """The graph that a reference is written for, which need not be the one that runs."""

    fingerprint: str
    nodes: Mapping[str, str]
    """From a node that runs to its name in that graph. Others are not written."""


def write_reference(file: BinaryIO, program: Any, args: Sequence[Any]) -> None:
    if not isinstance(program, torch.export.ExportedProgram):
        raise ArgumentError(
            f"the reference is a {type(program).__name__}; pass what torch.export.export returns"
        )
    inputs = pytree.tree_leaves(tuple(args))
    module = program.graph_module
    naming = Naming(fingerprint(module), {name: name for name, _ in operations(module)})
    write_run(file, program, inputs, range(len(inputs)), naming)


def write_run(
    file: BinaryIO, program: Any, inputs: Sequence[Any], order: Sequence[int], naming: Naming
) -> None:
    """`order` gives the places among `inputs` of those that the .pte takes, in its order."""
    arguments = _arguments(program, inputs)
    file.write(FIRST_LINE + pack((naming.fingerprint, len(order))))
    for index, place in enumerate(order):
        _write_tensor(file, "", index, inputs[place])
    with torch.no_grad():
        outputs = _Writer(program.graph_module, file, naming.nodes).run(*arguments)
    specs = zip(outputs, program.graph_signature.output_specs, strict=True)
    returned = [value for value, spec in specs if spec.kind == OutputKind.USER_OUTPUT]
    for index, value in enumerate(returned):
        _write_tensor(file, "output", index, value)
    file.write(_heading("", 0, 0))


class _Writer(torch.fx.Interpreter):  # type: ignore[misc]
    """Tensors are written as they are made, so that they are never all in memory."""

    def __init__(
        self, module: Any, file: BinaryIO, names: Mapping[str, str], path: str = ""
    ) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._file, self._names, self._path = file, names, path
        self._as_exported: dict[Any, Any] = {}
        """Live values, with the strides that they have once the graph is spelled out."""

    def run_node(self, node: Any) -> Any:
        try:
            value = super().run_node(node)
        except ArgumentError:
            raise
        except Exception as error:
            raise ArgumentError(f"the reference fails at {node.name}: {error}") from error
        if node.op == "call_function" and (name := self._names.get(self._path + node.name)):
            self._write(name, value if isinstance(value, tuple | list) else [value])
            self._write_steps(name, node, value)
        return value

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        """A block under `no_grad` or `autocast` is a graph of its own, which runs once."""
        if str(target) in _BLOCKS:
            args = [self._entered(x) if isinstance(x, torch.fx.GraphModule) else x for x in args]
        return super().call_function(target, args, kwargs)

    def _entered(self, block: Any) -> Any:
        name = next(name for name, part in self.module.named_children() if part is block)
        return _Writer(block, self._file, self._names, f"{self._path}{name}.").run

    def _write_steps(self, name: str, node: Any, value: Any) -> None:
        self._as_exported = {n: x for n, x in self._as_exported.items() if n in self.env}
        is_laid_out = any(source in self._as_exported for source in node.all_input_nodes)
        if not can_repeat(node.target) or not (is_laid_out or has_steps(node.target)):
            return
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self._operand)
        try:
            with Steps() as steps:
                spelled_out = node.target(*args, **kwargs)
        except Exception:
            return  # The node has its result. The report counts its steps as not compared.
        for step, results in steps.inner():
            self._write(f"{name}/{step}", results)
        if (laid_out := laid_out_as(value, spelled_out)) is not value:
            self._as_exported[node] = laid_out

    def _operand(self, node: Any) -> Any:
        """A product takes other steps if a factor wants a gradient, and in an export none does."""
        value = self._as_exported.get(node, self.env[node])
        return value.detach() if isinstance(value, torch.Tensor) else value

    def _write(self, name: str, results: Sequence[Any]) -> None:
        for index, item in enumerate(results):
            if isinstance(item, torch.Tensor):
                _write_tensor(self._file, name, index, item)


def _arguments(program: Any, inputs: Sequence[Any]) -> list[Any]:
    """Inputs and buffers are copied, since the graph can change them in place."""
    specs = program.graph_signature.input_specs
    wanted = sum(spec.kind == InputKind.USER_INPUT for spec in specs)
    if len(inputs) != wanted:
        raise ArgumentError(f"the reference takes {wanted} inputs, and got {len(inputs)}")
    given = iter(inputs)
    stored = {**program.constants, **program.state_dict}
    arguments = []
    for spec, node in zip(specs, program.graph.find_nodes(op="placeholder"), strict=True):
        value = next(given) if spec.kind == InputKind.USER_INPUT else stored[spec.target]
        if isinstance(value, np.ndarray):
            value = torch.tensor(value)
        elif isinstance(value, torch.Tensor) and spec.kind != InputKind.PARAMETER:
            value = value.clone()
        declared = node.meta.get("val")
        if isinstance(value, torch.Tensor) and isinstance(declared, torch.Tensor):
            value = value.to(declared.dtype)  # As a run takes any dtype of the right kind.
        arguments.append(value)
    return arguments


def _write_tensor(file: BinaryIO, node: str, index: int, value: Any) -> None:
    try:
        array = plain_input(value, index)
    except ArgumentError:
        if not node:
            raise
        return  # Complex numbers, say. The report counts the node as not compared.
    contents = io.BytesIO()
    np.save(contents, array)
    file.write(_heading(node, index, contents.tell()))
    file.write(contents.getbuffer())


def _heading(node: str, index: int, size: int) -> bytes:
    return pack((node, index)) + struct.pack("<Q", size)
