"""The zoo's models as PyTorch modules, by name, and their inputs."""

from pathlib import Path

import numpy as np
from torch import Tensor, nn

from bench import heavy, minilm, vision, zoo


def build(model: str) -> nn.Module:
    if model in heavy.MODELS:
        return heavy.build(model)
    return minilm.build() if model == zoo.MINILM else vision.build(model)


def rebuild(model: str, norms: Path) -> nn.Module:
    """What `build` gave where the folder `norms` was filled, in a fraction of the time."""
    if model == zoo.MINILM or model in heavy.MODELS:
        return build(model)
    return vision.rebuild(model, np.load(norms / "statistics.npy"))


def examples(entry: zoo.Entry) -> list[tuple[Tensor, ...]]:
    """The inputs of each case."""
    if entry.model == zoo.MINILM:
        return [minilm.sentences(entry.batch, seed) for seed in range(2)]
    if entry.model in heavy.MODELS:
        return [heavy.inputs(entry.model, seed) for seed in range(2)]
    shapes = enumerate(entry.input_shapes)
    return [(vision.compressible_pictures(shape, seed),) for seed, shape in shapes]
