"""Watches the exporter, to learn which nodes of the edge graph each operator of the file computes.

Each edge node gets a stamp, which retracing copies. Where a pass puts one node in the place of
another, the stamps move with it. The latest stamp of a node is then the value that it holds.
"""

import contextlib
import dataclasses
import functools
import hashlib
import inspect
import operator
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import Any

from ._errors import ArgumentError, ExportError
from ._snapshot import (
    PLACE,
    Graph,
    Identifier,
    Identities,
    Role,
    calling_place,
    operations,
    role,
    snapshot,
    target_name,
)

_STAMPS = "pteron_stamps"

Stamp = tuple[int, int]
"""The number of an edge graph, and of a node in it."""


@dataclasses.dataclass(frozen=True)
class Call:
    """An operator, before its place in the file is known."""

    name: str
    stamps: frozenset[Stamp]
    values: tuple[Stamp | None, ...]
    """For each result, the edge node that it equals."""
    is_channels_last: bool = False
    """Whether its results are [B, H, W, C], where those nodes are [B, C, H, W]."""


@dataclasses.dataclass(frozen=True)
class Operator:
    instruction: int
    node_id: int
    """Its place in a delegate's blob; -1 for a kernel call."""
    name: str
    cover: tuple[int, ...]
    """The edge nodes whose work it does."""
    values: tuple[int | None, ...]
    is_channels_last: bool


