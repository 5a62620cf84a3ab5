"""Who is timed: Pteron and its peers, each with the settings to try and the error allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata, util
from typing import Literal

from bench import zoo
from bench.adapters import Settings
from bench.isolation import in_new_process

PTERON = "Pteron"
PTERON_HALF = "Pteron f16"
ONNX_RUNTIME = "ONNX Runtime WebGPU"
PYTORCH_EAGER = "PyTorch CUDA"
PYTORCH_GRAPH = "PyTorch CUDA graph"
PYTORCH_F32 = "CUDA f32"
PYTORCH_F16 = "CUDA f16"
PEERS = (ONNX_RUNTIME, PYTORCH_EAGER, PYTORCH_GRAPH, PYTORCH_F32, PYTORCH_F16)

HALF_TOLERANCE = 1e-2
# By default cuDNN rounds a convolution's operands to TF32, which has 10 bits of mantissa. This is
# still well under the 0.09 or more by which each model's two cases differ.
TF32_TOLERANCE = 3e-2

PYTORCH_MODULES = ("torch", "torchvision")
ONNX_RUNTIME_MODULES = ("onnxruntime", "onnxruntime_ep_webgpu", "onnx", *PYTORCH_MODULES)
ONNX_RUNTIME_UNCHECKED = {"validationMode": "disabled", "enableRobustness": "0"}

PeerFormat = Literal["onnx", "torch"]


@dataclass(frozen=True)
class Runner:
    name: str
    adapter: str
    """A module of `bench.adapters`."""
    reads: zoo.Flow | PeerFormat
    candidates: Sequence[Settings]
    """Each is timed, and the fastest counts."""
    fallbacks: Sequence[Settings] = ()
    """Tried if no candidate works."""
    tolerance: float = zoo.TOLERANCE


def pteron_runners(flows: Sequence[zoo.Flow], device: str | None, *, half: bool) -> list[Runner]:
    first, *others = flows
    settings = {"device": device}
    runners = [Runner(PTERON, "pteron", first, [settings])]
    runners += [Runner(f"{PTERON} {flow}", "pteron", flow, [settings]) for flow in others]
    if half:
        halved = {**settings, "half_precision": True}
        runners.append(Runner(PTERON_HALF, "pteron", first, [halved], tolerance=HALF_TOLERANCE))
    return runners


def installed_peers(*, heavy: bool = False) -> tuple[list[Runner], dict[str, str]]:
    """The peers that can run here, and why each of the others cannot."""
    no_cuda = _missing(PYTORCH_MODULES) or in_new_process(_why_no_cuda)
    reasons = [
        (_onnx_runtime(), _missing(ONNX_RUNTIME_MODULES)),
        (_pytorch(PYTORCH_EAGER, cuda_graph=False), no_cuda),
        (_pytorch(PYTORCH_GRAPH, cuda_graph=True), no_cuda),
    ]
    if heavy:
        reasons = [
            (_fastest_pytorch(PYTORCH_F32, half=False), no_cuda),
            (_fastest_pytorch(PYTORCH_F16, half=True), no_cuda),
        ]
    peers = [peer for peer, reason in reasons if not reason]
    return peers, {peer.name: reason for peer, reason in reasons if reason}


def package_versions() -> dict[str, str]:
    names = ("numpy", *ONNX_RUNTIME_MODULES)
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in names}
    return {name: package.version for name, package in found.items() if package}


def _onnx_runtime() -> Runner:
    captured = {**ONNX_RUNTIME_UNCHECKED, "enableGraphCapture": "1"}
    return Runner(
        ONNX_RUNTIME,
        "onnx_runtime",
        "onnx",
        candidates=[
            {**captured, "preferredLayout": "NHWC"},
            {**captured, "preferredLayout": "NCHW"},
            # By default it submits after every 16 dispatches.
            {**captured, "preferredLayout": "NHWC", "maxNumPendingDispatches": "64"},
        ],
        # A graph cannot be captured if any of its operators runs on the CPU.
        fallbacks=[
            {**ONNX_RUNTIME_UNCHECKED, "preferredLayout": layout} for layout in ("NHWC", "NCHW")
        ],
    )


def _pytorch(name: str, *, cuda_graph: bool) -> Runner:
    return Runner(name, "pytorch", "torch", [{"cuda_graph": cuda_graph}], tolerance=TF32_TOLERANCE)


def _fastest_pytorch(name: str, *, half: bool) -> Runner:
    """A model that reads the GPU from the host cannot be captured."""
    captured, eager = ({"cuda_graph": each, "half": half} for each in (True, False))
    return Runner(name, "pytorch", "torch", [captured], [eager], TF32_TOLERANCE)


def _missing(modules: Sequence[str]) -> str | None:
    absent = [module for module in modules if util.find_spec(module) is None]
    return f"it needs {', '.join(absent)}" if absent else None


def _why_no_cuda() -> str | None:
    from bench.adapters import pytorch

    return None if pytorch.has_cuda() else "PyTorch finds no CUDA device"
