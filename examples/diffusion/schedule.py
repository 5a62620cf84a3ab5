"""Turns one of diffusers' schedulers into a table of weights.

A scheduler that neither clips nor adds noise is linear: all that it gives is a weighted sum of the
first noise and of the UNet's predictions so far. Running it on unit vectors finds those weights.
"""

import copy
from dataclasses import dataclass
from typing import Any

import torch

# Large enough for a scheduler to clip them, if it does.
PROBE_SCALE = 100
PROBE_COUNT = 16
TOLERANCE = 1e-4


class Unusable(Exception):
    """The pipeline cannot be had, or does something that this example does not."""


@dataclass(frozen=True)
class Schedule:
    timesteps: torch.Tensor
    """One for each run of the UNet. Some schedulers run it more than once in a step."""
    weights: torch.Tensor
    """A row for each input of the UNet, and one for the VAE's. The newest prediction is first."""


def tabulate(scheduler: Any, steps: int) -> Schedule:
    name = type(scheduler).__name__
    scheduler = copy.deepcopy(scheduler)
    random = torch.Generator().manual_seed(0)
    try:
        scheduler.set_timesteps(steps)
        size = len(scheduler.timesteps) + 1
        probes = PROBE_SCALE * torch.randn(size, PROBE_COUNT, generator=random)
        results = _run(scheduler, torch.cat([torch.eye(size), probes], dim=1))
    except (AttributeError, IndexError, ValueError) as error:
        raise Unusable(
            f"{name} cannot take {steps} steps ({error}); choose other --steps, or a --scheduler"
        ) from error
    weights, probed = results[:, :size], results[:, size:]
    errors = (weights @ probes - probed).abs()
    if not (errors <= TOLERANCE * weights.abs() @ probes.abs()).all():
        raise Unusable(
            f"{name} adds noise, clips or overflows; "
            "choose a --scheduler that does not, such as EulerDiscreteScheduler"
        )
    newest_first = [row.roll(-1 - index).flip(0) for index, row in enumerate(weights)]
    return Schedule(scheduler.timesteps.float(), torch.stack(newest_first))


def _run(scheduler: Any, values: torch.Tensor) -> torch.Tensor:
    """What the UNet and then the VAE get, if the rows of `values` are the noise and predictions."""
    noise, *predictions = values[:, None, None, None]
    latents = noise * scheduler.init_noise_sigma
    results = []
    for timestep, prediction in zip(scheduler.timesteps, predictions, strict=True):
        results.append(scheduler.scale_model_input(latents, timestep))
        latents = scheduler.step(prediction, timestep, latents, return_dict=False)[0]
    return torch.cat([*results, latents]).flatten(1)