class Recorder:
    def __init__(self) -> None:
        self.identities = Identities()
        self.absorbed: dict[Identifier, list[Identifier]] = {}
        """Nodes that were folded into their input before the edge graph, such as batch norms."""
        self._edges: list[Graph] = []
        self._blobs: dict[object, list[Call]] = {}
        self._latest_blob: list[Call] = []
        self._emitted: dict[int, tuple[object, list[tuple[int, Call]]]] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        vulkan = "executorch.backends.vulkan.vulkan_preprocess"
        xnnpack = "executorch.backends.xnnpack.xnnpack_preprocess"
        hooks: dict[str, Callable[..., Any]] = {
            "torch.fx:Node.replace_all_uses_with": self._on_replacement,
            "executorch.exir.program._program:_generate_edge_program": self._on_edge,
            f"{vulkan}:VulkanBackend.preprocess": self._on_preprocess,
            f"{vulkan}:VkGraphBuilder.build_graph": self._on_vulkan_blob,
            f"{xnnpack}:XnnpackBackend.preprocess": self._on_preprocess,
            f"{xnnpack}:get_node_visitors": self._on_xnnpack_blob,
            "executorch.exir.emit._emitter:_Emitter.call_function": self._on_emission,
        }
        with self.watching_traces(), contextlib.ExitStack() as stack:
            for path, hook in hooks.items():
                stack.enter_context(_hooked(path, hook))
            yield

    @contextlib.contextmanager
    def watching_traces(self) -> Iterator[None]:
        """Only notes the line of each node, for which it needs no ExecuTorch."""
        with (
            _hooked("torch.fx.proxy:TracerBase.create_node", self._on_node),
            _hooked("torch.fx.traceback:NodeSource.__init__", self._on_source),
        ):
            yield

    def method(self, program: Any, plan: Any) -> tuple[Graph, list[Operator]] | None:
        """The edge graph and the operators of an execution plan, if it computes anything."""
        instructions = plan.chains[0].instructions
        calls = [
            (at, node_id, call)
            for at, instruction in enumerate(instructions)
            for node_id, call in self._emitted.get(id(instruction), (None, []))[1]
        ]
        held = {stamp for _, _, call in calls for stamp in call.stamps}
        if not held:
            return None
        # A static view has no instruction, and is no part of the operator that reads it.
        held |= _stamps_within(program.exported_program(plan.name))

        edge = self._edges[max(held)[0]]
        boundary = {node for _, node in held}
        return edge, [
            Operator(
                at,
                node_id,
                call.name,
                _cover(edge, (node for _, node in call.stamps), boundary),
                tuple(value[1] if value else None for value in call.values),
                call.is_channels_last,
            )
            for at, node_id, call in calls
        ]

    def _on_node(self, original: Any, *arguments: Any, **named: Any) -> Any:
        node = original(*arguments, **named)
        if "from_node" not in node.meta and (place := calling_place(inspect.currentframe())):
            node.meta[PLACE] = place
        return node

    def _on_source(self, original: Any, source: Any, node: Any, *rest: Any, **named: Any) -> None:
        original(source, node, *rest, **named)
        if node is not None:
            source.pteron_generation = self.identities.generation(node.graph)
            source.pteron_place = node.meta.get(PLACE)

    def _on_replacement(self, original: Any, old: Any, *rest: Any, **named: Any) -> Any:
        users = original(old, *rest, **named)
        new = rest[0] if rest else named["replace_with"]
        if old.op != "call_function" or getattr(new, "op", None) != "call_function" or not users:
            return users
        if _stamps(old):
            # A copy that is put in front of only some users takes nothing away from the original.
            if not old.users:
                new.meta[_STAMPS] = _stamps(new) | _stamps(old)
        elif new in _producer(old).all_input_nodes:
            own, *_ = self.identities.chain(new)
            gone = self.identities.chain(old)
            self.absorbed.setdefault(own, []).extend([*gone, *self.absorbed.get(gone[0], [])])
        return users

    def _on_edge(self, original: Any, *arguments: Any, **named: Any) -> Any:
        program = original(*arguments, **named)
        for at, (_, node) in enumerate(operations(program.graph_module)):
            node.meta[_STAMPS] = frozenset({(len(self._edges), at)})
        self._edges.append(snapshot("edge", program.graph_module, self.identities))
        return program

    def _on_preprocess(self, original: Any, program: Any, *rest: Any, **named: Any) -> Any:
        stamps = _stamps_within(program)
        result = original(program, *rest, **named)
        self._blobs[stamps, hashlib.sha256(result.processed_bytes).digest()] = self._latest_blob
        return result

    def _on_vulkan_blob(self, original: Any, builder: Any) -> Any:
        blob = original(builder)
        nodes = [
            node
            for node in builder.program.graph.nodes
            if node.op == "call_function" and node.target is not operator.getitem
        ]
        if [call.node_id for call in blob.chain] != list(range(len(nodes))):
            raise _unknown_exporter("its Vulkan blobs number their operators another way")
        self._latest_blob = [_call(node) for node in nodes]
        return blob

    def _on_xnnpack_blob(self, original: Any, *arguments: Any) -> Any:
        self._latest_blob = []
        visitors = original(*arguments)
        for visitor in visitors.values():
            visitor.define_node = functools.partial(self._on_xnnpack_node, visitor.define_node)
        return visitors

    def _on_xnnpack_node(self, original: Any, node: Any, blob: Any, *rest: Any) -> None:
        """A node becomes any number of the blob's, of which the last has its value."""
        original(node, blob, *rest)
        if added := len(blob.xnodes) - len(self._latest_blob):
            call = _xnnpack_call(node)
            self._latest_blob += [dataclasses.replace(call, values=())] * (added - 1) + [call]

    def _on_emission(self, original: Any, emitter: Any, target: Any, args: Any, kwargs: Any) -> Any:
        first = len(emitter.chain.instructions)
        result = original(emitter, target, args, kwargs)
        instructions = emitter.chain.instructions[first:]
        if args and hasattr(lowered := args[0], "processed_bytes"):
            digest = hashlib.sha256(lowered.processed_bytes).digest()
            key = _stamps_within(lowered.original_module), digest
            calls = list(enumerate(self._blobs.get(key, [])))
        elif len(instructions) == 1:
            calls = [(-1, _call(emitter.node))]
        else:  # The jumps and copies of a branch or a loop have its line, but not its value.
            calls = [(-1, dataclasses.replace(_call(emitter.node), values=()))]
        # Branches are emitted apart and joined later, so only the object finds its final place.
        for instruction in instructions:
            self._emitted.setdefault(id(instruction), (instruction, calls))
        return result


