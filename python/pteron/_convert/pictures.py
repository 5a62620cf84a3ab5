"""Image classifiers, with the way from a picture to their input."""

from typing import Any

import torch
import transformers

from .._model import Model
from .checkpoint import Checkpoint
from .task import Call, Task, label_metadata, noise

LARGEST_BATCH = 256
USUAL_SIDE = 224
BICUBIC = 3  # as Pillow numbers its filters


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
        self.model = checkpoint.load(transformers.AutoModelForImageClassification)
        self.companions = [processor]
        self._shape = _input_shape(self.model.config, processor)
        steps = {} if processor is None else _preparation(processor, self._shape)
        self.metadata = label_metadata(self.model.config)
        self.metadata |= {f"picture_{name}": value for name, value in steps.items()}

    def methods(self) -> tuple[Any, dict[str, Call]]:
        axes = {"pixel_values": {0: torch.export.Dim("batch", min=1, max=LARGEST_BATCH)}}
        return Logits(self.model), {"forward": Call({"pixel_values": noise(2, *self._shape)}, axes)}

    def expected(self) -> Any:
        return self.model(noise(1, *self._shape)).logits

    def actual(self, model: Model) -> Any:
        return model.run(noise(1, *self._shape))[0]


def _input_shape(config: Any, processor: Any) -> tuple[int, ...]:
    channels = getattr(config, "num_channels", None) or 3
    if processor is not None:
        picture = torch.zeros(channels, USUAL_SIDE, USUAL_SIDE, dtype=torch.uint8)
        return tuple(processor(picture, return_tensors="pt")["pixel_values"].shape[1:])
    size = getattr(config, "image_size", None) or USUAL_SIDE
    return (channels, *((size, size) if isinstance(size, int) else size))


def _preparation(processor: Any, shape: tuple[int, ...]) -> dict[str, str]:
    """The options of `pteron run` that do as the processor does."""
    if timm := getattr(processor, "data_config", None):
        resize, is_bicubic = (
            str(int(shape[1] / timm["crop_pct"])),
            timm["interpolation"] == "bicubic",
        )
    else:
        resize, is_bicubic = _resize(processor, shape), processor.resample == BICUBIC
    # Levels pass through an affine map, so black and white show all of it.
    black, white = (
        processor(torch.full(shape, level, dtype=torch.uint8), return_tensors="pt")["pixel_values"]
        .double()
        .mean((0, 2, 3))
        for level in (0, 255)
    )
    deviation = 1 / (white - black)
    return {
        "resize": resize,
        "filter": "bicubic" if is_bicubic else "bilinear",
        "mean": ",".join(f"{x:.6g}" for x in (-black * deviation).tolist()),
        "std": ",".join(f"{x:.6g}" for x in deviation.tolist()),
    }


def _resize(processor: Any, shape: tuple[int, ...]) -> str:
    size = processor.size
    if not size.get("shortest_edge"):
        return f"{size['height']}x{size['width']}"
    share = getattr(processor, "crop_pct", None)
    if share and size["shortest_edge"] >= 384:  # Such a processor stretches at the larger sizes.
        return f"{shape[1]}x{shape[2]}"
    return str(int(size["shortest_edge"] / (share or 1)))
