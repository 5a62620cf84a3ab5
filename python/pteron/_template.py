"""Chat templates, which run in jinja2's sandbox with the settings and names of transformers."""

import datetime
import json
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from ._errors import ArgumentError, FormatError, UnsupportedError


class Template:
    def __init__(self, source: str, name: str) -> None:
        self.source = source
        self._name = name
        environment = _environment()
        try:
            self._compiled = environment.from_string(source)
        except Exception as error:
            raise FormatError(
                f"{name} is not valid Jinja ({error}); fetch the file again, or pass another"
            ) from None

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            return str(self._compiled.render({"tools": None, "documents": None, **variables}))
        except Exception as error:  # A template can fail in any way that Python can.
            raise ArgumentError(
                f"{self._name} failed: {error}; pass messages that it accepts"
            ) from None


def _environment() -> Any:
    try:
        import jinja2.ext
        import jinja2.sandbox
    except ImportError as error:
        raise UnsupportedError(
            f"a chat needs the jinja2 package ({error}); run: pip install 'pteron[text]'"
        ) from error

    def skip_generation_tag(_: object, parser: Any) -> Any:
        """It marks the assistant's words for training."""
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)

    members = {"tags": {"generation"}, "parse": skip_generation_tag}
    generation = type("Generation", (jinja2.ext.Extension,), members)
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols, generation]
    )
    environment.filters["tojson"] = _to_json
    environment.globals |= _FUNCTIONS
    return environment


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _raise(message: str) -> NoReturn:
    raise ValueError(message)


_FUNCTIONS: dict[str, Callable[[str], str]] = {
    "raise_exception": _raise,
    "strftime_now": lambda form: datetime.datetime.now().strftime(form),
}
