"""A request's parameters. Each is used, is known to change nothing, or is refused."""

import json
from collections.abc import Mapping
from typing import Any, cast

from .._sampling import Sampling
from .refusals import Refusal

MOST_STOP_STRINGS = 16
MOST_STOP_LENGTH = 256
BANNING_BIAS = -100

_WITHOUT_EFFECT = ("user", "metadata", "service_tier", "prompt_cache_key", "safety_identifier")
# The one value of each that asks for nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "best_of": (1,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "top_logprobs": (0,),
    "echo": (False,),
    "store": (False,),
    "stream": (False,),
    "suffix": ("",),
    "prompt": ("",),
    "tools": ([],),
    "tool_choice": ("none", "auto"),
    "parallel_tool_calls": (False, True),
    "modalities": (["text"],),
    "response_format": ({"type": "text"},),
}
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_JSON_NAMES = {str: "a string", int: "an integer", float: "a number", bool: "true or false"}


class Parameters:
    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._left = {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def parse(cls, body: bytes) -> "Parameters":
        try:
            fields = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"the body is not JSON ({error}); send an object") from None
        if not isinstance(fields, dict):
            raise Refusal(400, "the body is not a JSON object; send one")
        return cls(fields)

    def take(self, name: str, *kinds: type, default: Any = None) -> Any:
        if name not in self._left:
            return default
        value = self._left.pop(name)
        if type(value) not in kinds and not (type(value) is int and float in kinds):
            names = (_JSON_NAMES.get(kind, f"a {kind.__name__}") for kind in kinds)
            raise invalid(name, f"must be {' or '.join(names)}")
        return value

    def require(self, name: str, *kinds: type) -> Any:
        if name not in self._left:
            raise invalid(name, "is missing")
        return self.take(name, *kinds)

    def choose(self, name: str, *choices: str) -> str:
        """The first is the default."""
        choice: str = self.take(name, str, default=choices[0])
        if choice not in choices:
            raise invalid(name, f"must be {' or '.join(choices)}")
        return choice

    def refuse_rest(self) -> None:
        for name, value in self._left.items():
            if name not in _WITHOUT_EFFECT and value not in _NEUTRAL.get(name, ()):
                raise unsupported(name)


def invalid(name: str, why: str) -> Refusal:
    return Refusal(400, f"`{name}` {why}", param=name, code="invalid_value")


def unsupported(name: str) -> Refusal:
    return Refusal(
        400, f"`{name}` is not supported; leave it out", param=name, code="unsupported_parameter"
    )


def take_sampling(given: Parameters, usual_limit: int | None) -> Sampling:
    """The core judges the ranges. What is not given is left to the model's defaults."""
    limit = given.take("max_tokens", int, default=usual_limit)
    seed, top_p = given.take("seed", int), given.take("top_p", float)
    stops = given.take("stop", str, list)
    options = {
        "max_tokens": given.take("max_completion_tokens", int, default=limit),
        "temperature": given.take("temperature", float, default=0),
        "top_p": 1e-9 if top_p == 0 else top_p,  # 0 means the likeliest alone
        "top_k": given.take("top_k", int),
        "min_p": given.take("min_p", float),
        "repetition_penalty": given.take("repetition_penalty", float),
        "seed": None if seed is None else seed % 2**64,
        "stop_strings": None if stops is None else _stop_strings(stops),
        "logit_bias": _biases(given.take("logit_bias", dict, default={})),
    }
    return cast("Sampling", {name: value for name, value in options.items() if value is not None})


def _stop_strings(given: str | list[Any]) -> list[str]:
    stops = [given] if isinstance(given, str) else given
    if len(stops) > MOST_STOP_STRINGS or not all(
        isinstance(stop, str) and len(stop) <= MOST_STOP_LENGTH for stop in stops
    ):
        raise invalid("stop", f"takes {MOST_STOP_STRINGS} strings of {MOST_STOP_LENGTH} characters")
    return stops


def _biases(given: dict[str, Any]) -> dict[int, float]:
    for token, bias in given.items():
        is_token = token.isascii() and token.isdigit() and len(token) < 10
        if not is_token or type(bias) not in (int, float) or not abs(bias) <= 100:
            raise invalid("logit_bias", "must map token ids to numbers from -100 to 100")
    return {int(id_): -1e20 if bias == BANNING_BIAS else bias for id_, bias in given.items()}


def take_messages(given: Parameters) -> list[dict[str, str]]:
    return [_message(f"messages[{i}]", x) for i, x in enumerate(given.require("messages", list))]


def _message(name: str, message: Any) -> dict[str, str]:
    if not isinstance(message, dict) or str(message.get("role")) not in _ROLES:
        raise invalid(f"{name}.role", f"must be {' or '.join(_ROLES)}")
    # A client sends an answer back with all its empty fields.
    if extra := [key for key, value in message.items() if value and key not in ("role", "content")]:
        raise unsupported(f"{name}.{extra[0]}")
    content = message.get("content")
    if isinstance(content, list) and all(map(_is_text_part, content)):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise invalid(f"{name}.content", "must be a string, or parts of the type text")
    return {"role": _ROLES[message["role"]], "content": content}


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and type(part.get("text")) is str
