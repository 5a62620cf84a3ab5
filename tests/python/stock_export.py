"""Cases exported by ExecuTorch's own recipes, as published files are, with no help from Pteron."""

import contextlib
from pathlib import Path
from unittest import mock

import torch

import pteron
from harness import Case, cached_folder


class StockCase(Case):
    """A case that names the operators that its file must hold, so that none goes untested."""

    backend = "xnnpack"
    operators = ""

    def prepared(self):
        """The module to export: a quantized case returns its quantized form."""
        return self.eval()

    def reference(self, prepared):
        """What gives the expected results."""
        return prepared

    def partitioner(self, usual):
        return usual

    def edit_blob(self, graph, constants):
        """Changes a blob before it is written, for what the exporter no longer emits."""


@contextlib.contextmanager
def partitioners(case: StockCase):
    """Those of the case's backend, whose blobs pass through `edit_blob`."""
    if case.backend == "xnnpack":
        from executorch.backends.xnnpack import xnnpack_preprocess as backend
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        partitioner, writer = XnnpackPartitioner(enable_bf16=True), "serialize_xnnpack_binary"
    elif case.backend == "vulkan":
        from executorch.backends.vulkan import vulkan_preprocess as backend
        from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

        import pteron._vulkan_partitioner  # noqa: F401  It caches the backend's patterns.

        partitioner, writer = VulkanPartitioner(), "serialize_vulkan_graph"
    else:
        yield None
        return
    write = getattr(backend, writer)

    def write_edited(graph, constants, *rest):
        case.edit_blob(graph, constants)
        return write(graph, constants, *rest)

    with mock.patch.object(backend, writer, write_edited):
        yield [case.partitioner(partitioner)]


def lower(case: StockCase, module) -> bytes:
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

    program = torch.export.export(module, case.inputs()[0], dynamic_shapes=case.dynamic_shapes)
    config = EdgeCompileConfig(_check_ir_validity=False)
    with partitioners(case) as partitioner:
        edge = to_edge_transform_and_lower(program, partitioner=partitioner, compile_config=config)
    return edge.to_executorch().buffer


def stock_export(case: StockCase) -> Path:
    """The case's file. The expected results lie beside it, since quantizing is slow too."""

    @torch.no_grad()
    def write(folder):
        module = case.prepared()
        reference = case.reference(module)
        torch.save([reference(*inputs) for inputs in case.inputs()], folder / "expected.pt")
        (folder / "model.pte").write_bytes(lower(case, module))

    name = f"{type(case).__name__}-{case.backend}"
    key = repr(case) + Path(__file__).read_text()
    return cached_folder(name, write, origin=type(case), key=key) / "model.pte"


def results(case: StockCase) -> list[tuple[list, dict]]:
    """Pteron's outputs and the expected ones, for each of the case's inputs."""
    path = stock_export(case)
    with pteron.load(path) as model:
        names = [operator.name for operator in model.methods["forward"].operators]
        held = {word for name in names for word in name.replace("::", ".").split(".")}
        assert set(case.operators.split()) - held == set()
        outputs = [model.run(*inputs) for inputs in case.inputs()]
    return list(zip(outputs, torch.load(path.with_name("expected.pt")), strict=True))
