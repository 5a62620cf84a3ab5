"""Runs an exported program in PyTorch, and writes what each of its nodes gives."""

import io
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import torch
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from ._errors import ArgumentError
from ._lineage_file import pack
from ._snapshot import fingerprint
from ._tensors import plain_input

FIRST_LINE = b"pteron reference 1\n"


def write_reference(file: BinaryIO, program: Any, args: Sequence[Any]) -> None:
    """Tensors are written as they are made, so that they are never all in memory."""
    if not isinstance(program, torch.export.ExportedProgram):
        raise ArgumentError(
            f"the reference is a {type(program).__name__}; pass what torch.export.export returns"
        )
    inputs = pytree.tree_leaves(tuple(args))
    arguments = _arguments(program, inputs)
    file.write(FIRST_LINE + pack((fingerprint(program.graph_module), len(inputs))))
    for index, value in enumerate(inputs):
        _write_tensor(file, "", index, value)

    class Writer(torch.fx.Interpreter):  # type: ignore[misc]
        def run_node(self, node: Any) -> Any:
            try:
                value = super().run_node(node)
            except Exception as error:
                raise ArgumentError(f"the reference fails at {node.name}: {error}") from error
            if node.op == "call_function":
                for index, item in enumerate(value if isinstance(value, tuple | list) else [value]):
                    if isinstance(item, torch.Tensor):
                        _write_tensor(file, node.name, index, item)
            return value

    writer = Writer(program.graph_module)
    writer.extra_traceback = False
    with torch.no_grad():
        writer.run(*arguments)
    file.write(_heading("", 0, 0))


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
