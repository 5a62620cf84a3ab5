"""The options of one generation."""

import ctypes
import json
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from . import _bindings
from ._arguments import checked_integer, checked_name, checked_real, token_array
from ._errors import ArgumentError


class Sampling(TypedDict, total=False):
    """The keyword arguments of `Generator.generate` and `Chat.reply`.

    A converted folder can bring other defaults, from its generation_config.json.
    """

    max_tokens: int | None
    """None, the default, sets no limit but the context."""
    temperature: float
    """0, the default, always takes the likeliest token."""
    top_k: int
    """Keeps only this many of the likeliest tokens; 0, the default, keeps all."""
    top_p: float
    """Then keeps the fewest whose chances add up to this; the default keeps all."""
    min_p: float
    """Then drops those whose chance is less than this share of the likeliest's; by default none."""
    repetition_penalty: float
    """Makes each token of the history less likely, if it is above 1, the default."""
    logit_bias: Mapping[int, float]
    """What to add to the logits of these tokens. Minus infinity bans one."""
    seed: int | None
    """None, the default, draws a new one."""
    stop_tokens: Iterable[int]
    """Ids that end generation, besides the file's."""
    ignore_stop_tokens: bool
    stop_strings: str | Iterable[str]
    """Text that ends generation, and is not yielded."""
    replace_history: bool
    """The prompt is the whole history. What it shares with the start of the old one is reused."""


def file_defaults(metadata: Mapping[str, Any]) -> Sampling:
    """Those that `convert` took from generation_config.json."""
    defaults: Sampling = json.loads(metadata.get("sampling", "{}"))
    defaults["logit_bias"] = {int(id_): x for id_, x in defaults.get("logit_bias", {}).items()}
    return defaults


def over_defaults(sampling: Sampling, defaults: Sampling) -> Sampling:
    """Biases are replaced token by token."""
    merged = defaults | sampling
    if isinstance(biases := merged["logit_bias"], Mapping):
        merged["logit_bias"] = {**defaults["logit_bias"], **biases}
    return merged


def c_options(sampling: Sampling, vocabulary_size: int) -> _bindings.SamplingOptions:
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
    top_p = checked_real("top_p", sampling.get("top_p", 1))
    penalty = checked_real("repetition_penalty", sampling.get("repetition_penalty", 1))
    if 0 in (top_p, penalty):  # The C API would take it for the default.
        name = "repetition_penalty" if top_p else "top_p"
        raise ArgumentError(f"{name} is 0; pass a number above 0, or 1 for no effect")
    biases = _bias_array(sampling.get("logit_bias", {}))
    stop_strings = _string_array(sampling.get("stop_strings", ()))
    return _bindings.SamplingOptions(
        max_tokens=0 if limit is None else checked_integer("max_tokens", limit, least=1),
        temperature=checked_real("temperature", sampling.get("temperature", 0)),
        top_k=checked_integer("top_k", sampling.get("top_k", 0)),
        top_p=top_p,
        min_p=checked_real("min_p", sampling.get("min_p", 0)),
        repetition_penalty=penalty,
        logit_biases=biases,
        logit_bias_count=len(biases),
        has_seed=seed is not None,
        seed=0 if seed is None else checked_integer("seed", seed, bits=64),
        stop_tokens=stop_tokens,
        stop_token_count=len(stop_tokens),
        ignore_stop_tokens=sampling.get("ignore_stop_tokens", False),
        stop_strings=stop_strings,
        stop_string_count=len(stop_strings),
        replace_history=sampling.get("replace_history", False),
    )


def _bias_array(biases: Mapping[int, float]) -> "ctypes.Array[_bindings.LogitBias]":
    if not isinstance(biases, Mapping):
        raise ArgumentError(f"logit_bias is {biases!r}; pass a dict from token ids to numbers")
    amounts = [checked_real("a logit bias", bias) for bias in biases.values()]
    pairs = map(_bindings.LogitBias, token_array("logit_bias", biases), amounts)
    return (_bindings.LogitBias * len(amounts))(*pairs)


def _string_array(strings: str | Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    is_one = isinstance(strings, str | bytes) or not isinstance(strings, Iterable)
    encoded = [checked_name("a stop string", each) for each in ([strings] if is_one else strings)]
    return (ctypes.c_char_p * len(encoded))(*encoded)
