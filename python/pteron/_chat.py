"""Conversations, in the form that the model's own template gives them."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, Unpack

from ._arguments import token_array
from ._copying import Stream, Uncopyable
from ._errors import ArgumentError
from ._generator import GenerationReport, Generator, LanguageInfo
from ._prompter import Message, Prompter, plain_copy
from ._sampling import Sampling
from ._tokenizer import Tokenizer
from ._weights import Weights


class Chat(Uncopyable):
    """A conversation that keeps its KV cache between turns. `Model.chat` makes these."""

    _INSTEAD_OF_COPYING = "keep its messages, and start another with model.chat()"

    def __init__(
        self,
        weights: Weights,
        tokenizer: Tokenizer,
        system: str | None,
        template: str | None,
        variables: Message | None,
    ) -> None:
        if not isinstance(variables, Mapping | None):
            raise ArgumentError(f"variables is {variables!r}; pass a dict")
        source = None if template is None else _checked("template", template)
        self._prompter = Prompter(tokenizer, source, variables or {})
        self._stop_tokens = [*self._prompter.end_of_turn, *tokenizer.config_stop_tokens()]
        self._opening = [] if system is None else [_said("system", _checked("system", system))]
        self._messages = self._opening
        self._generator = Generator(weights, tokenizer)

    def reply(
        self, message: str | Sequence[Message], **sampling: Unpack[Sampling]
    ) -> Iterator[str]:
        """Says something as the user, and yields the answer in pieces.

        A list of {"role", "content"} is the whole conversation instead, and replaces the one so
        far. Either way, only what differs from the cached history is computed.

        A special token's spelling in a message is text like any other. A refused message changes
        nothing, and an answer that is left unread ends where it is.
        """
        messages = self._conversation_with(message)
        size = self._generator.info.vocabulary_size
        sampling["stop_tokens"] = [
            *(token for token in self._stop_tokens if 0 <= token < size),
            *token_array("stop_tokens", sampling.get("stop_tokens", ())),
        ]
        sampling["replace_history"] = True
        pieces = self._generator._text_after(self._prompter.encode(messages), (), sampling)
        earlier, self._messages = self._messages, [*messages, _said("assistant", "")]
        return Stream(self._recorded(pieces, self._messages, earlier))

    @property
    def messages(self) -> list[dict[str, Any]]:
        """A copy of the conversation, with as much of the latest answer as has been yielded."""
        return copy.deepcopy(self._messages)

    @property
    def info(self) -> LanguageInfo:
        return self._generator.info

    @property
    def report(self) -> GenerationReport:
        """What the latest reply has done so far."""
        return self._generator.report

    def reset(self) -> None:
        """Starts the conversation afresh."""
        self._generator.reset()
        self._messages = self._opening

    def close(self) -> None:
        """Frees the cache now."""
        self._generator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _conversation_with(self, message: str | Sequence[Message]) -> list[dict[str, Any]]:
        if not isinstance(message, list | tuple):
            return [*self._messages, _said("user", _checked("the message", message))]
        if not message:
            raise ArgumentError("the conversation is empty; pass at least one message")
        messages = [_checked_message(index, each) for index, each in enumerate(message)]
        return messages if messages[0]["role"] == "system" else self._opening + messages

    def _recorded(
        self, pieces: Iterator[str], messages: list[dict[str, Any]], earlier: list[dict[str, Any]]
    ) -> Iterator[str]:
        answer = messages[-1]
        try:
            for piece in pieces:
                answer["content"] += piece
                yield piece
        except BaseException:
            if self._messages is messages and not answer["content"]:
                self._messages = earlier
            raise


def _said(role: str, content: str) -> dict[str, Any]:
    return {"role": role, "content": content}


def _checked(name: str, text: object) -> str:
    if not isinstance(text, str) or not text:
        raise ArgumentError(f"{name} is {'empty' if text == '' else repr(text)}; pass some text")
    return str.__str__(text)


def _checked_message(index: int, message: object) -> dict[str, Any]:
    given = plain_copy(message) if isinstance(message, Mapping) else {}
    fields = {name: value for name, value in given.items() if value is not None}
    has_content = isinstance(fields.get("content"), str | list) or "tool_calls" in fields
    if not isinstance(fields.get("role"), str) or not has_content:
        raise ArgumentError(
            f"message {index} lacks a role or its content; pass a dict such as "
            "{'role': 'user', 'content': 'Hello'}"
        )
    return fields
