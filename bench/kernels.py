"""Single operators on large tensors, by the GPU's own clock. Their data is drawn when they run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import pteron
from bench import export, zoo
from bench.isolation import Failure
from bench.measure import check
from bench.runners import HALF_TOLERANCE

PROFILED_RUNS = 9
SIDE = 8192  # 256 MiB a tensor, several times the largest cache of a GPU
MATMUL_SIDE = 4096


@dataclass(frozen=True)
class Kernel:
    name: str
    shapes: Sequence[tuple[int, ...]]
    compute: Callable[..., Any]
    """It takes `numpy` or `torch`, and then the operands."""
    flops: int = 0
    """0 if moving memory is the whole cost."""
    half_precision: bool = False


@dataclass(frozen=True)
class KernelTime:
    name: str
    shapes: Sequence[tuple[int, ...]]
    error: float
    dispatches: list[str]
    gpu_ms: float
    tflops_per_second: float | None
    gb_per_second: float | None
    """Bytes read and written, each counted once."""


def _copy(library: Any, x: Any) -> Any:
    return x.copy() if library is np else x.clone()


def _add(library: Any, x: Any, row: Any) -> Any:
    return x + row


def _cat(library: Any, left: Any, right: Any) -> Any:
    return library.concatenate([left, right], axis=1)


def _matmul(library: Any, left: Any, right: Any) -> Any:
    return left @ right


def suite(side: int = SIDE, matmul_side: int = MATMUL_SIDE) -> list[Kernel]:
    squares, flops = [(matmul_side, matmul_side)] * 2, 2 * matmul_side**3
    return [
        Kernel("copy", [(side, side)], _copy),
        Kernel("broadcast add", [(side, side), (side,)], _add),
        Kernel("cat", [(side, side // 2)] * 2, _cat),
        Kernel("matmul", squares, _matmul, flops),
        Kernel("matmul in half precision", squares, _matmul, flops, half_precision=True),
    ]


def ensure(root: Path, kernel: Kernel) -> Path:
    """The kernel's folder in the zoo, exported first if need be. It holds no cases."""
    name = f"kernel-{kernel.name.replace(' ', '-')}-{kernel.shapes[0][0]}"
    return export.ensure_folder(root / name, lambda folder: _export(kernel, folder))


def measure(kernel: Kernel, folder: Path, device: str | None) -> KernelTime:
    random = np.random.default_rng(0)
    inputs = [random.random(shape, np.float32) - 0.5 for shape in kernel.shapes]
    expected = kernel.compute(np, *inputs)
    file = folder / "model.pte"
    tolerance = HALF_TOLERANCE if kernel.half_precision else zoo.TOLERANCE
    with pteron.load(file, device=device, half_precision=kernel.half_precision) as model:
        error = check(model.run(*inputs), zoo.Case(inputs, [expected]), tolerance)

    dispatches = pteron.profile(
        file, inputs, runs=PROFILED_RUNS, device=device, half_precision=kernel.half_precision
    ).dispatches
    seconds = sum(dispatch.seconds for dispatch in dispatches)
    if not seconds:
        raise Failure("it ran no dispatch that the GPU could time")
    moved = sum(array.nbytes for array in (*inputs, expected))
    return KernelTime(
        name=kernel.name,
        shapes=kernel.shapes,
        error=error,
        dispatches=[dispatch.kernel for dispatch in dispatches],
        gpu_ms=seconds * 1e3,
        tflops_per_second=kernel.flops / seconds / 1e12 if kernel.flops else None,
        gb_per_second=None if kernel.flops else moved / seconds / 1e9,
    )


def _export(kernel: Kernel, folder: Path) -> None:
    import torch

    class Operator(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *operands: torch.Tensor) -> torch.Tensor:
            return kernel.compute(torch, *operands)

    pteron.export(Operator(), [torch.empty(shape) for shape in kernel.shapes], folder / "model.pte")
