"""The options of one generation."""

import secrets
from collections.abc import Iterable
from typing import TypedDict

from . import _capi
from ._arguments import checked_integer, checked_real, token_array
from ._errors import ArgumentError


class Sampling(TypedDict, total=False):
    """The keyword arguments of `Generator.generate` and `Chat.reply`."""

    max_tokens: int | None
    """None, the default, sets no limit but the context."""
    temperature: float
    """0, the default, always takes the likeliest token."""
    top_k: int
    """Keeps only this many of the likeliest tokens; 0, the default, keeps all."""
    top_p: float
    """Then keeps the fewest whose chances add up to this; the default keeps all."""
    seed: int | None
    """None, the default, draws a new one."""
    stop_tokens: Iterable[int]
    """Ids that end generation, besides the file's."""
    ignore_stop_tokens: bool


def c_options(sampling: Sampling, vocabulary_size: int) -> _capi.SamplingOptions:
    names = Sampling.__annotations__
    if unknown := [name for name in sampling if name not in names]:
        raise ArgumentError(f"there is no option {unknown[0]!r}; choose from {', '.join(names)}")
    limit, seed = sampling.get("max_tokens"), sampling.get("seed")
    stop_tokens = token_array("stop_tokens", sampling.get("stop_tokens", ()))
    if outside := [token for token in stop_tokens if not 0 <= token < vocabulary_size]:
        raise ArgumentError(
            f"stop token {outside[0]} is outside the vocabulary of {vocabulary_size}; "
            "use the model's own tokenizer"
        )
    if sampling.get("top_p") == 0:  # The C API would take it for the default.
        raise ArgumentError("top_p is 0; pass a number above 0, and at most 1")
    return _capi.SamplingOptions(
        max_tokens=0 if limit is None else checked_integer("max_tokens", limit, least=1),
        temperature=checked_real("temperature", sampling.get("temperature", 0)),
        top_k=checked_integer("top_k", sampling.get("top_k", 0)),
        top_p=checked_real("top_p", sampling.get("top_p", 0)),
        seed=secrets.randbits(64) if seed is None else checked_integer("seed", seed, bits=64),
        stop_tokens=stop_tokens,
        stop_token_count=len(stop_tokens),
        ignore_stop_tokens=sampling.get("ignore_stop_tokens", False),
    )
