"""ExecuTorch's Vulkan partitioner, kept away from what it would get wrong."""

import collections
from collections.abc import Mapping
from typing import Any

import executorch.kernels.quantized  # noqa: F401  A quantizer outside a blob needs its kernel.
import torch
from executorch.backends.transforms.fuse_view_copy import FuseViewCopyTransform
from executorch.backends.transforms.view_copy_to_squeeze_unsqueeze import (
    ViewCopyToSqueezeUnsqueezePass,
)
from executorch.backends.vulkan import utils
from executorch.backends.vulkan._passes import RemoveRedundantOpsTransform
from executorch.backends.vulkan._passes.insert_dtype_promotion import BINARY_OPS
from executorch.backends.vulkan.partitioner.vulkan_partitioner import (
    VulkanPartitioner,
    VulkanSupportedOperators,
)
from executorch.exir.backend.partitioner import PartitionResult
from executorch.exir.backend.utils import tag_constant_data
from executorch.exir.sym_util import eval_shape
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner

from ._backend_faults import breaks_a_shared_pass
from ._graphs import (
    argument,
    has_non_finite_argument,
    is_constant,
    is_same_shape,
    is_tensor,
    operator_name,
    value,
)
from ._size_bounds import is_open
from ._vulkan_patterns import epsilon_source, find_matches, is_faithful


class CarefulVulkanPartitioner(VulkanPartitioner):  # type: ignore[misc]
    """The stock partitioner can refuse an operator, but not one call of it."""

    def ops_to_not_decompose(self, program: Any) -> Any:
        self.state_dict = program.state_dict  # `partition` comes later, and is given a fake one.
        operators, _ = super().ops_to_not_decompose(program)
        return operators, _is_kept_whole

    def partition(self, exported_program: Any) -> Any:
        graph = exported_program.graph
        constants = self._constants(exported_program)
        refused = {
            node
            for node in graph.nodes
            if _has_open_size(node) or _is_mishandled(node, exported_program, constants)
        }
        matches = _sort_matches(graph, constants, refused)
        refused |= _lone_quantizers(graph, matches)

        blobs = _propose_blobs(exported_program, matches, refused)
        while copies := _copies_that_merge_outputs(blobs):
            refused |= copies
            blobs = _propose_blobs(exported_program, matches, refused)
        for node, tag in blobs.items():
            node.meta["delegation_tag"] = tag
        # Mutable buffers get no tag: a blob that owns one drops its updates.
        tag_constant_data(exported_program)

        epsilons = {epsilon_source(match) for match in matches if hasattr(match, "eps_node")}
        for node in graph.find_nodes(op="placeholder"):
            # A blob cannot own a constant that the program returns.
            if graph.output_node() in node.users:
                node.meta.pop("delegation_tag", None)
            # The backend's passes fail on a blob whose inputs all carry their value like this.
            if is_tensor(node) and node not in epsilons:
                value(node).constant = None
        return PartitionResult(
            exported_program, dict.fromkeys(blobs.values(), self.delegation_spec)
        )

    def _constants(self, program: Any) -> dict[Any, Any]:
        """The tensor of each placeholder that is constant."""
        tensors = {**self.state_dict, **program.constants}
        names = {spec.arg.name: spec.target for spec in program.graph_signature.input_specs}
        # Numbers that became tensors on the way here carry their own value.
        return {
            node: tensors.get(names[node.name], value(node).constant)
            for node in filter(is_tensor, program.graph.find_nodes(op="placeholder"))
            if is_constant(node, program)
        }


class _Support(VulkanSupportedOperators):  # type: ignore[misc]
    def __init__(self, matches: list[Any], refused: set[Any]) -> None:
        limits = utils.DEFAULT_TEXTURE_LIMITS, utils.DEFAULT_BUFFER_LIMIT
        super().__init__(*limits, fusable_subgraphs=matches)
        self.refused = refused

    def _is_node_supported(self, node: Any) -> bool:
        return node not in self.refused and bool(super()._is_node_supported(node))


def _has_open_size(node: Any) -> bool:
    """A blob needs a bound for each size, and one that depends on the data may have none."""
    tensors = filter(is_tensor, (node, *node.all_input_nodes))
    return any(is_open(size) for tensor in tensors for size in value(tensor).shape)


def _is_kept_whole(node: Any) -> bool:
    """The export fails if this is still true of a node that no blob took, in the edge dialect."""
    if not isinstance(node.target, torch._ops.OpOverload) or not is_tensor(node):
        return False
    return value(node).dtype in utils.FP_T and value(node).dim() <= 4


def _propose_blobs(program: Any, matches: list[Any], refused: set[Any]) -> dict[Any, str]:
    """The tag of each node that goes into a blob."""
    partitions = CapabilityBasedPartitioner(
        program.graph_module, _Support(matches, refused), allows_single_node_partition=True
    ).propose_partitions()
    return {node: f"tag{partition.id}" for partition in partitions for node in partition.nodes}


