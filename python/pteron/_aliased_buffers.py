"""Buffers that a module also reaches through a plain object, as with transformers' caches.

The tracer takes each such tensor for a constant of its own, and then cannot export writes to it.
"""

from typing import Any

import torch
from torch.export.graph_signature import InputKind


def rejoin_aliased_buffers(module: Any, exported: Any) -> None:
    """Makes the program use the buffer in place of each constant that is the same tensor."""
    specs = exported.graph_signature.input_specs
    inputs = list(zip(specs, exported.graph.find_nodes(op="placeholder"), strict=True))
    tensors = dict(module.named_buffers(remove_duplicate=False))
    buffers = {
        place_of(tensors[spec.target]): node
        for spec, node in inputs
        if spec.kind == InputKind.BUFFER and spec.target in tensors
    }
    for spec, node in inputs:
        if spec.kind != InputKind.CONSTANT_TENSOR:
            continue
        if buffer := buffers.get(place_of(exported.constants[spec.target])):
            node.replace_all_uses_with(buffer)
            exported.graph.erase_node(node)
            specs.remove(spec)
            del exported.constants[spec.target]
    exported.graph_module.recompile()


def place_of(tensor: torch.Tensor) -> object:
    """What two tensors have in common only if they are the same elements in memory."""
    if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or not tensor.data_ptr():
        return id(tensor)
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
