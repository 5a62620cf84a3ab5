"""Draws a picture from a prompt, with the files that convert.py writes. It needs no PyTorch.

pip install . pillow "tokenizers<1"
python examples/diffusion/draw.py "a lighthouse at dusk"
"""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

import pteron

Floats = NDArray[np.float32]


class Painter:
    def __init__(self, folder: Path) -> None:
        self.schedules = json.loads((folder / "schedules.json").read_text())
        self.tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        self.model = pteron.load(folder / "model.pte")
        self.depth, *self.latent_shape = self.model.methods["denoise"].inputs[0].shape

    def noise(self, seed: int) -> Floats:
        return np.random.default_rng(seed).standard_normal(self.latent_shape, np.float32)

    def draw(
        self,
        prompt: str,
        noise: Floats,
        *,
        negative: str = "",
        steps: int | None = None,
        guidance: float = 7.5,
    ) -> Floats:
        """Rows of RGB from 0 to 1. No other tensor comes back from the GPU."""
        timesteps, weights = self._schedule(steps)
        ids = np.array([self.tokenizer.encode(each).ids for each in (negative, prompt)])
        scale = np.array([max(guidance, 1)], np.float32)  # diffusers takes less than 1 for none.
        history = np.zeros((self.depth, *self.latent_shape), np.float32)
        history[0] = noise

        run = self.model.run
        (text,) = run(ids, method="encode", on_device=True)
        for timestep, row in zip(timesteps, weights[:-1], strict=True):
            (history,) = run(history, row, timestep, text, scale, method="denoise", on_device=True)
        picture: Floats = run(history, weights[-1], method="decode")[0]
        return picture

    def _schedule(self, steps: int | None) -> tuple[Floats, Floats]:
        """A row of each for a run of the model: the timestep, and the weights of the history."""
        key = next(iter(self.schedules)) if steps is None else str(steps)
        if key not in self.schedules:
            raise ValueError(
                f"there is no schedule of {steps} steps; choose from {', '.join(self.schedules)}, "
                f"or run convert.py with --steps {steps}"
            )
        timesteps = np.array(self.schedules[key]["timesteps"], np.float32)
        weights = np.array(self.schedules[key]["weights"], np.float32)
        return timesteps[:, None], np.pad(weights, [(0, 0), (0, self.depth - len(weights))])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("prompt", help="what to draw")
    add("--negative", default="", help="what to steer away from")
    add("--model", type=Path, default=Path("build/diffusion"), help="default: %(default)s")
    add("--out", type=Path, default=Path("picture.png"), help="default: %(default)s")
    add("--steps", type=int, help="one of the counts that convert.py was given; default: the first")
    add("--guidance", type=float, default=7.5, help="1 for none; default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    arguments = parser.parse_args(argv)

    try:
        painter = Painter(arguments.model)
        picture = painter.draw(
            arguments.prompt,
            painter.noise(arguments.seed),
            negative=arguments.negative,
            steps=arguments.steps,
            guidance=arguments.guidance,
        )
        Image.fromarray((picture * 255).round().astype(np.uint8)).save(arguments.out)
    except (OSError, ValueError, pteron.Error) as error:
        sys.exit(f"cannot draw: {error}")
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
