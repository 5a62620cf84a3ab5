"""Generation, token by token."""

import contextlib
import ctypes
import dataclasses
import functools
import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, Unpack, overload

from . import _bindings, _capi
from ._arguments import token_array
from ._copying import Stream, Uncopyable
from ._device import release_with
from ._errors import ArgumentError
from ._fork import claim_gpu, has_lost_gpu
from ._sampling import Sampling, c_options, file_defaults, over_defaults
from ._tensors import pack, plain_input
from ._tokenizer import Tokenizer, require_package
from ._weights import Weights


@dataclasses.dataclass(frozen=True)
class LanguageInfo:
    """What a language model's file says of it."""

    context_length: int
    """The most tokens that a history can hold."""
    chunk_length: int
    """The most that one run takes, on this device."""
    vocabulary_size: int
    begin_token: int | None
    stop_tokens: tuple[int, ...]
    source_shape: tuple[int, ...] | None = None
    """The most that the model's encoder takes, if it has one."""
    encodes_prompts: bool = False
    """Whether that encoder reads tokens, as T5's does. Each prompt then stands alone."""


@dataclasses.dataclass(frozen=True)
class GenerationReport:
    """What the latest generation has done so far."""

    finish: str | None
    """Why it ended: "stop_token", "stop_string", "max_tokens", "context_full", or "cancelled" by
    a failure. None until it has."""
    stop_token: int | None
    prompt_tokens: int
    """Those that the model took in before it generated."""
    generated_tokens: int
    """With the stop token, if there was one."""
    history_tokens: int
    prefill_seconds: float
    """From the start until the first token was known."""
    decode_seconds: float
    """From then until the latest was."""
    prefill_dispatches: int
    step_dispatches: int
    """Of the latest token, as are the next two."""
    step_bytes_read_back: int
    step_allocations: int
    weight_bytes: int
    cache_bytes: int
    activation_bytes: int
    reused_tokens: int
    """Those before the prompt's, which the cache already held."""

    @property
    def prefill_rate(self) -> float:
        """Tokens of the prompt a second, or 0 if none has been timed."""
        return self.prompt_tokens / self.prefill_seconds if self.prefill_seconds else 0.0

    @property
    def decode_rate(self) -> float:
        """Tokens a second after the first, or 0 if none has been timed."""
        return (self.generated_tokens - 1) / self.decode_seconds if self.decode_seconds else 0.0


