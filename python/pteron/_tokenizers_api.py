"""The calls in which versions 0 and 1 of `tokenizers` differ. transformers 5 needs version 0."""

import abc
import copy
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ._errors import UnsupportedError

Stepper = Callable[[int], str | None]


class Api(abc.ABC):
    """Takes over a `tokenizers.Tokenizer`, and edits it."""

    opening: Any
    """Encodes the start of a text."""
    continuing: Any
    """Encodes later text, before which SentencePiece puts no space."""

    def __init__(self, editable: Any) -> None:
        self._editable = editable
        self._prepare()

    def make_special(self, tokens: Iterable[Any]) -> None:
        from tokenizers import AddedToken

        self._editable.add_special_tokens(
            [AddedToken(t.content, lstrip=t.lstrip, rstrip=t.rstrip, special=True) for t in tokens]
        )
        self._prepare()

    def encode_framed(self, text: str) -> list[int]:
        return list(self.opening.encode(text, add_special_tokens=True).ids)

    @staticmethod
    @abc.abstractmethod
    def parse(text: str) -> Any:
        """Raises ValueError if the text is not a tokenizer.json."""

    @abc.abstractmethod
    def added_tokens(self) -> Iterable[Any]:
        """Each is a `tokenizers.AddedToken`."""

    @abc.abstractmethod
    def encode(self, text: str, *, is_first: bool, is_plain: bool) -> list[int]: ...

    @abc.abstractmethod
    def stepper(self, after: Sequence[int]) -> Stepper:
        """A function from each token that follows `after` to the text that it completes."""

    @abc.abstractmethod
    def _prepare(self) -> None:
        """Sets `opening` and `continuing`, which neither pad nor truncate."""


class Version0(Api):
    @staticmethod
    def parse(text: str) -> Any:
        from tokenizers import Tokenizer

        try:
            return Tokenizer.from_str(text)
        except Exception as error:  # It has no class of its own.
            if re.search("any variant|unknown variant|Unknown tokenizer version", str(error)):
                raise _lacking(error) from None
            raise ValueError(str(error)) from None

    def added_tokens(self) -> Iterable[Any]:
        return list(self.opening.get_added_tokens_decoder().values())

    def encode(self, text: str, *, is_first: bool, is_plain: bool) -> list[int]:
        encoder = self.opening if is_first else self.continuing
        encoder.encode_special_tokens = is_plain
        try:
            return list(encoder.encode(text, add_special_tokens=False).ids)
        finally:
            encoder.encode_special_tokens = False

    def stepper(self, after: Sequence[int]) -> Stepper:
        from tokenizers.decoders import DecodeStream

        stream: Any = DecodeStream(list(after), skip_special_tokens=True)
        return functools.partial(stream.step, self.opening)

    def _prepare(self) -> None:
        self._editable.no_padding()
        self._editable.no_truncation()
        self.opening = self.continuing = self._editable
        # The setting can lie at any depth of a sequence of steps.
        first, never = (f'"prepend_scheme":"{scheme}"' for scheme in ("first", "never"))
        if first in (text := self._editable.to_str()):
            self.continuing = self.parse(text.replace(first, never))


class Version1(Api):
    @staticmethod
    def parse(text: str) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_str(text)

    def added_tokens(self) -> Iterable[Any]:
        return list(self.opening.added_tokens.values())

    def encode(self, text: str, *, is_first: bool, is_plain: bool) -> list[int]:
        options = {"add_special_tokens": False, "encode_special_tokens": is_plain}
        return list((self.opening if is_first else self.continuing).encode(text, **options).ids)

    def stepper(self, after: Sequence[int]) -> Stepper:
        step: Stepper = self.opening.decode_stream(after, skip_special_tokens=True).step
        return step

    def _prepare(self) -> None:
        from tokenizers.piece_normalizers import Metaspace

        self._editable.padding = self._editable.truncation = None
        try:
            self.opening = self.continuing = self._editable.compile()
        except ValueError as error:
            raise _lacking(error) from None
        later = copy.copy(self._editable)
        if isinstance(spaces := later.piece_normalizer, Metaspace) and spaces.prepend == "first":
            spaces.prepend = "never"
            self.continuing = later.compile()


def installed_api() -> type[Version0 | Version1]:
    from tokenizers import __version__

    return Version0 if __version__.startswith("0.") else Version1


def _lacking(error: Exception) -> UnsupportedError:
    from tokenizers import __version__

    return UnsupportedError(
        f"the tokenizer has a feature that version {__version__} of the tokenizers package lacks "
        f"({error}); upgrade that package, or pass the tokenizer.json that came with the model"
    )
