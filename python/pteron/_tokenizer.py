"""Text to token ids and back, through Hugging Face's `tokenizers`, imported when it is needed."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

from . import _capi
from ._errors import ArgumentError, FormatError, UnsupportedError
from ._reading import read_text_or_start
from ._tokenizers_api import Api, installed_api

if TYPE_CHECKING:
    import tokenizers

TokenizerSource: TypeAlias = "str | os.PathLike[str] | tokenizers.Tokenizer"

# Models round their vocabulary up, for faster products, by less than this many tokens.
MAX_PADDING = 1024


class Tokenizer:
    def __init__(self, source: TokenizerSource) -> None:
        self._api = _read(source)

    def require_fit(self, vocabulary_size: int) -> None:
        size = self._api.opening.get_vocab_size()
        if not 0 <= vocabulary_size - size < MAX_PADDING:
            raise ArgumentError(
                f"the tokenizer has {size} tokens and the model {vocabulary_size}; "
                "pass the tokenizer that came with the model"
            )

    def find(self, spelling: str) -> int | None:
        token: int | None = self._api.opening.token_to_id(spelling)
        return token

    def make_special(self, spellings: Sequence[str]) -> None:
        """Keeps plain text from spelling these tokens, even if the file lets it."""
        special = self._api.special_spellings()
        if ordinary := [spelling for spelling in spellings if spelling not in special]:
            self._api.add_special(ordinary)

    def encode_prompt(self, text: str, *, is_first: bool) -> list[int]:
        """A special token's spelling is that token. A first prompt gets the opening tokens."""
        if not is_first:
            return self._api.encode_later(_checked(text), is_plain=False)
        bare = self._api.encode_first(_checked(text), is_framed=False)
        # The tokenizer's own template may close the text too, which would end generation.
        framed = self._api.encode_first(text, is_framed=True)
        starts = range(len(framed) - len(bare) + 1)
        opening = framed[: next(i for i in starts if framed[i : i + len(bare)] == bare)]
        return bare if bare[: len(opening)] == opening else opening + bare

    def encode_plain(self, text: str) -> list[int]:
        """A special token's spelling is text like any other. Other tokens come before it."""
        return self._api.encode_later(_checked(text), is_plain=True)

    def stream(self, tokens: Iterable[int], after: Sequence[int] = ()) -> Iterator[str]:
        """The text of tokens that follow `after`, in pieces that never split a character."""
        return filter(None, map(self._api.stepper(after), tokens))


def _read(source: TokenizerSource) -> Api:
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        raise UnsupportedError(
            f"text needs the tokenizers package ({error}); run: pip install 'pteron[text]'"
        ) from error
    api = installed_api()
    if isinstance(source, Tokenizer):
        return api(copy.copy(source))
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            f"cannot use {type(source).__name__} as a tokenizer; "
            "pass the path of a tokenizer.json, or a tokenizers.Tokenizer"
        )
    contents = read_text_or_start(source)
    try:
        parsed = api.parse(contents.decode("utf-8-sig"))
    except ValueError as error:
        raise FormatError(f"{source} {_diagnosis(contents, error)}") from None
    return api(parsed)


def _diagnosis(contents: bytes, error: ValueError) -> str:
    """What a file that did not parse is, and the mend."""
    mend = "pass the tokenizer.json that came with the model"
    if kind := _capi.library().pteron_file_identify(contents, len(contents)):
        name, own_mend = _capi.text(kind.contents.name), _capi.text(kind.contents.mend)
        return f"is {name}, not a tokenizer; {own_mend or mend}"
    if "EOF while parsing" in str(error) or "unexpected end of data" in str(error):
        return "is truncated, like an incomplete download; fetch the file again"
    return f"is not a tokenizer.json: {error}; {mend}"


def _checked(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ArgumentError(
            f"the text has a lone surrogate at {error.start}; pass valid Unicode"
        ) from None
    return text
