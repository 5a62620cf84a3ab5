"""Times an LSTM beside CUDA, and how transforms, sorts and suppression grow with their size.

python -m bench.algorithms              export what the zoo lacks, then time
python -m bench.algorithms --export     only export
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision

import pteron
from bench import export, measure, zoo
from bench.adapters import pytorch

LSTM_STEPS, LSTM_WIDTH = 32, 256
SECONDS = 0.3


class Function(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


class Lstm(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.LSTM(LSTM_WIDTH, LSTM_WIDTH, 2)

    def forward(self, x: Any) -> Any:
        return self.layers(x)[0]


def _floats(count: int) -> tuple[Any, ...]:
    return (torch.randn(count),)


def _ids(count: int) -> tuple[Any, ...]:
    return (torch.randint(count, (count,)),)


def _boxes(count: int) -> tuple[Any, ...]:
    corners = torch.rand(count, 2) * count**0.5 * 8
    return torch.cat([corners, corners + 20], 1), torch.randperm(count).float()


def _spectrum(x: Any) -> Any:
    return torch.view_as_real(torch.fft.rfft(x))


def _suppress(boxes: Any, scores: Any) -> Any:
    return torchvision.ops.nms(boxes, scores, 0.3)


# Each with its inputs and its smaller size.
GROWING: dict[str, tuple[Callable[..., Any], Callable[[int], tuple[Any, ...]], int]] = {
    "rfft": (_spectrum, _floats, 200_000),
    "rfft-odd": (_spectrum, _floats, 200_003),
    "sort": (lambda x: x.sort().values, _floats, 200_000),
    "unique": (torch.unique, _ids, 200_000),
    "nms": (_suppress, _boxes, 2_000),
}


def _exported(name: str, module: Any, inputs: Sequence[Any]) -> Path:
    def write(folder: Path) -> None:
        pteron.export(module, tuple(inputs), folder / "model.pte")

    return export.ensure_folder(zoo.default_root() / f"algorithm-{name}", write)


def _case(module: Any, inputs: Sequence[Any]) -> zoo.Case:
    with torch.no_grad():
        return zoo.Case([x.numpy() for x in inputs], [module(*inputs).numpy()])


def _median_ms(run: Callable[[], object]) -> float:
    return measure.warm_median(measure.timed(run), SECONDS, warm_seconds=SECONDS / 4, warm_runs=3)


def _time(folder: Path, case: zoo.Case) -> float:
    with pteron.load(folder) as model:
        measure.check(model.run(*case.inputs), case)
        return _median_ms(partial(model.run, *case.inputs))


def _time_lstm(only_exports: bool) -> None:
    torch.manual_seed(0)
    module, inputs = Lstm().eval(), [torch.randn(LSTM_STEPS, 1, LSTM_WIDTH)]
    folder, case = _exported("lstm", module, inputs), _case(module, inputs)
    if only_exports:
        return
    print(f"lstm: {_time(folder, case):.3f} ms")
    if pytorch.has_cuda():
        graph = pytorch.captured(module.cuda(), case)
        print(f"lstm, as a CUDA graph: {_median_ms(partial(graph.run, case.inputs)):.3f} ms")


def main(only_exports: bool) -> None:
    _time_lstm(only_exports)
    for name, (function, draw, smaller) in GROWING.items():
        for size in (smaller, 10 * smaller):
            module, inputs = Function(function), draw(size)
            folder = _exported(f"{name}-{size}", module, inputs)
            if not only_exports:
                print(f"{name} of {size:,}: {_time(folder, _case(module, inputs)):.3f} ms")


if __name__ == "__main__":
    main(sys.argv[1:] == ["--export"])