class Generator(Uncopyable):
    """A KV cache, and the history that it holds: every prompt, and every token generated.

    `Model.generator` makes these.
    """

    _INSTEAD_OF_COPYING = "make another with model.generator(), and give it the same tokens"

    def __init__(
        self, weights: Weights, tokenizer: Tokenizer | None, *, keep_all_logits: bool = False
    ) -> None:
        claim_gpu()
        self._library = library = _capi.library()
        self._device = weights.device
        self._tokenizer = tokenizer
        self._defaults = file_defaults(weights.program.metadata)
        self._generation = 0
        options = _bindings.GeneratorOptions(keep_all_logits=keep_all_logits)
        if tokenizer is not None:
            stop_tokens = token_array("stop tokens", tokenizer.stop_tokens())
            options.tokenizer_size = tokenizer.size
            options.tokenizer_stop_tokens = stop_tokens
            options.tokenizer_stop_token_count = len(stop_tokens)
        self._lock = threading.RLock()
        with self._device.watching():
            self._handle = _capi.create(library.pteron_generator_create, weights.handle, options)
            self._info = _describe(library.pteron_generator_info(self._handle).contents)
        self._release = release_with(
            self, library.pteron_generator_release, self._handle, keeping=weights, lock=self._lock
        )

    @property
    def info(self) -> LanguageInfo:
        return self._info

    @overload
    def generate(self, prompt: str, **sampling: Unpack[Sampling]) -> Iterator[str]: ...
    @overload
    def generate(self, prompt: Iterable[int], **sampling: Unpack[Sampling]) -> Iterator[int]: ...
    def generate(
        self, prompt: str | Iterable[int], **sampling: Unpack[Sampling]
    ) -> Iterator[str] | Iterator[int]:
        """Appends a prompt to the history, and yields what follows: text for text, ids for ids.

        A bad prompt or option raises here, and changes nothing. The iterator of an unfinished
        generation ends where it is. A stop token joins the history, but is not yielded.
        """
        is_whole = self._info.encodes_prompts
        is_first = is_whole or sampling.get("replace_history") or self.report.history_tokens == 0
        leftover = [] if is_first else self._leftover()
        if not isinstance(prompt, str):
            for_ids = self._defaults | {"stop_strings": ()}
            options = c_options(over_defaults(sampling, for_ids), self._info.vocabulary_size)
            if options.stop_string_count:
                raise ArgumentError("stop strings need a prompt of text; pass one, or stop_tokens")
            given = list(token_array("the prompt", prompt))
            return Stream(self._tokens(self._start(given and leftover + given, options)))
        if not prompt:
            raise ArgumentError("the prompt is empty; pass some text")
        tokenizer = self._needed_tokenizer()
        ids = leftover + tokenizer.encode_prompt(prompt, is_first=is_first, is_whole=is_whole)
        return Stream(self._text_after(ids, () if is_whole else ids, sampling))

    def set_source(self, source: Any) -> None:
        """Gives the encoder a tensor, such as a spectrogram, and forgets the history."""
        array = plain_input(source, 0)
        with self._turn():
            _capi.call(self._library.pteron_generator_set_source, self._handle, pack(array))
            self._generation += 1

    @property
    def report(self) -> GenerationReport:
        with self._turn():
            report = self._library.pteron_generator_report(self._handle).contents
            fields = {f.name: getattr(report, f.name) for f in dataclasses.fields(GenerationReport)}
        fields["finish"] = _bindings.FINISH_NAMES[report.finish] if report.finish else None
        fields["stop_token"] = _token_or_none(fields["stop_token"])
        return GenerationReport(**fields)

    def reset(self) -> None:
        """Forgets the history."""
        with self._turn():
            self._generation += 1
            _capi.call(self._library.pteron_generator_reset, self._handle)

    def close(self) -> None:
        """Frees the cache now."""
        if has_lost_gpu():
            return
        with self._lock:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _needed_tokenizer(self) -> Tokenizer:
        if self._tokenizer is None:
            require_package()
            raise ArgumentError(
                "text needs a tokenizer; load a folder that has one, pass one to model.generator, "
                "or pass token ids"
            )
        return self._tokenizer

    def _text_after(
        self, prompt: list[int], continued: Sequence[int], sampling: Sampling
    ) -> Iterator[str]:
        """The text is spaced to follow the tokens `continued`."""
        options = c_options(over_defaults(sampling, self._defaults), self._info.vocabulary_size)
        generation = self._start(prompt, options)
        pieces = self._needed_tokenizer().stream(self._tokens(generation), continued)
        if not options.stop_string_count:
            return pieces
        let_through = functools.partial(self._filter, generation)
        return filter(None, map(let_through, itertools.chain(pieces, [""])))

    def _start(self, prompt: list[int], options: _bindings.SamplingOptions) -> int:
        """Returns the generation's number."""
        ids = (ctypes.c_int32 * len(prompt))(*prompt)
        with self._turn():
            _capi.call(self._library.pteron_generator_start, self._handle, ids, len(ids), options)
            self._generation += 1
            return self._generation

    def _tokens(self, generation: int) -> Iterator[int]:
        return iter(lambda: self._next(generation), -1)

    def _filter(self, generation: int, piece: str) -> str:
        text, shown, size = piece.encode(), ctypes.c_char_p(), ctypes.c_size_t()
        with self._turn():
            if generation != self._generation:
                return ""
            function = self._library.pteron_generator_filter
            _capi.call(function, self._handle, text, len(text), shown, size)
            return ctypes.string_at(shown, size.value).decode()

    def _leftover(self) -> list[int]:
        """The start of a token that a stop string cut in two."""
        size = ctypes.c_size_t()
        with self._turn():
            start = self._library.pteron_generator_leftover(self._handle, size)
            text = ctypes.string_at(start, size.value).decode()
        return self._needed_tokenizer().encode_plain(text, is_first=False) if text else []

    def _next(self, generation: int) -> int:
        token = ctypes.c_int32(-1)
        with self._turn():
            if generation == self._generation:
                _capi.call(self._library.pteron_generator_next, self._handle, token)
        return token.value

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        claim_gpu()
        with self._lock, self._device.watching():
            if not self._release.alive:
                raise ArgumentError("the generator is closed; make another")
            yield


def _describe(info: _bindings.LanguageInfo) -> LanguageInfo:
    source = info.source.contents if info.source else None
    return LanguageInfo(
        context_length=info.context_length,
        chunk_length=info.chunk_length,
        vocabulary_size=info.vocabulary_size,
        begin_token=_token_or_none(info.begin_token),
        stop_tokens=tuple(info.stop_tokens[: info.stop_token_count]),
        source_shape=None if source is None else tuple(source.shape[: source.rank]),
        encodes_prompts=info.encodes_prompts,
    )


def _token_or_none(token: int) -> int | None:
    return None if token < 0 else token
