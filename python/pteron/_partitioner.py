"""ExecuTorch's Vulkan partitioner, kept away from what it would get wrong."""

from typing import Any

from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner


def state_names(program: Any) -> list[str]:
    """The placeholders of the buffers that an exported program mutates."""
    signature = program.graph_signature
    mutated = set(signature.buffers_to_mutate.values())
    return [name for name, buffer in signature.inputs_to_buffers.items() if buffer in mutated]


class CarefulVulkanPartitioner(VulkanPartitioner):  # type: ignore[misc]
    def partition(self, exported_program: Any) -> Any:
        result = super().partition(exported_program)
        program = result.tagged_exported_program
        # A blob that owns a buffer loses its updates. Left outside, it is an input and an output.
        state = state_names(program)
        for node in program.graph.find_nodes(op="placeholder"):
            if node.name in state:
                node.meta.pop("delegation_tag", None)
        return result
