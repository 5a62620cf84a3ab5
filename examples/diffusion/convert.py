"""Exports a Stable Diffusion pipeline of diffusers, for draw.py.

pip install ".[export]" -r examples/diffusion/requirements.txt
python examples/diffusion/convert.py PIPELINE
"""

import argparse
import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import diffusers
import tokenizers
import torch
from schedule import Schedule, Unusable, tabulate
from torch import Tensor

import pteron

DEFAULT_STEPS = [20, 10, 30, 50]


class Stages(torch.nn.Module):  # type: ignore[misc]
    """The file's methods. `history` holds the UNet's predictions, newest first, then the noise."""

    def __init__(self, pipeline: Any) -> None:
        super().__init__()
        self.text_encoder, self.unet, self.vae = pipeline.text_encoder, pipeline.unet, pipeline.vae

    def encode(self, ids: Tensor) -> Tensor:
        """The rows of `ids` are the negative prompt and the prompt."""
        return self.text_encoder(ids)[0]

    def denoise(
        self, history: Tensor, weights: Tensor, timestep: Tensor, text: Tensor, guidance: Tensor
    ) -> Tensor:
        latents = weighted_sum(history, weights).expand(2, -1, -1, -1)
        negative, positive = self.unet(latents, timestep, text).sample.chunk(2)
        return torch.cat([negative + guidance * (positive - negative), history[:-1]])

    def decode(self, history: Tensor, weights: Tensor) -> Tensor:
        """The picture, as rows of RGB from 0 to 1."""
        latents = weighted_sum(history, weights) / self.vae.config.scaling_factor
        picture = self.vae.decode(latents).sample[0]
        return (picture / 2 + 0.5).clamp(0, 1).permute(1, 2, 0).contiguous()


def weighted_sum(history: Tensor, weights: Tensor) -> Tensor:
    """The scheduler's step. As a matrix product, `half_precision` could round it."""
    return (history * weights[:, None, None, None]).sum(0, keepdim=True)


def load_pipeline(source: str, scheduler: str | None = None) -> Any:
    """`source` is a name on Hugging Face or a folder, and `scheduler` the name of a class."""
    kind = diffusers.DiffusionPipeline.load_config(source).get("_class_name")
    if kind != "StableDiffusionPipeline":
        raise Unusable(f"it is a {kind}; choose a StableDiffusionPipeline")
    pipeline = diffusers.StableDiffusionPipeline.from_pretrained(
        source, torch_dtype=torch.float32, safety_checker=None, requires_safety_checker=False
    )
    if scheduler:
        choices = {each.__name__: each for each in pipeline.scheduler.compatibles}
        if scheduler not in choices:
            raise Unusable(f"it cannot use {scheduler}; choose from {', '.join(sorted(choices))}")
        # Clipping is DDIM's default, which the pipeline turns off only in its first scheduler.
        config = pipeline.scheduler.config
        pipeline.scheduler = choices[scheduler].from_config(config, clip_sample=False)
    return pipeline


def check_parts(pipeline: Any) -> None:
    unet = pipeline.unet.config
    if unet.in_channels != pipeline.vae.config.latent_channels:
        raise Unusable("its UNet takes more than latents, as for inpainting; choose one for text")
    if unet.time_cond_proj_dim is not None:
        raise Unusable("its UNet takes the guidance as an input; choose one that is not distilled")
    if getattr(pipeline.text_encoder.config, "use_attention_mask", False):
        raise Unusable("its text encoder masks the padding; choose one that does not")


def latent_size(pipeline: Any, size: Sequence[int] | None) -> tuple[int, int]:
    """The height and width of the latents, for a picture of that width and height."""
    if size is None:
        own = pipeline.unet.config.sample_size
        return (own, own) if isinstance(own, int) else (own[0], own[1])
    width, height = size
    scale = pipeline.vae_scale_factor
    if width % scale or height % scale:
        raise Unusable(f"it cannot draw {width} by {height}; choose multiples of {scale}")
    return height // scale, width // scale


def write_model(pipeline: Any, history: Tensor, path: Path) -> None:
    ids = torch.zeros(2, pipeline.tokenizer.model_max_length, dtype=torch.long)
    text = torch.zeros(*ids.shape, pipeline.text_encoder.config.hidden_size)
    weights, number = torch.zeros(len(history)), torch.zeros(1)
    examples = {
        "encode": (ids,),
        "denoise": (history, weights, number, text, number),
        "decode": (history, weights),
    }
    pteron.export(Stages(pipeline), examples, path)


def write_tokenizer(tokenizer: Any, path: Path) -> None:
    """The file pads and truncates by itself, as the pipeline asks the tokenizer to."""
    length = tokenizer.model_max_length
    saved = tokenizers.Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    saved.enable_padding(
        length=length, pad_id=tokenizer.pad_token_id, pad_token=tokenizer.pad_token
    )
    saved.enable_truncation(length)
    saved.save(str(path))


def write_schedules(schedules: Mapping[int, Schedule], path: Path) -> None:
    tables = {
        steps: {"timesteps": schedule.timesteps.tolist(), "weights": schedule.weights.tolist()}
        for steps, schedule in schedules.items()
    }
    path.write_text(json.dumps(tables))


def convert(
    pipeline: Any, folder: Path, steps: Sequence[int], size: Sequence[int] | None = None
) -> None:
    """Writes model.pte, tokenizer.json and schedules.json."""
    check_parts(pipeline)
    schedules = {count: tabulate(pipeline.scheduler, count) for count in steps}
    depth = max(len(schedule.weights) for schedule in schedules.values())
    history = torch.zeros(depth, pipeline.unet.config.in_channels, *latent_size(pipeline, size))
    folder.mkdir(parents=True, exist_ok=True)
    write_model(pipeline, history, folder / "model.pte")
    write_tokenizer(pipeline.tokenizer, folder / "tokenizer.json")
    write_schedules(schedules, folder / "schedules.json")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("pipeline", help="a name on Hugging Face, or a folder")
    add("--out", type=Path, default=Path("build/diffusion"), help="default: %(default)s")
    add("--scheduler", help="a class of diffusers; default: the pipeline's")
    add("--size", type=positive, nargs=2, metavar=("WIDTH", "HEIGHT"), help="default: the UNet's")
    counts = "the counts that draw.py is to offer, its default first; default: %(default)s"
    add("--steps", type=positive, nargs="+", default=DEFAULT_STEPS, help=counts)
    arguments = parser.parse_args(argv)

    try:
        pipeline = load_pipeline(arguments.pipeline, arguments.scheduler)
        print(f"Exporting {arguments.pipeline}, without a safety checker...", file=sys.stderr)
        convert(pipeline, arguments.out, arguments.steps, arguments.size)
    except (Unusable, ImportError, OSError, pteron.Error) as error:
        sys.exit(f"{arguments.pipeline}: {error}")
    script = str(Path(__file__).with_name("draw.py"))
    command = ["python", script, "a lighthouse at dusk", f"--model={arguments.out}"]
    print(f"Draw with:\n  {shlex.join(command)}")


if __name__ == "__main__":
    main()
