"""Trains the small classifier that `make demo` runs, and writes it with its labels and picture.

apt-get install dataset-fashion-mnist
pip install ".[export]" pillow
python examples/fashion/train.py
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

import pteron

LABELS = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
SIDE = 28
BATCH = 128


def read_idx(path: Path, header_bytes: int) -> torch.Tensor:
    return torch.tensor(np.frombuffer(gzip.decompress(path.read_bytes())[header_bytes:], np.uint8))


def read_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    pictures = read_idx(folder / f"{split}-images-idx3-ubyte.gz", header_bytes=16)
    classes = read_idx(folder / f"{split}-labels-idx1-ubyte.gz", header_bytes=8)
    return pictures.reshape(-1, 1, SIDE, SIDE), classes.long()


def convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def make_classifier() -> nn.Module:
    return nn.Sequential(
        convolution(1, 16, stride=2),
        convolution(16, 32, stride=1),
        nn.MaxPool2d(2),
        convolution(32, 32, stride=1),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, len(LABELS)),
    )


def train(model: nn.Module, pictures: torch.Tensor, classes: torch.Tensor, epochs: int) -> None:
    steps = len(pictures) // BATCH
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=epochs * steps)
    for epoch in range(epochs):
        for batch in torch.randperm(len(pictures))[: steps * BATCH].split(BATCH):
            loss = nn.functional.cross_entropy(model(pictures[batch] / 255), classes[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)
    model.eval()


def accuracy(model: nn.Module, pictures: torch.Tensor, classes: torch.Tensor) -> float:
    with torch.no_grad():
        guesses = torch.cat([model(batch / 255).argmax(1) for batch in pictures.split(BATCH)])
    return float((guesses == classes).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a classifier on Fashion-MNIST.")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model = make_classifier()
    train(model, *read_split(arguments.data, "train"), arguments.epochs)
    pictures, classes = read_split(arguments.data, "t10k")
    print(f"test accuracy: {accuracy(model, pictures, classes):.1%}")

    example = pictures[:1] / 255
    pteron.export(model, (example,), arguments.out / "model.pte")
    (arguments.out / "labels.txt").write_text("\n".join(LABELS) + "\n")
    Image.fromarray(pictures[0, 0].numpy()).save(arguments.out / "ankle_boot.png")
    np.save(arguments.out / "ankle_boot.npy", example.numpy())
    np.save(arguments.out / "expected.npy", model(example).detach().numpy())


if __name__ == "__main__":
    main()