def _sort_matches(graph: Any, constants: Mapping[Any, Any], refused: set[Any]) -> list[Any]:
    """Returns the matches that may be fused. Of each other one, it refuses the result."""
    matches = []
    for name, match in find_matches(graph):
        if name == "select_as_symint":  # It claims the tensor's producer too, supported or not.
            match.all_nodes = [match.anchor_node, match.select_node]
        if is_faithful(name, match, constants) and refused.isdisjoint(match.all_nodes):
            matches.append(match)
        else:
            refused.update([match.anchor_node] if match.anchor_node else match.output_nodes)
    return matches


def _is_mishandled(node: Any, program: Any, constants: Mapping[Any, Any]) -> bool:
    return (
        breaks_a_shared_pass(node, program)
        or has_non_finite_argument(node)
        or _passes_for_a_transpose(node)
        or _passes_for_an_unsqueeze(node)
        or _is_promoted_wrongly(node)
        or _may_wrap(node)
        or _reads_a_wide_constant(node, constants)
        # ExecuTorch 1.5 drops a copy, and then does not declare the input that was its destination.
        or operator_name(node) == "copy"
    )


def _passes_for_a_transpose(node: Any) -> bool:
    """A product with any permuted matrix becomes `linear`, even if the permute changes nothing."""
    return (
        operator_name(node) == "permute_copy"
        and [axis % 2 for axis in argument(node, "dims")] == [0, 1]
        and any(operator_name(user) in ("mm", "addmm") for user in node.users)
    )


def _passes_for_an_unsqueeze(view: Any) -> bool:
    """A run of views is merged, and may be taken for an unsqueeze if it adds an axis of size 1.

    That goes wrong if it moves another such axis too, as from [6, 1] to [1, 1, 6].
    """
    if operator_name(view) != "view_copy":
        return False
    find_axis = ViewCopyToSqueezeUnsqueezePass().find_unsqueeze_dim
    merged = {
        *FuseViewCopyTransform.UNARY_ELEMENTWISE_OPS,
        *RemoveRedundantOpsTransform.redundant_ops,
    }
    source, after = view, eval_shape(value(view).shape)
    while source is view or source.target in merged or source.target == view.target:
        source = source.args[0]
        before = eval_shape(value(source).shape)
        if axis := find_axis(before, after):
            before.insert(axis % len(after), 1)
            if before != after:
                return True
    return False


def _is_promoted_wrongly(node: Any) -> bool:
    """The backend promotes any two different dtypes to float32."""
    if node.target not in BINARY_OPS or not all(map(is_tensor, node.args[:2])):
        return False
    left, right = map(value, node.args[:2])
    return bool(left.dtype != right.dtype and torch.result_type(left, right) != torch.float32)


def _may_wrap(node: Any) -> bool:
    """A blob declares int64 as int32, so nothing that runs it can know where a result wraps."""
    is_arithmetic = node.target in BINARY_OPS and operator_name(node) != "minimum"
    return is_arithmetic and value(node).dtype in (torch.int32, torch.int64)


def _reads_a_wide_constant(node: Any, constants: Mapping[Any, Any]) -> bool:
    """A blob stores 64-bit constants in 32 bits: integers wrapped, and infinities made finite."""
    for tensor in (constants[n] for n in node.all_input_nodes if n in constants):
        if tensor.dtype == torch.int64 and not tensor.int().long().equal(tensor):
            return True
        if tensor.dtype == torch.float64 and tensor.float().isinf().any():
            return True
    return False


def _lone_quantizers(graph: Any, matches: list[Any]) -> set[Any]:
    """The backend drops a rounding to integers and back, unless it is part of a quantized layer."""
    fused = {node for match in matches for node in match.all_nodes}
    return {
        node
        for node in filter(utils.is_quant_node, graph.nodes)
        if node not in fused and any(utils.is_dequant_node(n) for n in node.users.keys() - fused)
    }


def _copies_that_merge_outputs(blobs: Mapping[Any, str]) -> set[Any]:
    """The backend drops idle copies. If two outputs of a blob then meet, it declares only one."""
    outputs = collections.defaultdict(list)
    for node, blob in blobs.items():
        if all(blobs.get(user) == blob for user in node.users):
            continue
        source, copies = node, set()
        while blobs.get(source) == blob and _is_idle_copy(source):
            copies.add(source)
            source = source.args[0]
        outputs[blob, source].append(copies)
    return set().union(*(copies for met in outputs.values() if len(met) > 1 for copies in met))


def _is_idle_copy(node: Any) -> bool:
    if node.target not in RemoveRedundantOpsTransform.redundant_ops:
        return False
    before, after = value(node.args[0]), value(node)
    return before.dtype == after.dtype and is_same_shape(before.shape, after.shape)
