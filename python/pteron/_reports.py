"""What `lineage.trace`, `compare` and `profile` return. The fields are those of their JSON."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ._errors import ArgumentError
from ._rendering import Rendering


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Provenance:
    """Where some work came from, in the order in which it is done. Without lineage it is empty."""

    module: str | None
    """The path of the first node's module, such as "layer1.0.conv1"."""
    nodes: tuple[str, ...]
    sources: tuple[SourceLine, ...]

    @property
    def lines(self) -> tuple[int, ...]:
        return tuple(source.line for source in self.sources)

    @property
    def line(self) -> int | None:
        return self.sources[0].line if self.sources else None

    @property
    def file(self) -> str | None:
        return self.sources[0].file if self.sources else None


@dataclass(frozen=True)
class TracedOperator(Provenance):
    op: str
    instruction: int
    node_id: int
    """Its place in a delegate's blob; -1 for a kernel call."""


@dataclass(frozen=True)
class Node:
    name: str
    target: str
    module: str
    source: SourceLine | None
    handle: int
    """ExecuTorch's debug handle; 0 if the export removed the node."""
    operators: tuple[TracedOperator, ...]
    """Those that do its work."""


@dataclass(frozen=True)
class Ancestry:
    """A method's operators, and the nodes of one graph that it was exported from."""

    method: str
    graph: str
    graphs: tuple[str, ...]
    """All that could be chosen."""
    nodes: Mapping[str, Node]
    operators: tuple[TracedOperator, ...]
    inserted: tuple[str, ...]
    """Nodes of the edge graph that this one lacks: quantizers, sizes and assertions."""

    def write_handles(self, exported: Any) -> None:
        """Sets `meta["debug_handle"]` on the nodes of this graph, or of a copy of it."""
        from ._snapshot import operations

        nodes = dict(operations(getattr(exported, "graph_module", exported)))
        if strangers := sorted(nodes.keys() ^ self.nodes.keys()):
            raise ArgumentError(
                f"this is not the graph {self.graph!r}, since only one of them has: "
                f"{', '.join(strangers)}; pass the graph that was recorded"
            )
        for name, node in nodes.items():
            node.meta["debug_handle"] = self.nodes[name].handle


@dataclass(frozen=True)
class Difference:
    """Elements that are the same NaN or infinity on both sides count as equal."""

    bad: bool
    max_error: float
    magnitude: float
    """The largest of the reference's finite elements."""
    mse: float
    l1: float
    """The sum of the errors."""
    snr: float
    """In decibels."""
    non_finite: int
    """NaNs and infinities that only one side has."""
    worst: tuple[int, ...]
    got: float
    expected: float


@dataclass(frozen=True)
class ComparedValue(Difference, TracedOperator):
    """A result. Its provenance takes in the operators before it that could not be compared."""

    node: str | None
    """The node whose result this is."""
    part: str | None
    """If it is no node's result: a step within one, such as "bmm 1 of 2", or "output 0"."""
    shape: tuple[int, ...]
    only_when_fused: bool
    """It is right when each operator runs alone, and wrong in the fused kernel of a normal run."""


@dataclass(frozen=True)
class Comparison:
    method: str
    graph: str | None
    operators: int
    uncompared: int
    first_bad: ComparedValue | None
    rerun: Difference | None
    """`first_bad` again, on the reference's inputs. If this is not bad, the error is drift."""
    values: tuple[ComparedValue, ...] = field(repr=False)
    _rendering: Rendering = field(repr=False, compare=False)

    def save_html(self, path: str | os.PathLike[str]) -> Path:
        return self._rendering.save("html", path)


@dataclass(frozen=True)
class Work:
    seconds: float
    flops: int
    bytes: int
    flops_per_second: float
    bytes_per_second: float


@dataclass(frozen=True)
class Dispatch(Work, Provenance):
    kernel: str
    start_seconds: float
    input_shapes: tuple[tuple[int, ...], ...]
    """As the kernel sees them: its own, then those of what is fused after it."""
    shape: tuple[int, ...]
    """Of its result."""
    operators: tuple[TracedOperator, ...]
    """The totals charge the first; the others are fused into it."""


@dataclass(frozen=True)
class Total(Work):
    name: str
    source: SourceLine | None
    dispatches: int


@dataclass(frozen=True)
class Profile(Work):
    """The median run. Totals start with the longest."""

    method: str
    graph: str | None
    device: str
    dispatches: tuple[Dispatch, ...] = field(repr=False)
    by_operator: tuple[Total, ...] = field(repr=False)
    by_module: tuple[Total, ...] = field(repr=False)
    by_line: tuple[Total, ...] = field(repr=False)
    _rendering: Rendering = field(repr=False, compare=False)

    def dispatches_of(self, node: str) -> tuple[Dispatch, ...]:
        """Those that do the work of a node of the graph."""
        return tuple(dispatch for dispatch in self.dispatches if node in dispatch.nodes)

    def save_html(self, path: str | os.PathLike[str]) -> Path:
        return self._rendering.save("html", path)

    def save_trace(self, path: str | os.PathLike[str]) -> Path:
        """Writes a trace that Perfetto opens."""
        return self._rendering.save("trace", path)

    def save_etdump(self, path: str | os.PathLike[str]) -> Path:
        """Writes an ETDump that ExecuTorch's Inspector loads."""
        return self._rendering.save("etdump", path)


def read_ancestry(rendering: Rendering) -> Ancestry:
    report = rendering.read()
    operators = tuple(_read(TracedOperator, each) for each in report["operators"])
    by_id = {(op.instruction, op.node_id): op for op in operators}
    nodes = {
        node["name"]: _read(
            Node,
            node,
            operators=tuple(by_id[op["instruction"], op["node_id"]] for op in node["operators"]),
        )
        for node in report["nodes"]
    }
    return _read(Ancestry, report, nodes=nodes, operators=operators)


def read_comparison(rendering: Rendering) -> Comparison:
    report = rendering.read()
    values = tuple(_read(ComparedValue, each) for each in report["values"])
    return _read(
        Comparison,
        report,
        values=values,
        first_bad=next((value for value in values if value.bad), None),
        rerun=report["rerun"] and _read(Difference, report["rerun"]),
        _rendering=rendering,
    )


def read_profile(rendering: Rendering) -> Profile:
    report = rendering.read()
    dispatches = tuple(
        _read(Dispatch, each, operators=tuple(_read(TracedOperator, o) for o in each["operators"]))
        for each in report["dispatches"]
    )
    totals = {
        key: tuple(_read(Total, each) for each in report[key])
        for key in ("by_operator", "by_module", "by_line")
    }
    return _read(Profile, report, dispatches=dispatches, _rendering=rendering, **totals)


_Record = TypeVar("_Record")


def _read(kind: type[_Record], report: Any, **fields: Any) -> _Record:
    """Takes from a JSON object those fields of a dataclass that are not given."""
    for each in dataclasses.fields(kind):  # type: ignore[arg-type]
        if each.name in fields:
            continue
        value = report[each.name]
        if each.name == "source":
            value = value and SourceLine(**value)
        elif each.name == "sources":
            value = [SourceLine(**source) for source in value]
        elif each.name == "input_shapes":
            value = [tuple(shape) for shape in value]
        elif each.type is float:
            value = float(value)  # JSON has NaN and infinity as strings.
        fields[each.name] = tuple(value) if isinstance(value, list) else value
    return kind(**fields)
