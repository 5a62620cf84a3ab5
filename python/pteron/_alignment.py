"""Pairs the nodes of a module's new trace with those that the lineage has.

Names do not serve: they count the nodes that work out sizes, which a trace at fixed shapes lacks,
and one new line renames all that follow it. So nodes are paired as the lines of two texts are.
"""

import collections
import dataclasses
import difflib
import linecache
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._reference import Naming
from ._reports import Ancestry, Comparison, SourceLine
from ._snapshot import fingerprint_of_names, module_path, operations, source_place, target_name

# A trace leaves these out wherever its shapes and strides make them do nothing.
_OPTIONAL = re.compile(r"aten\.(slice|alias|contiguous|to|expand|view|reshape|detach_?|clone)\.")
_NO_TENSOR = re.compile(r"aten\.(sym_|_assert|item\.|_local_scalar)")


@dataclasses.dataclass(frozen=True)
class _Entry:
    """A node of either graph."""

    name: str
    target: str
    module: str
    source: SourceLine | None

    @property
    def deed(self) -> Hashable:
        return self.module, self.target

    @property
    def spelling(self) -> Hashable:
        return self.deed, self.source and self.source.text

    @property
    def is_work(self) -> bool:
        is_operator = self.target.count(".") == 2 and not _NO_TENSOR.match(self.target)
        return is_operator and not _OPTIONAL.match(self.target)

    def __str__(self) -> str:
        at = self.source
        return f"{self.target} ({at.file}:{at.line}: {at.text})" if at else self.target


class Alignment:
    def __init__(self, module: Any, ancestry: Ancestry) -> None:
        self._module, self._ancestry = module, ancestry
        self._nodes = dict(operations(module))
        self._new = [_entry(name, node) for name, node in self._nodes.items() if _is_tensor(node)]
        self._old = [_Entry(n.name, n.target, n.module, n.source) for n in ancestry.nodes.values()]
        new, old = _without_ambiguous(self._new, self._old)
        self._pairs = dict(_pair(new, old, [lambda x: x.spelling, lambda x: x.deed]))
        self.naming = Naming(fingerprint_of_names(ancestry.nodes), self._pairs)

    def describe_change(self) -> str | None:
        """The first operator that only the module has, and the first that only the file has."""
        paired = set(self._pairs.values())
        added = [x for x in self._new if x.is_work and x.name not in self._pairs]
        removed = [
            x
            for x in self._old
            if x.is_work and x.name not in paired and self._ancestry.nodes[x.name].operators
        ]
        sides = {"the module": added, f"the graph {self._ancestry.graph!r}": removed}
        changes = [f"only {side} has {own[0]}" for side, own in sides.items() if own]
        if not changes:
            return None
        return f"the module's code differs from what was exported: {', and '.join(changes)}"

    def cite_new_lines(self, report: Comparison) -> Comparison:
        """The file has no operator for a new line, so it is the next one that differs."""
        bad = report.first_bad
        if bad is None:
            return report
        readers = [self._nodes[new] for new, old in self._pairs.items() if old == bad.node]
        lines = self._new_lines_before(readers or [self._module.graph.output_node()])
        cited = dataclasses.replace(bad, sources=tuple(dict.fromkeys([*lines, *bad.sources])))
        values = tuple(cited if value is bad else value for value in report.values)
        return dataclasses.replace(report, first_bad=cited, values=values)

    def _new_lines_before(self, readers: Sequence[Any]) -> list[SourceLine]:
        unpaired = {self._nodes[x.name]: x for x in self._new if x.name not in self._pairs}
        reached: set[Any] = set()
        pending = list(readers)
        while pending:
            sources = {x for x in pending.pop().all_input_nodes if x in unpaired} - reached
            reached |= sources
            pending += sources
        return [x.source for n, x in unpaired.items() if n in reached and x.is_work and x.source]


def _is_tensor(node: Any) -> bool:
    return any(isinstance(x, torch.Tensor) for x in pytree.tree_leaves(node.meta.get("val")))


def _entry(name: str, node: Any) -> _Entry:
    place = source_place(node)
    source = SourceLine(*place, linecache.getline(*place).strip()) if place else None
    return _Entry(name, target_name(node), module_path(node), source)


def _without_ambiguous(*graphs: Sequence[_Entry]) -> Iterator[list[_Entry]]:
    """If a line has two slices in one graph and one in the other, nothing tells which it is."""
    first, second = (collections.Counter(x.spelling for x in graph) for graph in graphs)
    ambiguous = {key for key in first.keys() & second.keys() if first[key] != second[key]}
    for graph in graphs:
        yield [x for x in graph if not (_OPTIONAL.match(x.target) and x.spelling in ambiguous)]


def _pair(
    new: Sequence[_Entry], old: Sequence[_Entry], keys: Sequence[Callable[[_Entry], Hashable]]
) -> Iterator[tuple[str, str]]:
    """Pairs by the first key, and what lies between those pairs by the next."""
    key, *looser = keys
    matcher = difflib.SequenceMatcher(None, [*map(key, new)], [*map(key, old)], autojunk=False)
    for verdict, new_start, new_end, old_start, old_end in matcher.get_opcodes():
        ours, theirs = new[new_start:new_end], old[old_start:old_end]
        if verdict == "equal":
            yield from ((a.name, b.name) for a, b in zip(ours, theirs, strict=True))
        elif verdict == "replace" and looser:
            yield from _pair(ours, theirs, looser)
