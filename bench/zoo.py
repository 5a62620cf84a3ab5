"""What the zoo holds, and how an entry lies on disk.

    <entry>/model.pte
    <entry>/tolerance               the error allowed, as a share of the largest expected value
    <entry>/case<k>/input<i>.npy    cases run in order of k, on one instance
    <entry>/case<k>/output<i>.npy   from PyTorch eager
    <entry>/stateful                present if each case builds on the state left by the last
    <model>-norms/statistics.npy    with these, PyTorch alone can build the same module again

Reading needs only NumPy, so a machine with no exporter can use a zoo that was made elsewhere.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Flow = Literal["vulkan", "undelegated", "xnnpack"]
Variant = Literal["b1", "b3", "dynamic", "b32"]

FLOWS: tuple[Flow, ...] = get_args(Flow)
VARIANTS: tuple[Variant, ...] = get_args(Variant)
TESTED_VARIANTS: tuple[Variant, ...] = ("b1", "b3", "dynamic")
TOLERANCE = 1e-3
NARROW_TOLERANCE = 3e-2  # for a file in bfloat16, or with scales in it

VISION_MODELS = (
    "squeezenet1_1",
    "resnet50",
    "mobilenet_v3_small",
    "shufflenet_v2_x1_0",
    "convnext_small",
    "vit_b_16",
    "inception_v3",
    "swin_v2_t",
    "densenet161",
)
MINILM = "all-MiniLM-L6-v2"
# Kernels are never tuned on these, so they show what a model of the user's own can expect.
HELD_OUT_MODELS = ("efficientnet_b4", "regnet_y_1_6gf", MINILM)
MODELS = (*VISION_MODELS, *HELD_OUT_MODELS)
BATCH_32_MODELS = ("resnet50", "vit_b_16")
HEAVY_MODELS: dict[str, Variant] = {
    "whisper-small-encoder": "b1",
    "bert-base": "b32",
    "dinov2-small": "b1",
    "qwen3-4-layers": "b1",
    "sd-vae-decoder": "b1",
    "sd-unet-cut": "b1",
    "resnet50": "b32",
    "vit_b_16": "b1",
}
LLAMA = "llama1b-vulkan"
CONVERTED_LLAMA = "llama1b-int4"
DECODERS = (
    LLAMA,
    "llama1b-xnnpack",
    CONVERTED_LLAMA,
    "llama1b-bfloat16",
    "llama1b-exact",
    "qwen3-0.6b-bfloat16",
)
WHISPER = "whisper-small"
SPOKEN_TOKENS = 100

# Large, small, non-square, large: the way down and back exposes sizes left from the call before.
DYNAMIC_SIZES = {
    "squeezenet1_1": ((256, 256), (128, 128), (67, 176), (256, 256)),
    "inception_v3": ((299, 299), (139, 139), (150, 235), (299, 299)),
    "densenet161": ((224, 224), (96, 96), (75, 160), (224, 224)),
}


@dataclass(frozen=True)
class Entry:
    """One export of one model."""

    model: str
    flow: Flow
    variant: Variant

    @property
    def name(self) -> str:
        return f"{self.model}-{self.flow}-{self.variant}"

    @property
    def batch(self) -> int:
        return {"b3": 3, "b32": 32}.get(self.variant, 1)

    @property
    def input_shapes(self) -> list[tuple[int, int, int, int]]:
        """The shape of each case's pictures. The first is the exported bound."""
        if self.variant == "dynamic":
            return [(1, 3, height, width) for height, width in DYNAMIC_SIZES[self.model]]
        side = native_side(self.model)
        return [(self.batch, 3, side, side)] * 2


@dataclass(frozen=True)
class Case:
    """The inputs of one call, and what PyTorch computes for them."""

    inputs: Sequence[Array]
    outputs: Sequence[Array]


def native_side(model: str) -> int:
    return {"inception_v3": 299, "efficientnet_b4": 380}.get(model, 224)


def entries(
    models: Sequence[str] = VISION_MODELS,
    flows: Sequence[Flow] = FLOWS,
    variants: Sequence[Variant] = TESTED_VARIANTS,
) -> list[Entry]:
    return [
        Entry(model, flow, variant)
        for variant in variants
        for flow in flows
        for model in models
        if variant != "dynamic" or model in DYNAMIC_SIZES
        if variant != "b32" or model in BATCH_32_MODELS
    ]


def heavy_entries(models: Sequence[str]) -> list[Entry]:
    return [Entry(model, "undelegated", HEAVY_MODELS[model]) for model in models]


def default_root() -> Path:
    """$PTERON_ZOO, or else a folder in the user's cache."""
    if chosen := os.environ.get("PTERON_ZOO"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pteron" / "zoo"


def write_cases(folder: Path, cases: Iterable[Case], tolerance: float = TOLERANCE) -> None:
    (folder / "tolerance").write_text(f"{tolerance}\n")
    for number, case in enumerate(cases):
        case_folder = folder / f"case{number}"
        case_folder.mkdir()
        for kind, arrays in (("input", case.inputs), ("output", case.outputs)):
            for index, array in enumerate(arrays):
                np.save(case_folder / f"{kind}{index}.npy", np.ascontiguousarray(array))


def read_cases(folder: Path) -> list[Case]:
    cases = [
        Case(
            inputs=[np.load(path) for path in _numbered(case_folder, "input{}.npy")],
            outputs=[np.load(path) for path in _numbered(case_folder, "output{}.npy")],
        )
        for case_folder in _numbered(folder, "case{}")
    ]
    if not cases:
        raise FileNotFoundError(f"{folder} has no cases; delete it, and it will be exported again")
    return cases


def _numbered(folder: Path, pattern: str) -> Iterable[Path]:
    return takewhile(Path.exists, (folder / pattern.format(number) for number in count()))


def relative_error(got: Sequence[Array], want: Sequence[Array]) -> float:
    """The worst difference in any output, as a share of that output's largest expected value.

    It is NaN if any element is, so accept a result with `error <= limit`.
    """
    if _describe(got) != _describe(want):
        raise ValueError(f"the outputs are {_describe(got)}, but PyTorch's are {_describe(want)}")
    errors = [
        np.abs(ours.astype(np.float64) - theirs).max() / np.abs(theirs).max()
        for ours, theirs in zip(got, want, strict=True)
    ]
    return float(np.max(errors))


def _describe(arrays: Sequence[Array]) -> str:
    return ", ".join(f"{array.dtype}{list(array.shape)}" for array in arrays)
