"""From a chat's messages to tokens. Only the template can spell a special token."""

import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._errors import ArgumentError, UnsupportedError
from ._template import Template
from ._tokenizer import Tokenizer

Message = Mapping[str, Any]

# For a tokenizer that comes alone: what opens the chat, a turn's header, and its end.
_USUAL_FORMS = (
    ("", "<|im_start|>%s<|im_sep|>", "<|im_end|>"),
    ("", "<|im_start|>%s\n", "<|im_end|>\n"),
    ("<|begin_of_text|>", "<|start_header_id|>%s<|end_header_id|>\n\n", "<|eot_id|>"),
)
_PRIVATE_USE = range(0xF0000, 0x110000)
_WHITE_SPACE = "".join(c for c in map(chr, range(0x3001)) if c.isspace() and not "\x1c" <= c < " ")


class Prompter:
    def __init__(self, tokenizer: Tokenizer, source: str | None, variables: Message) -> None:
        config = tokenizer.config
        self._tokenizer = tokenizer
        self._variables = plain_copy(variables)
        self._opening: list[int] = []
        if source is not None:
            self._template = Template(source, "the chat template")
        elif config.template is not None:
            self._template = Template(config.template, config.template_name)
        else:
            self._template = Template(_usual_template(tokenizer), "the chat template")
            self._opening, _ = tokenizer.framing_tokens()

        # A tokenizer need not mark what frames a turn as special, so a sample shows it.
        before, _, after = self._sample().partition("Answer.")
        framing = [s for s in tokenizer.added_tokens() if s.strip() and s in before + after]
        tokenizer.make_special([*framing, *config.named_tokens.values()])
        self._specials = {
            s: token for s, token in tokenizer.added_tokens().items() if token.special
        }
        printed = before + after + self._template.source
        self._markers = {tokenizer.find(s): s for s in self._specials if s in printed}
        spellings = sorted(self._specials, key=len, reverse=True)
        self._pattern = re.compile(f"({'|'.join(map(re.escape, spellings)) or '(?!)'})")
        self._beginnings = {s[:end] for s in spellings for end in range(1, len(s))}
        self._longest = len(spellings[0]) if spellings else 0

        ending = self._pattern.match(after.lstrip())
        self.end_of_turn = [tokenizer.find(ending[0])] if ending else []
        """The token, if there is one, that follows an answer."""

    def encode(self, messages: Sequence[Message]) -> list[int]:
        """The conversation, up to where the assistant speaks.

        While the template runs, a spelling in a message has a stand-in for its first character.
        """
        data = self._variables | {"messages": list(messages)}
        used = set(self._template.source)
        used.update(json.dumps(data, ensure_ascii=False))
        unused = (c for c in map(chr, _PRIVATE_USE) if c not in used)
        stand_ins = dict(zip({spelling[0] for spelling in self._specials}, unused, strict=False))
        signs = {ord(a): b for a, b in stand_ins.items() if not a.isalnum()}

        def render(hide: Callable[[str], str]) -> list[str]:
            hidden = _map_strings(data, lambda text: hide(self._hide_spellings(text, stand_ins)))
            return self._pattern.split(self._render(hidden, add_generation_prompt=True))

        # A template that edits a message could make a spelling, unless all its signs are hidden.
        pieces = min(render(str), render(lambda text: text.translate(signs)), key=len)
        ids = self._encode_pieces(pieces, {ord(b): a for a, b in stand_ins.items()})
        return ids if ids[: len(self._opening)] == self._opening else self._opening + ids

    def _render(self, data: Message, *, add_generation_prompt: bool) -> str:
        named = self._tokenizer.config.named_tokens
        return self._template.render(
            {**named, "add_generation_prompt": add_generation_prompt, **data}
        )

    def _sample(self) -> str:
        turns = ("user", "Question."), ("assistant", "Answer."), ("user", "Question.")
        messages = [{"role": role, "content": content} for role, content in turns]
        try:
            return self._render(
                self._variables | {"messages": messages}, add_generation_prompt=False
            )
        except ArgumentError:  # It may accept other conversations, or else will say why not.
            return self._template.source

    def _hide_spellings(self, text: str, stand_ins: Mapping[str, str]) -> str:
        starts, at = [], 0
        while match := self._pattern.search(text, at):
            starts.append(match.start())
            at = match.start() + 1
        # What the template puts next, such as another part of the message, could complete one.
        end = len(text.rstrip())
        last = range(max(end - self._longest, 0), end)
        starts += [start for start in last if text[start:end] in self._beginnings]
        characters = list(text)
        for start in starts:
            if text[start] not in stand_ins:
                raise ArgumentError("the messages use every private character; leave some out")
            characters[start] = stand_ins[text[start]]
        return "".join(characters)

    def _encode_pieces(self, pieces: list[str], originals: Mapping[int, str]) -> list[int]:
        """Text and spellings alternate. The text at either end can be empty."""
        ids: list[int] = []
        for before, text, after in itertools.zip_longest(
            ["", *pieces[1::2]], pieces[::2], pieces[1::2]
        ):
            text = text.translate(originals)
            if before and self._specials[before].rstrip:
                text = text.lstrip(_WHITE_SPACE)
            if after and self._specials[after].lstrip:
                text = text.rstrip(_WHITE_SPACE)
            ids += self._encode_plain(text, is_first=not before)
            ids += [self._tokenizer.find(after)] if after else []
        return ids

    def _encode_plain(self, text: str, *, is_first: bool) -> list[int]:
        """A model that lists a special token in its own vocabulary can make it of any text."""
        ids = self._tokenizer.encode_plain(text, is_first=is_first)
        if made := self._markers.keys() & ids:
            raise ArgumentError(
                f"a message spells {self._markers[min(made)]}, which this tokenizer cannot keep "
                "as text; leave that out"
            )
        return ids


def plain_copy(data: Message) -> dict[str, Any]:
    """A template sees no object of the caller's, whose methods the sandbox would let it call."""
    return dict(_map_strings(data, str.__str__))


def _map_strings(value: object, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return dict(_map_field(name, item, change) for name, item in value.items())
    if isinstance(value, list | tuple):
        return [_map_strings(item, change) for item in value]
    if value is None or type(value) in (bool, int, float):
        return value
    raise ArgumentError(
        f"a chat cannot hold {type(value).__name__}; pass text, numbers, lists and dicts"
    )


def _map_field(name: object, value: object, change: Callable[[str], str]) -> tuple[Any, Any]:
    """The words by which a template finds its way stay as they are."""

    def unless_word(text: str) -> str:
        return str.__str__(text) if text.isidentifier() else change(text)

    is_kind = name in ("role", "type")
    return _map_strings(name, unless_word), _map_strings(value, unless_word if is_kind else change)


def _usual_template(tokenizer: Tokenizer) -> str:
    added = tokenizer.added_tokens()
    for opening, header, ending in _USUAL_FORMS:
        if all(marker in added for marker in re.findall(r"<\|\w+\|>", opening + header + ending)):
            turn = header % "{{ message.role }}" + "{{ message.content }}" + ending
            return (
                f"{opening}{{% for message in messages %}}{turn}{{% endfor %}}"
                f"{{% if add_generation_prompt %}}{header % 'assistant'}{{% endif %}}"
            )
    raise UnsupportedError(
        "the tokenizer comes with no chat template, and has neither ChatML's special tokens nor "
        "Llama 3's; put the model's tokenizer_config.json or chat_template.jinja beside it"
    )
