"""Conversations, in ChatML or in Llama 3's form."""

from collections.abc import Iterator, Sequence
from typing import Self, Unpack

from ._arguments import token_array
from ._copying import Stream, Uncopyable
from ._errors import ArgumentError, UnsupportedError
from ._generator import GenerationReport, Generator
from ._sampling import Sampling
from ._tokenizer import Tokenizer
from ._weights import Weights


class _Form:
    """The tokens that frame a conversation's turns."""

    MARKERS: Sequence[str]
    """The spellings of its special tokens. The last ends a turn."""

    def __init__(self, tokenizer: Tokenizer, markers: Sequence[int]) -> None:
        self._text = tokenizer.encode_plain
        self._markers = markers
        self.end_of_turn = markers[-1]

    def opening(self) -> list[int]:
        return []

    def separator(self) -> list[int]:
        return []

    def unfinished_turn(self, role: str, message: str) -> list[int]:
        raise NotImplementedError

    def turn(self, role: str, message: str) -> list[int]:
        return [*self.unfinished_turn(role, message), self.end_of_turn, *self.separator()]


class _ChatML(_Form):
    MARKERS = ("<|im_start|>", "<|im_end|>")

    def separator(self) -> list[int]:
        return self._text("\n")

    def unfinished_turn(self, role: str, message: str) -> list[int]:
        return [self._markers[0], *self._text(f"{role}\n{message}")]


class _Llama3(_Form):
    MARKERS = ("<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>")

    def opening(self) -> list[int]:
        return [self._markers[0]]

    def unfinished_turn(self, role: str, message: str) -> list[int]:
        _, start_header, end_header, _ = self._markers
        return [start_header, *self._text(role), end_header, *self._text(f"\n\n{message}")]


def _form_of(tokenizer: Tokenizer) -> _Form:
    for form in (_ChatML, _Llama3):
        markers = [id_ for id_ in map(tokenizer.find, form.MARKERS) if id_ is not None]
        if len(markers) == len(form.MARKERS):
            tokenizer.make_special(form.MARKERS)
            return form(tokenizer, markers)
    raise UnsupportedError(
        "the tokenizer has neither ChatML's special tokens nor Llama 3's; "
        "pass a prompt in the model's own form to model.generator"
    )


class Chat(Uncopyable):
    """A conversation that keeps its KV cache between turns. `Model.chat` makes these."""

    _INSTEAD_OF_COPYING = "keep its messages, and start another with model.chat()"

    def __init__(self, weights: Weights, tokenizer: Tokenizer, system: str | None) -> None:
        self._generator = Generator(weights, tokenizer)
        self._tokenizer = tokenizer
        self._form = _form_of(tokenizer)
        self._opening = self._form.opening()
        if system is not None:
            self._opening += self._form.turn("system", _checked("system", system))

    def reply(self, message: str, **sampling: Unpack[Sampling]) -> Iterator[str]:
        """Says something as the user, and yields the answer in pieces.

        A special token's spelling in the message is text like any other. A refused message changes
        nothing, and an answer that is left unread ends where it is.
        """
        form = self._form
        prompt = [
            *self._lead_in(),
            *form.turn("user", _checked("the message", message)),
            *form.unfinished_turn("assistant", ""),
        ]
        further_stops = token_array("stop_tokens", sampling.get("stop_tokens", ()))
        sampling["stop_tokens"] = [form.end_of_turn, *further_stops]
        return Stream(self._tokenizer.stream(self._generator.generate(prompt, **sampling)))

    @property
    def report(self) -> GenerationReport:
        """What the latest reply has done so far."""
        return self._generator.report

    def reset(self) -> None:
        """Starts the conversation afresh."""
        self._generator.reset()

    def close(self) -> None:
        """Frees the cache now."""
        self._generator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _lead_in(self) -> list[int]:
        """What opens the conversation, or else what the last answer lacks to be a whole turn."""
        report, form = self.report, self._form
        if report.history_tokens == 0:
            return self._opening
        ending = [] if report.stop_token == form.end_of_turn else [form.end_of_turn]
        return ending + form.separator()


def _checked(name: str, text: str) -> str:
    if not isinstance(text, str) or not text:
        raise ArgumentError(f"{name} is {'empty' if text == '' else repr(text)}; pass some text")
    return text
