"""Speech to text. The core does all but spell the tokens."""

import ctypes
import threading
from collections.abc import Iterable, Iterator

from . import _bindings, _capi
from ._arguments import token_array
from ._audio import SAMPLE_RATE, Samples
from ._device import release_with
from ._errors import ArgumentError, UnsupportedError
from ._tokenizer import Tokenizer
from ._transcript import Segment, Transcript
from ._weights import Weights

_SPELLINGS = {
    "start_token": "<|startoftranscript|>",
    "transcribe_token": "<|transcribe|>",
    "no_timestamps_token": "<|notimestamps|>",
    "end_token": "<|endoftext|>",
}


class Transcriber:
    """It serves one recording at a time."""

    def __init__(self, weights: Weights, tokenizer: Tokenizer) -> None:
        self._library = library = _capi.library()
        self._device, self.tokenizer = weights.device, tokenizer
        self._languages = _find_languages(tokenizer)
        options = _describe_model(tokenizer, len(self._languages))
        with self._device.watching():
            self._handle = _capi.create(library.pteron_transcriber_create, weights.handle, options)
        self.close = release_with(
            self,
            library.pteron_transcriber_release,
            self._handle,
            keeping=weights,
            lock=threading.RLock(),
        )

    def segments(self, samples: Samples, language: str | None, timed: bool) -> Iterator[Segment]:
        options = _bindings.TranscriptionOptions(
            language=self._token_of(language), timestamps=timed
        )
        start, handle = self._library.pteron_transcriber_start, self._handle
        _capi.call(start, handle, samples.ctypes.data, len(samples), options)
        lent = ctypes.POINTER(_bindings.Segment)()
        while True:
            with self._device.watching():
                _capi.call(self._library.pteron_transcriber_next, handle, lent)
            if not lent:
                return
            made = lent.contents
            tokens = tuple(made.tokens[: made.token_count])
            yield Segment(made.start_seconds, made.end_seconds, self._spelled(tokens), tokens)

    def transcript(self, samples: Samples, segments: Iterable[Segment]) -> Transcript:
        """Of the latest recording."""
        whole = tuple(segments)
        text = self._spelled(token for segment in whole for token in segment.tokens)
        codes = {token: code for code, token in self._languages.items()} or {0: "en"}
        language = codes.get(self._library.pteron_transcriber_language(self._handle))
        return Transcript(text, whole, language, len(samples) / SAMPLE_RATE)

    def _spelled(self, tokens: Iterable[int]) -> str:
        return self.tokenizer.decode(list(tokens)).strip()

    def _token_of(self, language: str | None) -> int:
        known = self._languages or {"en": 0}
        if language is None and self._languages:
            language = self.tokenizer.config.generation.get("language")
        if language is None:
            return 0
        code = str(language).lower().strip("<|>").replace("_", "-").partition("-")[0]
        if code not in known:
            raise ArgumentError(
                f"the model knows no language {language!r}; choose from {', '.join(sorted(known))}"
            )
        return known[code]


def _find_languages(tokenizer: Tokenizer) -> dict[str, int]:
    if not tokenizer.config.generation.get("is_multilingual", True):
        return {}
    first, end = tokenizer.find(_SPELLINGS["start_token"]) + 1, tokenizer.find("<|translate|>")
    tokens = {spelling: tokenizer.find(spelling) for spelling in tokenizer.added_tokens()}
    return {spelling[2:-2]: token for spelling, token in tokens.items() if first <= token < end}


def _describe_model(tokenizer: Tokenizer, language_count: int) -> _bindings.TranscriberOptions:
    settings = tokenizer.config.generation
    task = {"transcribe_token": "<|translate|>"} if settings.get("task") == "translate" else {}
    tokens = {name: tokenizer.find(spelling) for name, spelling in (_SPELLINGS | task).items()}
    if min(tokens.values()) < 0:
        raise UnsupportedError(
            "the tokenizer lacks Whisper's special tokens, so the model cannot transcribe; "
            "use a Whisper model"
        )
    suppressed = token_array("suppress_tokens", settings.get("suppress_tokens") or ())
    first = token_array("begin_suppress_tokens", settings.get("begin_suppress_tokens") or ())
    opening = settings.get("max_initial_timestamp_index")
    return _bindings.TranscriberOptions(
        **tokens,
        language_count=language_count,
        latest_opening=-1 if opening is None else opening,
        max_length=settings.get("max_length") or 0,
        suppressed=suppressed,
        suppressed_count=len(suppressed),
        suppressed_first=first,
        suppressed_first_count=len(first),
    )
