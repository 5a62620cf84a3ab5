"""What a conversion needs to know of a kind of model."""

import abc
import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import torch

from .._errors import ArgumentError
from .._model import Model
from .checkpoint import Checkpoint

USUAL_CONTEXT = 4096
SAMPLE_TEXT = (
    "The lighthouse keeper climbed the stairs every evening, lit the lamp, and wrote in his book "
    "which ships had passed and what the weather had been."
)


@dataclasses.dataclass
class Call:
    """An example for one method, by the names of its inputs."""

    inputs: dict[str, Any]
    dynamic_axes: dict[str, dict[int, Any]] = dataclasses.field(default_factory=dict)


class Task(abc.ABC):
    name: str
    """As Hugging Face calls it. Front ends find it in the file's metadata."""
    model: Any
    """As transformers loads it."""
    metadata: dict[str, Any]
    companions: list[Any]
    """What is saved beside the file, or None for each that the model lacks."""
    unapplied: Mapping[str, Any] = MappingProxyType({})
    """The settings of generation_config.json that the folder does not follow."""

    @abc.abstractmethod
    def __init__(self, checkpoint: Checkpoint, context: int | None) -> None: ...

    @abc.abstractmethod
    def methods(self) -> tuple[Any, dict[str, Call]]:
        """A module around the model, and its methods to export."""

    @abc.abstractmethod
    def expected(self) -> Any:
        """What transformers gives for a sample, whose shapes are not those of the examples."""

    @abc.abstractmethod
    def actual(self, model: Model) -> Any:
        """What the converted model gives for it."""


def choose_context(asked: int | None, limit: int | None, usual: int = USUAL_CONTEXT) -> int:
    if asked and limit and asked > limit:
        raise ArgumentError(f"the model has {limit} positions, not {asked}; pass a shorter context")
    return asked or min(limit or usual, usual)


def sample_ids(checkpoint: Checkpoint, most: int) -> Any:
    """Real text where there is a tokenizer, since rounded weights err more on nonsense."""
    if checkpoint.tokenizer is not None:
        return torch.tensor([checkpoint.tokenizer(SAMPLE_TEXT)["input_ids"][:most]])
    size = checkpoint.config.get_text_config().vocab_size
    return torch.randint(size, (1, min(most, 24)), generator=torch.Generator().manual_seed(0))


def noise(*shape: int) -> Any:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)) / 2


def label_metadata(config: Any) -> dict[str, Any]:
    labels = [str(config.id2label[index]) for index in sorted(config.id2label or ())]
    return {"labels": labels} if len(labels) > 1 else {}
