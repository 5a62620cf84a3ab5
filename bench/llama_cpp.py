"""Times llama.cpp on the GPU that Pteron uses, through Vulkan, with its own `llama-bench`."""

import json
import re
import shutil
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pteron
from bench import export, programs
from bench.generation import DECODE_POSITIONS, DECODE_STEPS, PROMPT_LENGTHS
from bench.isolation import Failure

NAME = "llama.cpp Vulkan"
PROGRAM = "llama-bench"
FOLDER = "llama1b-gguf"

ALL_LAYERS = 99
REPETITIONS = 20  # The first few compile shaders, and wait for the GPU's clocks to rise.
# A line of --list-devices, such as "  Vulkan0: NVIDIA H200 (143771 MiB, 143100 MiB free)".
VULKAN_DEVICE = re.compile(r"^ *(Vulkan\d+): (.+) \(\d+ MiB, \d+ MiB free\)$", re.MULTILINE)


@dataclass(frozen=True)
class Rates:
    commit: str
    device: str
    decode_rates: dict[int, float]
    """Tokens a second, by the position at which decoding starts."""
    prefill_rates: dict[int, float]
    """Tokens a second, by the prompt's length."""


def why_unavailable(adapter: pteron.Adapter) -> str | None:
    """Why it cannot be timed here."""
    if shutil.which(PROGRAM) is None:
        return f"it needs {PROGRAM} on PATH"
    return f"{adapter.name} is not a GPU" if adapter.kind == "software" else None


def ensure(root: Path) -> Path:
    """The model's file, written first if need be. That is quick, so it does not travel."""

    def fill(folder: Path) -> None:
        try:
            from bench import to_gguf
        except ModuleNotFoundError as missing:
            raise Failure(f"writing its model needs {missing.name}; install that") from None
        to_gguf.write(folder / "model.gguf")

    return export.ensure_folder(root / FOLDER, fill) / "model.gguf"


def measure(file: Path, adapter: pteron.Adapter, timeout: float | None) -> Rates:
    """Each figure is a median. A run that was not wholly on the adapter is a Failure."""
    device = _vulkan_device(adapter, timeout)
    options = ("-m", file, "-dev", device, "-ngl", ALL_LAYERS, "-fa", 1, "-r", REPETITIONS)

    def run(*work: object) -> list[Any]:
        command = (PROGRAM, *options, *work, "-o", "json")
        tests = list(json.loads(programs.output_of(PROGRAM, command, timeout)))
        for test in tests:
            _check_ran_on(device, test)
        return tests

    try:
        prefills = run("-p", _listed(PROMPT_LENGTHS), "-n", 0)
        decodes = run("-p", 0, "-n", DECODE_STEPS, "-d", _listed(DECODE_POSITIONS))
        return Rates(
            commit=prefills[0]["build_commit"],
            device=device,
            decode_rates=_rates(decodes, "n_depth", DECODE_POSITIONS),
            prefill_rates=_rates(prefills, "n_prompt", PROMPT_LENGTHS),
        )
    except (LookupError, TypeError, ValueError) as error:
        raise Failure(
            f"the JSON from {PROGRAM} cannot be read ({type(error).__name__}: {error}); "
            "use another release of llama.cpp, such as b9222"
        ) from None


def _vulkan_device(adapter: pteron.Adapter, timeout: float | None) -> str:
    """Its name for the adapter. Left to itself, it takes any back end, or else the CPU."""
    listing = programs.output_of(PROGRAM, (PROGRAM, "--list-devices"), timeout)
    for match in VULKAN_DEVICE.finditer(listing):
        if match[2] == adapter.name:
            return match[1]
    raise Failure(
        f"`{PROGRAM} --list-devices` shows no Vulkan device named {adapter.name}; "
        "use a build of llama.cpp that has the Vulkan back end"
    )


def _check_ran_on(device: str, test: Any) -> None:
    backends, devices, layers = test["backends"], test["devices"], test["n_gpu_layers"]
    if "Vulkan" not in backends or devices != device or layers != ALL_LAYERS:
        raise Failure(
            f"it did not run wholly on {device}, but with back ends {backends}, devices {devices} "
            f"and {layers} layers on the GPU; use a build of llama.cpp that has the Vulkan back end"
        )


def _rates(tests: Sequence[Any], field: str, sizes: Sequence[int]) -> dict[int, float]:
    samples = {test[field]: test["samples_ts"] for test in tests}
    return {size: float(statistics.median(samples[size])) for size in sizes}


def _listed(sizes: Sequence[int]) -> str:
    return ",".join(map(str, sizes))
