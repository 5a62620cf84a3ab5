"""Exports a pretrained ResNet-50 from Hugging Face, and classifies a photograph with it.

pip install ".[export]" -r examples/resnet50/requirements.txt
python examples/resnet50/classify.py [PHOTOGRAPH]
"""

# timm and scikit-image are typed only in part.
# mypy: allow-untyped-calls

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

import skimage.data
import timm
import torch
from PIL import Image
from timm.data.config import resolve_model_data_config
from timm.data.imagenet_info import ImageNetInfo
from timm.data.transforms_factory import create_transform

import pteron

MODEL = "timm/resnet50.a1_in1k"


def choose_photograph(source: Path | None, folder: Path) -> Path:
    """The user's photograph, or else the cat that ships with scikit-image."""
    if source:
        return source
    Image.fromarray(skimage.data.chelsea()).save(folder / "cat.png")
    return folder / "cat.png"


def imagenet_labels() -> list[str]:
    info = ImageNetInfo()
    return [info.index_to_description(index) for index in range(info.num_classes())]


def print_top(title: str, logits: torch.Tensor, labels: list[str]) -> None:
    print(title)
    top = logits[0].softmax(0).topk(3)
    for probability, index in zip(top.values.tolist(), top.indices.tolist(), strict=True):
        print(f"  {probability:7.2%}  {labels[index]}")


def picture_flags(config: dict[str, Any]) -> list[str]:
    """The command line's spelling of the model's preprocessing."""
    return [
        f"--resize={int(config['input_size'][-1] / config['crop_pct'])}",
        f"--filter={config['interpolation']}",
        f"--mean={','.join(map(str, config['mean']))}",
        f"--std={','.join(map(str, config['std']))}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Classifies a photograph with {MODEL}.")
    parser.add_argument("photograph", type=Path, nargs="?", help="default: a cat")
    parser.add_argument("--out", type=Path, default=Path("build/resnet50"), help="for the .pte")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    model_path, labels_path = arguments.out / "model.pte", arguments.out / "labels.txt"

    photograph = choose_photograph(arguments.photograph, arguments.out)
    try:
        picture = Image.open(photograph).convert("RGB")
    except OSError as error:
        sys.exit(f"cannot read the photograph: {error}")

    print(f"Downloading and exporting {MODEL}...", file=sys.stderr)
    module = timm.create_model(f"hf-hub:{MODEL}", pretrained=True).eval()
    config = resolve_model_data_config(module)
    batch = create_transform(**config)(picture)[None]
    pteron.export(module, (batch,), model_path)
    labels = imagenet_labels()
    labels_path.write_text("\n".join(labels) + "\n")

    with torch.no_grad():
        expected = module(batch)
    print_top("PyTorch", expected, labels)
    [output] = pteron.load(model_path).run(batch)
    logits = torch.tensor(output)
    print_top("Pteron", logits, labels)
    difference = (logits - expected).abs().max() / expected.abs().max()
    print(f"The logits differ by {difference:.1e} of the largest.")

    command = ["pteron", "run", str(model_path), "-i", str(photograph), f"--labels={labels_path}"]
    print(f"\nThe same without Python:\n  {shlex.join(command + picture_flags(config))}")
    if logits.argmax() != expected.argmax():
        sys.exit("Pteron and PyTorch name different subjects.")


if __name__ == "__main__":
    main()
