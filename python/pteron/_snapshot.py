"""What lineage keeps of an FX graph: plain facts about its nodes, and no weights."""

import contextlib
import dataclasses
import enum
import hashlib
import operator
import os
import re
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import torch

Identifier = tuple[str, int, int]
"""A node's name, its graph's address, and how many graphs had that address before."""

Place = tuple[str, int]
"""A file and a line."""
PLACE = "pteron_place"

_FRAME = re.compile(r'File "(.+)", line (\d+), in ')
_TORCH = Path(torch.__file__).parent
_LIBRARIES = (
    *(
        f"{folder}{os.sep}"
        for folder in (_TORCH, _TORCH.with_name("torchao"), Path(__file__).parent)
    ),
    contextlib.__file__,
)
_QUANTIZATION = re.compile(r"\.(\w*_)?(de)?quantize_|\.choose_qparams")
_RESHAPE = re.compile(r"aten\.(view|_unsafe_view|reshape|squeeze|unsqueeze|alias|clone)(_copy)?\.")
_COPY = re.compile(r"\.(expand_copy|_to_copy|_to_dim_order_copy|_clone_dim_order)\.")


class Role(enum.IntEnum):
    COMPUTE = 0
    RESHAPE = 1
    """It has the elements of its first input, in the same order."""
    QUANTIZATION = 2


@dataclasses.dataclass(frozen=True)
class Node:
    name: str
    target: str
    module: str
    place: Place | None
    handle: int
    role: Role
    item: int | None
    """Which result of its input a `getitem` takes."""
    results: tuple[str, ...]
    """Types, such as "float32[1,?,4]". There are none if it gives no tensor."""
    inputs: tuple[int, ...]
    chain: tuple[Identifier, ...]
    """Itself, then those that it was traced from, newest first."""


@dataclasses.dataclass(frozen=True)
class Graph:
    name: str
    fingerprint: str
    nodes: tuple[Node, ...]


class Identities:
    """PyTorch knows a graph by its address, which Python gives out again. This tells them apart."""

    def __init__(self) -> None:
        self._tenants: dict[int, tuple[weakref.ref[Any], int]] = {}

    def generation(self, graph: Any) -> int:
        tenant, generation = self._tenants.get(id(graph), (None, -1))
        if tenant is None or tenant() is not graph:
            generation += 1
            self._tenants[id(graph)] = weakref.ref(graph), generation
        return generation

    def chain(self, node: Any) -> tuple[Identifier, ...]:
        own = node.name, id(node.graph), self.generation(node.graph)
        older = [(s.name, s.graph_id, getattr(s, "pteron_generation", 0)) for s in _sources(node)]
        return own, *(identifier for identifier in older if identifier[0])


def operations(module: Any) -> Iterator[tuple[str, Any]]:
    """The nodes that take debug handles, by name. Those of a branch have its name before theirs."""
    for path, part in module.named_modules():
        if isinstance(part, torch.fx.GraphModule):
            for node in part.graph.nodes:
                if node.op not in ("placeholder", "output"):
                    yield f"{path}.{node.name}" if path else node.name, node


def fingerprint(module: Any) -> str:
    """The same for two exports of one model, whatever their weights."""
    return fingerprint_of_names(name for name, _ in operations(module))


def fingerprint_of_names(names: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(names).encode()).hexdigest()


def is_reshape(target: str) -> bool:
    return bool(_RESHAPE.match(target))


def snapshot(name: str, module: Any, identities: Identities) -> Graph:
    named = list(operations(module))
    index = {node: at for at, (_, node) in enumerate(named)}
    nodes = tuple(
        Node(
            name=node_name,
            target=target_name(node),
            module=module_path(node),
            place=source_place(node),
            handle=node.meta.get("debug_handle") or 0,
            role=role(node),
            item=node.args[1] if node.target is operator.getitem else None,
            results=_result_types(node),
            inputs=tuple(index[source] for source in node.all_input_nodes if source in index),
            chain=identities.chain(node),
        )
        for node_name, node in named
    )
    return Graph(name, fingerprint(module), nodes)


def target_name(node: Any) -> str:
    if isinstance(node.target, torch._ops.OpOverload):
        return str(node.target)
    return str(getattr(node.target, "__name__", node.target))


def role(node: Any) -> Role:
    if node.target is operator.getitem:
        return role(node.args[0])
    target = target_name(node)
    # The pieces of a decomposed quantizer are known only by what they came from.
    if any(_QUANTIZATION.search(name) for name in (target, *(s.target for s in _sources(node)))):
        return Role.QUANTIZATION
    is_copy = _COPY.search(target) and _result_types(node) == _result_types(node.args[0])
    return Role.RESHAPE if is_copy or is_reshape(target) else Role.COMPUTE


def _sources(node: Any) -> Iterator[Any]:
    """Of several parents, ExecuTorch follows the last."""
    sources = node.meta.get("from_node")
    while sources:
        yield sources[-1]
        sources = sources[-1].from_node


def _result_types(node: Any) -> tuple[str, ...]:
    value = node.meta.get("val")
    results = value if isinstance(value, tuple | list) else [value]
    types = tuple(_type(result) if isinstance(result, torch.Tensor) else "" for result in results)
    return types if any(types) else ()


def _type(tensor: Any) -> str:
    sizes = ",".join(str(size) if isinstance(size, int) else "?" for size in tensor.shape)
    return f"{str(tensor.dtype).removeprefix('torch.')}[{sizes}]"


def module_path(node: Any) -> str:
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    real = [path for path in paths if not path.startswith("_empty_nn_module_stack")]
    return re.sub(r"^L\['self'\]\.?", "", real[-1]) if real else ""


def calling_place(frame: FrameType | None) -> Place | None:
    """The model's innermost line on a live stack: the call of `self.conv`, not the inside of it."""
    innermost = None
    while frame and not frame.f_code.co_filename.startswith("<eval_with_key>"):
        if not _is_library(frame.f_code.co_filename):
            innermost = innermost or (frame.f_code.co_filename, frame.f_lineno)
            if frame.f_code.co_name == "forward":
                return innermost
        frame = frame.f_back
    return None


def source_place(node: Any) -> Place | None:
    """A node's own trace has only the frames of `forward` methods, so it comes second."""
    seen = [node.meta.get(PLACE), *(getattr(source, PLACE, None) for source in _sources(node))]
    trace = _FRAME.findall(node.meta.get("stack_trace") or "")
    traced = [(file, int(line)) for file, line in trace if not file.startswith("<eval_with_key>")]
    own = [place for place in traced if not _is_library(place[0])]
    return next(filter(None, [*seen, *reversed(own or traced)]), None)


def _is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES)
