"""Image classifiers."""

from typing import Any

import torch
import transformers

from .._model import Model
from .checkpoint import Checkpoint
from .preparation import input_shape, picture_options
from .task import Call, Task, label_metadata, noise

LARGEST_BATCH = 256


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: Any) -> dict[str, Any]:
        return {"logits": self.model(pixel_values).logits}


class ImageClassifier(Task):
    name = "image-classification"

    def __init__(self, checkpoint: Checkpoint, context: int | None) -> None:
        processor = checkpoint.preprocessor(transformers.AutoImageProcessor)
        self._shape = input_shape(checkpoint.config, processor)
        steps = {} if processor is None else picture_options(processor, self._shape)
        self.model = checkpoint.load(transformers.AutoModelForImageClassification)
        self.companions = [processor]
        self.metadata = label_metadata(self.model.config)
        self.metadata |= {f"picture_{name}": value for name, value in steps.items()}

    def methods(self) -> tuple[Any, dict[str, Call]]:
        axes = {"pixel_values": {0: torch.export.Dim("batch", min=1, max=LARGEST_BATCH)}}
        return Logits(self.model), {"forward": Call({"pixel_values": noise(2, *self._shape)}, axes)}

    def expected(self) -> Any:
        return self.model(noise(1, *self._shape)).logits

    def actual(self, model: Model) -> Any:
        return model.run(noise(1, *self._shape))[0]
