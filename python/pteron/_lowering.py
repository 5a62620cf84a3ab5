"""From a PyTorch module to an ExecuTorch program, round the exporter's faults."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch.utils import _pytree as pytree

from ._assertions import Assertions
from ._delegates import to_edge
from ._experts import spell_out_experts
from ._graphs import has_complex_values, state_names
from ._guards import find_conditions
from ._signature import signing
from ._trace import Trace
from .lineage import Recording


@contextlib.contextmanager
def _without_idle_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mutation on a buffer in the model is detected")
        warnings.filterwarnings("ignore", r"`isinstance\(treespec, LeafSpec\)` is deprecated")
        yield


@_without_idle_warnings()
def lower(
    module: Any,
    args: tuple[Any, ...],
    dynamic_shapes: Any,
    recording: Recording | None,
    delegate: str | None,
) -> Any:
    """Returns the ExecutorchProgramManager of the module's `forward`."""
    examples = pytree.tree_map_only(torch.Tensor, _example_input, args)
    with _evaluating(module), torch.no_grad():
        trace = Trace(module, examples, dynamic_shapes)
        conditions = find_conditions(module, trace)
    exported, assertions = trace.exported, Assertions()
    _compact_constants(exported)
    _clone_copied_buffers(exported)
    _keep_factors_wide(exported)
    if recording:
        recording.add("export", exported)

    # The exporter fails on a complex view of a value that has a gradient.
    with torch.no_grad() if has_complex_values(exported) else contextlib.nullcontext():
        edge = to_edge(spell_out_experts(exported), delegate, assertions.keep)
        # Without this pass the file holds only the shape of a mutable buffer.
        keep_initial_state = InitializedMutableBufferPass(state_names(edge.exported_program()))
        with signing(trace.inputs, conditions, assertions):
            return edge.to_executorch(ExecutorchBackendConfig(passes=[keep_initial_state]))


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


def _example_input(tensor: Any) -> Any:
    """A copy in a layout that a program can declare.

    Copying also parts a tensor that is given twice, which the exporter would take for one input.
    """
    channels_last = not tensor.is_contiguous() and tensor.is_contiguous(
        memory_format=torch.channels_last
    )
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return tensor.detach().clone(memory_format=layout)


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
    for module in exported.graph_module.modules():
        if not isinstance(module, torch.fx.GraphModule):
            continue
        for operator in (aten.mul, aten.mul_, aten.div, aten.div_):
            for node in module.graph.find_nodes(op="call_function", target=operator.Tensor):
                factor = node.args[1]
                if node.meta["val"].dtype != torch.float16 or not isinstance(factor, int | float):
                    continue
                if factor and not half.tiny <= abs(factor) <= half.max:
                    node.target = operator.Scalar
        module.recompile()