def is_recording() -> bool:
    return hasattr(pkgutil.resolve_name("torch.fx.proxy:TracerBase.create_node"), "is_pteron_hook")


@contextlib.contextmanager
def _hooked(path: str, hook: Callable[..., Any]) -> Iterator[None]:
    """Sends the calls of a function to `hook`, with the function as their first argument."""
    owner_path, _, name = path.rpartition("." if "." in path.partition(":")[2] else ":")
    try:
        owner = pkgutil.resolve_name(owner_path)
        stored = inspect.getattr_static(owner, name)
    except (ImportError, AttributeError):
        raise _unknown_exporter(f"it lacks {path}") from None
    if hasattr(stored, "is_pteron_hook"):
        raise ArgumentError("lineage is being recorded already; recordings cannot nest")
    original = getattr(owner, name)

    def hooked(*arguments: Any, **named: Any) -> Any:
        return hook(original, *arguments, **named)

    vars(hooked)["is_pteron_hook"] = True
    setattr(owner, name, hooked)
    try:
        yield
    finally:
        setattr(owner, name, stored)


def _unknown_exporter(cause: str) -> ExportError:
    return ExportError(
        f"cannot record lineage with ExecuTorch {version('executorch')} and PyTorch "
        f"{version('torch')}: {cause}; run: pip install 'pteron[export]'"
    )


def _stamps(node: Any) -> frozenset[Stamp]:
    stamps: frozenset[Stamp] = node.meta.get(_STAMPS, frozenset())
    return stamps


def _stamps_within(program: Any) -> frozenset[Stamp]:
    return frozenset().union(*(_stamps(node) for _, node in operations(program.graph_module)))


def _producer(node: Any) -> Any:
    return node.args[0] if node.target is operator.getitem else node


def _call(node: Any) -> Call:
    results: Sequence[Any] = [node]
    if isinstance(value := node.meta.get("val"), tuple | list):
        items = {user.args[1]: user for user in node.users if user.target is operator.getitem}
        results = [items.get(index) for index in range(len(value))]
    stamps = _stamps(node).union(*(_stamps(result) for result in results if result))
    values = tuple(_value(result) if result else None for result in results)
    return Call(target_name(node), stamps, values)


def _xnnpack_call(node: Any) -> Call:
    """A quantized node also does the rounding that follows it in the graph."""
    call = dataclasses.replace(_call(node), is_channels_last=node.meta.get("XNN_NHWC_NODE", False))
    for quantized in node.users:
        if _is_implied(quantized, ".quantize_"):
            real = (user for user in quantized.users if _is_implied(user, ".dequantize_"))
            return dataclasses.replace(call, values=tuple(map(_value, real))[:1])
    return call


def _is_implied(node: Any, conversion: str) -> bool:
    return conversion in target_name(node) and bool(node.meta.get("IS_IMPLICIT_Q_DQ_TAG"))


def _value(node: Any) -> Stamp | None:
    """Where a pass made several nodes of one, they share its stamp, and the last has its value."""
    stamp = max(_stamps(node), default=None)
    later = list(node.users)
    while later:
        user = later.pop()
        if stamp in _stamps(user):
            if role(user) != Role.RESHAPE:
                return None
            later.extend(user.users)
    return stamp


def _cover(edge: Graph, own: Iterable[int], boundary: set[int]) -> tuple[int, ...]:
    """An operator's own nodes, and those before them that no operator holds."""
    cover = set(own)
    pending = list(cover)
    while pending:
        for source in edge.nodes[pending.pop()].inputs:
            if source not in cover and source not in boundary and edge.nodes[source].results:
                cover.add(source)
                pending.append(source)
    return tuple(sorted(cover))
