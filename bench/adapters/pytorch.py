"""PyTorch on CUDA, at its defaults. The settings are "cuda_graph" and "half"."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from bench import zoo
from bench.adapters import Loaded, Settings

# Libraries choose kernels and allocate on first use, which a graph cannot record.
RUNS_BEFORE_CAPTURE = 2


class _InHalf(torch.nn.Module):  # type: ignore[misc]
    """Takes and gives float32, as every runner does."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module
        for parameter in module.parameters():  # Buffers hold angles, which need 32 bits.
            parameter.data = parameter.data.half()
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):  # Its statistics must match its weights.
                layer.half()

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.module(*(x.half() if x.is_floating_point() else x for x in inputs)).float()


def load(path: Path, case: zoo.Case, settings: Settings) -> Loaded:
    module = torch.load(path, map_location="cuda", weights_only=False)
    if settings.get("half"):
        module = _InHalf(module)
    return captured(module, case) if settings["cuda_graph"] else _eager(module)


def has_cuda() -> bool:
    return bool(torch.version.cuda and torch.cuda.is_available())


def _eager(module: torch.nn.Module) -> Loaded:
    def run(inputs: Sequence[zoo.Array]) -> list[zoo.Array]:
        with torch.inference_mode():
            return [module(*(torch.from_numpy(array).cuda() for array in inputs)).cpu().numpy()]

    return Loaded(run, lambda: _details(module))


def captured(module: torch.nn.Module, case: zoo.Case) -> Loaded:
    buffers = [torch.from_numpy(array).cuda() for array in case.inputs]
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.no_grad(), torch.cuda.stream(stream):
        for _ in range(RUNS_BEFORE_CAPTURE):
            module(*buffers)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph, stream=stream):
        output = module(*buffers)

    def run(inputs: Sequence[zoo.Array]) -> list[zoo.Array]:
        for buffer, array in zip(buffers, inputs, strict=True):
            buffer.copy_(torch.from_numpy(array))
        graph.replay()
        return [output.cpu().numpy()]

    # The graph reads the weights in place but does not own them, so the module must outlive it.
    return Loaded(run, lambda: _details(module))


def _details(module: torch.nn.Module) -> dict[str, Any]:
    return {
        "device": torch.cuda.get_device_name(next(module.parameters()).device),
        "cuda": torch.version.cuda,
        "cudnn": torch.backends.cudnn.version(),
    }
