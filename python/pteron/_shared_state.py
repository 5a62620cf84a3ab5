"""Buffers that one method writes and another uses. The exporter joins them by their names."""

from typing import Any

import torch

from ._aliased_buffers import place_of
from ._errors import ArgumentError


def written_buffers(programs: dict[str, Any]) -> dict[str, set[str]]:
    """By method. Refuses programs in which the names do not tell which buffers are the same."""
    # Only a functional program says what it writes.
    by_method = {
        name: set(each.run_decompositions({}).graph_signature.buffers_to_mutate.values())
        for name, each in programs.items()
    }
    written = set().union(*by_method.values())
    found = {
        (name, place_of((each.state_dict | each.constants)[name]))
        for each in programs.values()
        for name in each.graph_signature.buffers
    }
    for name, place in found:
        for other_name, other_place in found:
            if name in written and (name == other_name) != (place == other_place):
                raise ArgumentError(
                    f"the methods write to the buffer {name!r}, and either another module has one "
                    "of that name, or has this one under another; make them methods of one module"
                )
    return by_method


def keep_buffers_live(program: Any, names: set[str]) -> None:
    """A delegate freezes a buffer that its own method only reads, so these get a write too."""
    graph, signature = program.graph, program.graph_signature
    buffers = [
        node
        for node in graph.find_nodes(op="placeholder")
        if signature.inputs_to_buffers.get(node.name) in names and node.users
    ]
    for buffer in buffers:
        reader = next(iter(buffer.users))
        with graph.inserting_before(graph.output_node()):
            clone = graph.call_function(torch.ops.aten.clone.default, (buffer,))
            write = graph.call_function(torch.ops.aten.copy_.default, (buffer, clone))
        clone.meta = {**reader.meta, "val": buffer.meta["val"]}
        write.meta = dict(clone.meta)
    program.graph_module.recompile()
