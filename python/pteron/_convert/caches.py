"""transformers' caches, as buffers of a module, which become the state of its file."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import cache_utils


class WrittenAtPosition(cache_utils.StaticLayer):  # type: ignore[misc]
    """Has a slot for each position, and no count of its own. A window is left to the mask."""

    def update(self, keys: Any, values: Any, *_args: Any, **_kwargs: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        positions = torch.arange(keys.shape[-2]) + self.cumulative_length
        self.keys.index_copy_(2, positions, keys)
        self.values.index_copy_(2, positions, values)
        return self.keys, self.values


def make_cache(config: Any, context: int) -> Any:
    cache = cache_utils.StaticCache(config=config, max_cache_len=context)
    plain = (cache_utils.StaticLayer, cache_utils.StaticSlidingWindowLayer)
    cache.layers = [WrittenAtPosition(context) if type(x) in plain else x for x in cache.layers]
    return cache


def move_to(cache: Any, position: Any) -> None:
    for layer in cache.layers:
        for count in ("cumulative_length", "cumulative_length_linear"):
            if hasattr(layer, count):
                setattr(layer, count, position[0].clone())


def hold_state(module: Any, cache: Any, first_run: Callable[[], object]) -> None:
    """Only a run shows the shapes of a cache's tensors."""
    first_run()
    for index, layer in enumerate(cache.layers):
        tensors = {name: getattr(layer, name, None) for name in ("keys", "values")}
        for kind in ("conv_states", "recurrent_states"):
            tensors |= {f"{kind}_{i}": x for i, x in getattr(layer, kind, {}).items()}
        for name, tensor in tensors.items():
            if tensor is not None:
                module.register_buffer(f"{name}_{index}", tensor.zero_(), persistent=False)


def has_recurrence(cache: Any) -> bool:
    return any(
        state is not None
        for layer in cache.layers
        for state in getattr(layer, "recurrent_states", {}).values()
    )
