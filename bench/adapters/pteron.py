"""Pteron. The settings are keywords of `pteron.load`."""

import dataclasses
from pathlib import Path

import pteron
from bench import zoo
from bench.adapters import Loaded, Settings


def load(path: Path, case: zoo.Case, settings: Settings) -> Loaded:
    model = pteron.load(path, **settings)
    return Loaded(
        run=lambda inputs: model.run(*inputs),
        details=lambda: {
            "adapter": dataclasses.asdict(model.device),
            **dataclasses.asdict(model.last_run),
        },
    )
