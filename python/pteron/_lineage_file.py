"""Writes the file that src/debug/lineage_file.c reads."""

import collections
import dataclasses
import hashlib
import linecache
import struct
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._recorder import Operator
    from ._snapshot import Graph, Identifier, Node

FIRST_LINE = b"pteron lineage 1\n"


@dataclasses.dataclass(frozen=True)
class Method:
    name: str
    graphs: Sequence["Graph"]
    """The edge graph, then the named ones."""
    operators: Sequence["Operator"]


def encode(
    methods: Sequence[Method],
    absorbed: Mapping["Identifier", Sequence["Identifier"]],
    program_digest: str,
) -> bytes:
    graphs = [graph for method in methods for graph in method.graphs]
    nodes = [node for graph in graphs for node in graph.nodes]
    numbers = _number_identifiers(graphs)
    owned = {node.chain[0] for node in nodes}
    places = {place: at for at, place in enumerate(sorted({n.place for n in nodes if n.place}))}
    files = {file: at for at, file in enumerate(sorted({file for file, _ in places}))}

    def fields(node: "Node") -> tuple[Any, ...]:
        gone = {other for link in node.chain for other in absorbed.get(link, ())}
        return (
            *(node.name, node.target, node.module),
            _optional(places[node.place] if node.place else None),
            *(node.handle, node.role, _optional(node.item), [*node.results], [*node.inputs]),
            [numbers[link] for link in node.chain if link in numbers],
            sorted(numbers[other] for other in gone & owned),
        )

    def operator_fields(op: "Operator") -> tuple[Any, ...]:
        values = [*map(_optional, op.values)]
        return op.instruction, op.node_id + 1, op.name, [*op.cover], values, op.is_channels_last

    contents = (
        len(numbers),
        [(file, "".join(linecache.getlines(file))) for file in files],
        [(files[file], line, linecache.getline(file, line).strip()) for file, line in places],
        [
            (
                method.name,
                [(g.name, g.fingerprint, [*map(fields, g.nodes)]) for g in method.graphs],
                [*map(operator_fields, method.operators)],
            )
            for method in methods
        ],
    )
    body = program_digest.encode() + pack(contents)
    return FIRST_LINE + hashlib.sha256(body).hexdigest().encode() + body


def pack(value: int | str | tuple[Any, ...] | list[Any]) -> bytes:
    """A number takes 32 bits. A string or a list follows its length. A tuple is its fields."""
    if isinstance(value, int):
        return struct.pack("<I", value)
    if isinstance(value, str):
        encoded = value.replace("\0", "\ufffd").encode(errors="replace")
        return pack(len(encoded)) + encoded
    items = b"".join(map(pack, value))
    return pack(len(value)) + items if isinstance(value, list) else items


def _optional(index: int | None) -> int:
    return 0 if index is None else index + 1


def _number_identifiers(graphs: Sequence["Graph"]) -> dict["Identifier", int]:
    """Most of a chain lies in throwaway graphs. Only what links two graphs is kept."""
    holders = collections.Counter(
        link for graph in graphs for link in {link for node in graph.nodes for link in node.chain}
    )
    kept = dict.fromkeys(
        link
        for graph in graphs
        for node in graph.nodes
        for link in node.chain
        if link == node.chain[0] or holders[link] > 1
    )
    return {link: number for number, link in enumerate(kept)}
