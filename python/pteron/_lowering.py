"""From a PyTorch module to an ExecuTorch program, round the exporter's faults."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch.utils import _pytree as pytree

from ._assertions import give_assertions_messages
from ._delegates import to_edge
from ._detection import declare_detection_operators, with_whole_batched_nms
from ._example import Example, leaf_names
from ._exporter_patches import patched_exporter
from ._graphs import graph_modules, has_complex_values, state_names
from ._guards import find_conditions
from ._quantized import declare_quantized_operators
from ._recurrence import without_unrolling
from ._shared_state import keep_buffers_live, written_buffers
from ._signature import Signature, signing
from ._size_bounds import BoundingSizes
from ._spellings import has_while_loop, respell
from ._trace import Trace
from .lineage import Recording


@patched_exporter()
def lower(
    examples: dict[str, Example],
    metadata: dict[str, Any],
    recording: Recording | None,
    delegate: str | None,
) -> Any:
    """Returns the ExecutorchProgramManager of these methods."""
    programs, signatures = {}, {}
    # A file for a delegate is to run in ExecuTorch too, where it can.
    with without_unrolling(unless_static=bool(delegate)), with_whole_batched_nms():
        for name, example in examples.items():
            programs[name], signatures[name] = _trace(example)
    declare_detection_operators()
    written = written_buffers(programs) if len(programs) > 1 else {}
    shared = set[str]().union(*written.values())
    for name, program in programs.items():
        if delegate and shared:
            keep_buffers_live(program, shared - written[name])
        give_assertions_messages(program)
        _compact_constants(program)
        _clone_copied_buffers(program)
        _keep_factors_wide(program)
        declare_quantized_operators(program)
        if recording:
            recording.add("export", program, method=name)

    # The exporter fails on a complex view of a value that has a gradient.
    is_complex = any(map(has_complex_values, programs.values()))
    with torch.no_grad() if is_complex else contextlib.nullcontext():
        programs = {name: respell(program, bool(delegate)) for name, program in programs.items()}
        edge = to_edge(
            programs,
            # A partition could straddle the ends of a loop.
            None if any(map(has_while_loop, programs.values())) else delegate,
            {name: signature.assertions.keep for name, signature in signatures.items()},
            metadata,
        )
        states = [state for name in programs for state in state_names(edge.exported_program(name))]
        config = ExecutorchBackendConfig(
            # Without this pass the file holds only the shape of a mutable buffer.
            passes=[InitializedMutableBufferPass(states)],
            sym_shape_eval_pass=BoundingSizes(),
            memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=bool(shared)),
        )
        with signing(signatures):
            return edge.to_executorch(config)


def _trace(example: Example) -> tuple[Any, Signature]:
    with _evaluating(example.module), torch.no_grad():
        trace = Trace(example)
        conditions = find_conditions(trace)
    structure = trace.exported.call_spec.out_spec
    names = leaf_names(pytree.tree_unflatten(range(structure.num_leaves), structure))
    # A place in a tuple is no name.
    names = ["" if name.replace(".", "").isdigit() else name for name in names]
    return trace.exported, Signature(trace.inputs, names, conditions)


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def _compact_constants(exported: Any) -> None:
    """Gives a storage of its own to each constant that views part of another.

    The exporter writes a constant's whole storage and forgets its offset.
    """
    placeholders = {node.name: node for node in exported.graph.find_nodes(op="placeholder")}
    for spec in exported.graph_signature.input_specs:
        table = exported.state_dict if spec.target in exported.state_dict else exported.constants
        tensor = table.get(spec.target)
        if not isinstance(tensor, torch.Tensor):
            continue
        if tensor.untyped_storage().nbytes() == tensor.nbytes:
            continue
        compact = tensor.detach().clone()
        if isinstance(tensor, torch.nn.Parameter):
            compact = torch.nn.Parameter(compact, tensor.requires_grad)
        table[spec.target] = compact
        meta = placeholders[spec.arg.name].meta
        meta["val"] = meta["val"].fake_mode.from_tensor(compact, static_shapes=True)


def _clone_copied_buffers(exported: Any) -> None:
    """The exporter drops a write to a buffer if the new value is any buffer, not just that one."""
    graph = exported.graph
    buffers = exported.graph_signature.inputs_to_buffers
    for copy in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        source = copy.args[1]
        if not isinstance(source, torch.fx.Node) or not _may_be_buffer(source, buffers):
            continue
        with graph.inserting_before(copy):
            clone = graph.call_function(torch.ops.aten.clone.default, (source,))
        clone.meta = {**copy.meta, "val": source.meta["val"]}
        copy.update_arg(1, clone)
    exported.graph_module.recompile()


def _may_be_buffer(node: Any, buffers: Any) -> bool:
    """Follows views and in-place operators back to what they were given."""
    while isinstance(node.target, torch._ops.OpOverload) and any(
        result.alias_info for result in node.target._schema.returns
    ):
        node = node.args[0]
    return node.name in buffers


def _keep_factors_wide(exported: Any) -> None:
    """The exporter rounds a number to float16 before it scales such a tensor. PyTorch does not."""
    aten, half = torch.ops.aten, torch.finfo(torch.float16)
    for module in graph_modules(exported):
        for operator in (aten.mul, aten.mul_, aten.div, aten.div_):
            for node in module.graph.find_nodes(op="call_function", target=operator.Tensor):
                factor = node.args[1]
                if node.meta["val"].dtype != torch.float16 or not isinstance(factor, int | float):
                    continue
                if factor and not half.tiny <= abs(factor) <= half.max:
                    node.target = operator.Scalar
        module.recompile()
