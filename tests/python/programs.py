"""Files made with ExecuTorch's own calls, in forms that `pteron.export` does not write.

Each function imports ExecuTorch only if its file is not cached, since that takes many seconds.
"""

import inspect
from pathlib import Path
from unittest import mock

import torch
from torch import nn

from harness import Case, cached_folder

METADATA = {
    "get_max_seq_len": 128,
    "get_rope_base": 0.5,
    "use_kv_cache": True,
    "get_name": "piñata",
    "get_eos_ids": [2, 0, 7],
    "get_table": torch.arange(6.0).view(2, 3),
}


class Encoder(Case):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(6, 4)
        self.offset = nn.Parameter(torch.randn(4))

    def examples(self):
        yield (torch.randn(3, 6),)

    def forward(self, x):
        # The Vulkan partitioner leaves maximum out, so weights lie on both sides of the delegate.
        return {"code": torch.maximum(self.linear(x), self.offset)}


class Decoder(Case):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 6)

    def examples(self):
        yield torch.randn(2, 4), torch.randn(6)

    def forward(self, code, scale):
        return {"decoded": self.linear(code) * scale, "size": code.abs().sum(1)}


class Counter(Case):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.zeros(2, 3))

    def examples(self):
        for _ in range(3):
            yield (torch.randn(2, 3),)

    def forward(self, x):
        self.total.add_(x)
        return {"doubled": self.total * 2}


class Shift(Case):
    def __init__(self):
        super().__init__()
        self.offset = nn.Buffer(torch.randn(9, 6)[2:5])

    def examples(self):
        yield (torch.randn(3, 6),)

    def forward(self, x):
        return {"shifted": x + self.offset}


def several_methods(delegate) -> Path:
    """`encode`, `decode` and METADATA, with no `forward`."""

    def write(folder):
        methods = {"encode": _traced(Encoder()), "decode": _traced(Decoder())}
        _save(_lowered(methods, delegate, constant_methods=METADATA), folder)

    return _cached(f"methods-{delegate}", write)


def external_weights(delegate) -> tuple[Path, list[Path]]:
    """An Encoder, and the .ptd files that hold its weights."""

    def write(folder):
        options = {"external_constants_max_data_bytes": 1 << 20}
        _save(_lowered(_traced(Encoder()), delegate, options), folder, external_constants=True)

    path = _cached(f"external-{delegate}", write)
    return path, sorted(path.parent.glob("*.ptd"))


def counter(delegate, **vulkan_options) -> Path:
    """A Counter whose file holds no initial value, or whose state lies inside a blob."""

    def write(folder):
        _save(_lowered(_traced(Counter()), delegate, vulkan_options), folder)

    return _cached(f"counter-{delegate}", write, key=vulkan_options)


def sliced_weight() -> Path:
    """A program that adds a slice, declared as ExecuTorch 1.5 did: by the length of the whole
    tensor, and without its offset."""

    def write(folder):
        from executorch.backends.vulkan import vulkan_preprocess as backend

        case, serialize = Shift(), backend.serialize_vulkan_graph

        def serialize_as_before(graph, constants, *rest):
            [(key, _)] = constants
            return serialize(graph, [(key, case.offset.untyped_storage().nbytes())], *rest)

        with mock.patch.object(backend, "serialize_vulkan_graph", serialize_as_before):
            _save(_lowered(_traced(case), "vulkan"), folder)

    return _cached("sliced", write)


def undecomposed(case: Case, names) -> Path:
    """A case in which the ATen operators of these names are kept whole."""

    def write(folder):
        from executorch.exir import EdgeCompileConfig, to_edge

        packets = [getattr(torch.ops.aten, name) for name in names if hasattr(torch.ops.aten, name)]
        overloads = [getattr(packet, name) for packet in packets for name in packet.overloads()]
        whole = [op for op in overloads if not any(x.alias_info for x in op._schema.arguments)]
        config = EdgeCompileConfig(preserve_ops=whole, _check_ir_validity=False)
        _save(to_edge(_traced(case), compile_config=config), folder)

    return _cached_case(case, "undecomposed", write)


def partitioned(case: Case) -> Path:
    """A case as the plain Vulkan partitioner leaves it, with any state inside a blob."""

    def write(folder):
        _save(_lowered(_traced(case), "vulkan", {"alias_buffer_mutations": True}), folder)

    return _cached_case(case, "partitioned", write)


def unsupported() -> Path:
    """Calls `acme::twist`, `acme::fold` and the delegate `AcmeBackend`."""

    def write(folder):
        from executorch.exir import to_edge
        from executorch.exir.backend.backend_api import to_backend
        from executorch.exir.backend.backend_details import BackendDetails, PreprocessResult

        class AcmeBackend(BackendDetails):
            @staticmethod
            def preprocess(edge_program, compile_specs):
                return PreprocessResult(processed_bytes=b"acme")

        library = torch.library.Library("acme", "DEF")
        for name in ("twist", "fold"):
            library.define(f"{name}(Tensor x) -> Tensor")
            library.define(f"{name}.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
            library.impl(name, torch.clone, "CompositeExplicitAutograd")

        x = torch.randn(3)
        inner = to_edge(torch.export.export(nn.ReLU(), (x,))).exported_program()

        class Foreign(nn.Module):
            def __init__(self):
                super().__init__()
                self.delegated = to_backend(AcmeBackend.__name__, inner, [])

            def forward(self, x):
                return torch.ops.acme.fold(self.delegated(torch.ops.acme.twist(x))[0] + 1)

        _save(to_edge(torch.export.export(Foreign(), (x,))), folder)

    return _cached("unsupported", write)


def _cached(name, write, key=""):
    return cached_folder(name, write, origin=_cached, key=key) / "model.pte"


def _cached_case(case, form, write):
    source = Path(inspect.getfile(type(case))).read_text()
    return _cached(f"{type(case).__name__}-{form}", write, key=source)


def _traced(case):
    return torch.export.export(case.eval(), case.inputs()[0], dynamic_shapes=case.dynamic_shapes)


def _lowered(programs, delegate, vulkan_options=None, **options):
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.exir import to_edge_transform_and_lower

    partitioner = [VulkanPartitioner(vulkan_options)] if delegate else None
    return to_edge_transform_and_lower(programs, partitioner=partitioner, **options)


def _save(edge, folder, **config):
    from executorch.exir import ExecutorchBackendConfig

    program = edge.to_executorch(ExecutorchBackendConfig(**config))
    (folder / "model.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(folder))
