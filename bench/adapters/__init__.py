"""A module for each runtime, with a function `load(path, case, settings)`.

The case gives shapes and types to a runtime that fixes its buffers when it loads.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bench.zoo import Array

Settings = Mapping[str, Any]
Run = Callable[[Sequence[Array]], list[Array]]


@dataclass(frozen=True)
class Loaded:
    run: Run
    """From arrays on the host to arrays on the host."""
    details: Callable[[], dict[str, Any]] = dict
    """What the runtime can tell of its device and its latest run."""
