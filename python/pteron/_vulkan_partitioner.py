"""ExecuTorch's Vulkan partitioner, kept away from what it would get wrong."""

import collections
import functools
from typing import Any

import torch
from executorch.backends.vulkan._passes import RemoveRedundantOpsTransform
from executorch.backends.vulkan._passes.insert_dtype_promotion import BINARY_OPS
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.vulkan.patterns import fusable_patterns
from executorch.backends.vulkan.patterns.rms_norm import find_rms_norm_patterns
from executorch.exir.dialects._ops import ops

from ._graphs import state_names

# The backend registers these without the cache that it gives them, and so traces its patterns
# again for each blob, at two seconds a time.
for _pattern in fusable_patterns.values():
    if _pattern.get_graphs_fn is not None:
        _pattern.get_graphs_fn = functools.cache(_pattern.get_graphs_fn)


class CarefulVulkanPartitioner(VulkanPartitioner):  # type: ignore[misc]
    def partition(self, exported_program: Any) -> Any:
        # The partitioner can refuse an operator, but not one call of it.
        self.operator_blocklist = {
            node.target
            for node in exported_program.graph.nodes
            if _loses_its_scales(node) or _loses_its_integers(node) or _loses_an_input(node)
        }
        result = super().partition(exported_program)
        if copies := _copies_that_merge_outputs(exported_program.graph):
            self.operator_blocklist |= copies
            for node in exported_program.graph.nodes:
                node.meta.pop("delegation_tag", None)
            result = super().partition(exported_program)

        program = result.tagged_exported_program
        state, epsilons = state_names(program), _norm_epsilons(program.graph)
        for node in program.graph.find_nodes(op="placeholder"):
            # A blob that owns a buffer drops its updates, and one cannot own a constant that the
            # program returns. Left outside, either is an ordinary input of the blob.
            if node.name in state or program.graph.output_node() in node.users:
                node.meta.pop("delegation_tag", None)
            # The backend's passes fail on a blob whose inputs all carry their value like this.
            if _is_tensor(node) and node not in epsilons:
                node.meta["val"].constant = None
        return result


def _loses_its_scales(node: Any) -> bool:
    """The backend rewrites `addmm` of a transpose as `linear`, whatever its beta and alpha."""
    return (
        node.target == ops.edge.aten.addmm.default
        and node.args[2].target == ops.edge.aten.permute_copy.default
        and any(scale != 1 for scale in node.kwargs.values())
    )


def _loses_its_integers(node: Any) -> bool:
    """The backend promotes any two different dtypes to float32."""
    if node.target not in BINARY_OPS:
        return False
    dtypes = {operand.meta["val"].dtype for operand in node.all_input_nodes if _is_tensor(operand)}
    return len(dtypes) > 1 and not any(dtype.is_floating_point for dtype in dtypes)


def _loses_an_input(node: Any) -> bool:
    """The backend drops a copy, and then does not declare the input that was its destination."""
    return bool(node.target == ops.edge.aten.copy.default)


def _copies_that_merge_outputs(graph: Any) -> set[Any]:
    """The backend drops idle copies. If two outputs of a blob then meet, it declares only one."""
    is_idle_copy = RemoveRedundantOpsTransform()._should_remove
    outputs = collections.defaultdict(list)
    for node in graph.nodes:
        blob = _blob(node)
        if blob is None or all(_blob(user) == blob for user in node.users):
            continue
        source, copies = node, set()
        while _blob(source) == blob and is_idle_copy(source):
            copies.add(source.target)
            source = source.args[0]
        outputs[blob, source].append(copies)
    return set().union(*(copies for met in outputs.values() if len(met) > 1 for copies in met))


def _norm_epsilons(graph: Any) -> set[Any]:
    """The placeholders whose value the backend reads when it fuses an RMS norm."""
    epsilons = set()
    for match in filter(None, map(find_rms_norm_patterns, graph.nodes)):
        node = match.eps_node
        while isinstance(node, torch.fx.Node) and node.all_input_nodes:  # Look through casts.
            node = node.all_input_nodes[0]
        epsilons.add(node)
    return epsilons


def _blob(node: Any) -> Any:
    return node.meta.get("delegation_tag") if node.op == "call_function" else None


def _is_tensor(node: Any) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)
