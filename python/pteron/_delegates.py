"""From an exported program to an edge program, with the parts that a delegate takes in blobs."""

from typing import Any

from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

from ._vulkan_partitioner import CarefulVulkanPartitioner


def to_edge(
    programs: dict[str, Any],
    delegate: str | None,
    first_passes: dict[str, Any],
    metadata: dict[str, Any],
) -> Any:
    """Returns the EdgeProgramManager of exported programs. Both mappings are by method."""
    return to_edge_transform_and_lower(
        programs,
        transform_passes={name: [each] for name, each in first_passes.items()},
        constant_methods=metadata,
        partitioner={name: partitioners(delegate) for name in programs},
        # The check holds operators to the dtypes of ExecuTorch's CPU kernels, which do not run.
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )


def partitioners(delegate: str | None) -> list[Any]:
    if delegate == "xnnpack":
        from ._xnnpack_partitioner import CarefulXnnpackPartitioner

        return [CarefulXnnpackPartitioner()]
    return [CarefulVulkanPartitioner()] if delegate else []
