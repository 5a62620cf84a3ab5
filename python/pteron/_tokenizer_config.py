"""What the files beside a tokenizer.json say: its chat template, and its named tokens."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from ._errors import FormatError
from ._reading import read_json_object, read_text


@dataclasses.dataclass(frozen=True)
class TokenizerConfig:
    template: str | None = None
    template_name: str = "the chat template"
    named_tokens: dict[str, str] = dataclasses.field(default_factory=dict)
    """Spellings, by such names as "eos_token"."""
    stop_tokens: tuple[int, ...] = ()
    """Those of generation_config.json."""
    generation: dict[str, Any] = dataclasses.field(default_factory=dict)
    """All of that file."""


def read_config(folder: Path) -> TokenizerConfig:
    path = folder / "tokenizer_config.json"
    config = read_json_object(path)
    fields = read_json_object(folder / "special_tokens_map.json") | {
        name: value for name, value in config.items() if value is not None
    }
    spellings = {
        name: _spelling(value) for name, value in fields.items() if name.endswith("_token")
    }
    generation = read_json_object(folder / "generation_config.json")
    stops = generation.get("eos_token_id")
    template = config.get("chat_template")
    if os.path.lexists(own_file := folder / "chat_template.jinja"):
        path, template = own_file, read_text(own_file)
    return TokenizerConfig(
        _default_template(template, path),
        f"the chat template in {path}",
        {name: spelling for name, spelling in spellings.items() if spelling},
        tuple(id_ for id_ in (stops if isinstance(stops, list) else [stops]) if type(id_) is int),
        generation,
    )


def _spelling(token: object) -> str | None:
    spelling = token.get("content") if isinstance(token, dict) else token
    return spelling if isinstance(spelling, str) else None


def _default_template(template: Any, path: Path) -> str | None:
    if isinstance(template, list):
        named = (each for each in template if isinstance(each, dict))
        template = next(
            (each.get("template") for each in named if each.get("name") == "default"), 0
        )
    if template is None or isinstance(template, str):
        return template
    raise FormatError(f"{path} has no default chat template; fetch the file again")
