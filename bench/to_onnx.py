"""Usage: python -m bench.to_onnx FOLDER MODEL... Writes the zoo's models for ONNX Runtime."""

import sys
from pathlib import Path

import torch

from bench import vision, zoo


def main(folder: Path, models: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for model in models:
        side = zoo.native_side(model)
        example = vision.pictures((1, 3, side, side), seed=0)
        torch.onnx.export(vision.build(model), (example,), folder / f"{model}.onnx", dynamo=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
