"""Text to token ids and back, through Hugging Face's `tokenizers`, imported when it is needed."""

import copy
import importlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _capi
from ._errors import ArgumentError, FormatError, UnsupportedError
from ._reading import read_text_or_start
from ._tokenizer_config import TokenizerConfig, read_config
from ._tokenizers_api import Api, installed_api

if TYPE_CHECKING:
    import tokenizers

TokenizerSource: TypeAlias = "str | os.PathLike[str] | tokenizers.Tokenizer"


class Tokenizer:
    def __init__(self, source: TokenizerSource) -> None:
        # Path.is_dir would raise for a path that _read gives a better error for.
        if isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112
            source = Path(source) / "tokenizer.json"
        self._api = _read(source)
        is_path = isinstance(source, str | os.PathLike)
        self.config = read_config(Path(source).parent) if is_path else TokenizerConfig()

    @property
    def size(self) -> int:
        return int(self._api.opening.get_vocab_size())

    def added_tokens(self) -> dict[str, Any]:
        """Each `tokenizers.AddedToken`, by its spelling."""
        return {token.content: token for token in self._api.added_tokens()}

    def find(self, spelling: str) -> int:
        """The token's id, or -1."""
        token: int | None = self._api.opening.token_to_id(spelling)
        return -1 if token is None else token

    def config_stop_tokens(self) -> list[int]:
        ending = self.find(self.config.named_tokens.get("eos_token", ""))
        return [id_ for id_ in (ending, *self.config.stop_tokens) if 0 <= id_ < self.size]

    def stop_tokens(self) -> list[int]:
        """Those that the configuration names, or else those with a usual spelling."""
        usual = itertools.takewhile(
            bool, map(_capi.library().pteron_usual_stop_token, itertools.count())
        )
        added = self.added_tokens()
        guesses = [self.find(spelling) for spelling in map(_capi.text, usual) if spelling in added]
        return list(dict.fromkeys(self.config_stop_tokens() or guesses))

    def make_special(self, spellings: Iterable[str]) -> None:
        """Keeps plain text from spelling these tokens, even if the file lets it."""
        from tokenizers import AddedToken

        added = self.added_tokens()
        known = (added.get(s) or AddedToken(s) for s in spellings if self.find(s) >= 0)
        if ordinary := [token for token in known if not token.special]:
            self._api.make_special(ordinary)

    def framing_tokens(self) -> tuple[list[int], list[int]]:
        """What goes before a whole text, and what goes after it."""
        bare, framed = self.encode_plain("a", is_first=True), self._api.encode_framed("a")
        starts = range(len(framed) - len(bare) + 1)
        start = next(i for i in starts if framed[i : i + len(bare)] == bare)
        return framed[:start], framed[start + len(bare) :]

    def encode_prompt(self, text: str, *, is_first: bool, is_whole: bool = False) -> list[int]:
        """A first prompt gets the opening tokens, and one that is not continued the closing too."""
        ids = self.encode_spelled(text, is_first=is_first)
        opening, closing = self.framing_tokens() if is_first else ([], [])
        ids = ids if ids[: len(opening)] == opening else opening + ids
        return ids + closing if is_whole and ids[len(ids) - len(closing) :] != closing else ids

    def encode_spelled(self, text: str, *, is_first: bool = True) -> list[int]:
        """A special token's spelling is that token."""
        return self._api.encode(_checked(text), is_first=is_first, is_plain=False)

    def decode(self, tokens: list[int]) -> str:
        return str(self._api.opening.decode(tokens, skip_special_tokens=True))

    def encode_plain(self, text: str, *, is_first: bool) -> list[int]:
        """A special token's spelling is text like any other."""
        return self._api.encode(_checked(text), is_first=is_first, is_plain=True) if text else []

    def stream(self, tokens: Iterable[int], after: Sequence[int] = ()) -> Iterator[str]:
        """The text of tokens that follow `after`, in pieces that never split a character."""
        return filter(None, map(self._api.stepper(after), tokens))


def require_package() -> None:
    try:
        importlib.import_module("tokenizers")
    except ImportError as error:
        raise UnsupportedError(
            f"text needs the tokenizers package ({error}); run: pip install 'pteron[text]'"
        ) from error


def _read(source: TokenizerSource) -> Api:
    require_package()
    from tokenizers import Tokenizer

    api = installed_api()
    if isinstance(source, Tokenizer):
        return api(copy.copy(source))
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            f"cannot use {type(source).__name__} as a tokenizer; "
            "pass the path of a tokenizer.json or of its folder, or a tokenizers.Tokenizer"
        )
    contents = read_text_or_start(source)
    try:
        parsed = api.parse(contents.decode("utf-8-sig"))
    except ValueError as error:
        raise FormatError(f"{source} {_diagnosis(contents, error)}") from None
    return api(parsed)


def _diagnosis(contents: bytes, error: ValueError) -> str:
    """What a file that did not parse is, and the fix."""
    fix = "pass the tokenizer.json that came with the model"
    if kind := _capi.library().pteron_file_identify(contents, len(contents)):
        name, own_fix = _capi.text(kind.contents.name), _capi.text(kind.contents.mend)
        return f"is {name}, not a tokenizer; {own_fix or fix}"
    if "EOF while parsing" in str(error) or "unexpected end of data" in str(error):
        return "is truncated, like an incomplete download; fetch the file again"
    return f"is not a tokenizer.json: {error}; {fix}"


def _checked(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ArgumentError(
            f"the text has a lone surrogate at {error.start}; pass valid Unicode"
        ) from None
    return text
