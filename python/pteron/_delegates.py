"""From an exported program to an edge program, with the parts that a delegate takes in blobs."""

from typing import Any

from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

from ._vulkan_partitioner import CarefulVulkanPartitioner


def to_edge(exported: Any, delegate: str | None, first_pass: Any) -> Any:
    """Returns the EdgeProgramManager of an exported program."""
    return to_edge_transform_and_lower(
        exported,
        transform_passes=[first_pass],
        partitioner=partitioners(delegate),
        # The check holds operators to the dtypes of ExecuTorch's CPU kernels, which do not run.
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )


def partitioners(delegate: str | None) -> list[Any]:
    if delegate == "xnnpack":
        from ._xnnpack_partitioner import CarefulXnnpackPartitioner

        return [CarefulXnnpackPartitioner()]
    return [CarefulVulkanPartitioner()] if delegate else []
