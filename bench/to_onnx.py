"""Usage: python -m bench.to_onnx FOLDER MODEL... Writes the zoo's models for ONNX Runtime."""

import sys
import warnings
from pathlib import Path

import onnx
import torch

from bench import models, zoo

OPSET = 20  # the first with GELU as one operator


def write(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...], path: Path) -> None:
    # ONNX has no operator for PyTorch's fused attention layer.
    torch.backends.mha.set_fastpath_enabled(False)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, inputs, path, dynamo=False, opset_version=OPSET)


def drop_final_flatten(path: Path) -> None:
    """Leaves it to the caller to reshape the output.

    ONNX Runtime makes a final view with a buffer copy, which a captured graph does not replay.
    """
    model = onnx.load(path)
    last = model.graph.node[-1]
    if last.op_type != "Flatten":
        return
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    model.graph.output[0].CopyFrom(next(each for each in inferred if each.name == last.input[0]))
    del model.graph.node[-1]
    onnx.save(model, path)


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for entry in zoo.entries(names, ["vulkan"], ["b1"]):
        write(models.build(entry.model), models.examples(entry)[0], folder / f"{entry.model}.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
