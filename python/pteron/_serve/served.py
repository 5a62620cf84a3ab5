"""A model, and the work that it does for each kind of request."""

import dataclasses
import functools
import time
from collections.abc import Iterable

from .._audio import read_audio
from .._chat import Chat
from .._embedder import Embedder, Vectors
from .._errors import ArgumentError
from .._generator import GenerationReport, Generator
from .._model import Model
from .._prompter import Message
from .._sampling import Sampling
from .._transcript import Transcript
from .refusals import Refusal
from .worker import Work, Worker

MOST_AUDIO_HOURS = 3
MOST_CHARACTERS_PER_TOKEN = 64
"""A prompt longer than this allows is refused without the cost of its tokens."""


@dataclasses.dataclass(frozen=True)
class Ending:
    reason: str
    prompt_tokens: int
    completion_tokens: int


@dataclasses.dataclass(frozen=True)
class Embeddings:
    vectors: Vectors
    tokens: int


class Served:
    """Each request replaces the whole history, so that none sees another's text."""

    def __init__(self, name: str, model: Model) -> None:
        self.name, self.created, self.worker = name, int(time.time()), Worker()
        self._model = model
        try:
            self._tokenizer = model._needed_tokenizer()
        except ArgumentError:
            raise ArgumentError(
                f"{name} is no folder with a tokenizer.json, so it takes no text; "
                "serve what `pteron convert` writes"
            ) from None

    @functools.cached_property
    def _chat(self) -> Chat:
        return self._model.chat()

    @functools.cached_property
    def _generator(self) -> Generator:
        return self._model.generator()

    def reply(self, messages: list[Message], sampling: Sampling) -> Work[str | Ending]:
        chat = self._chat
        _check_length(chat.info.context_length, (each["content"] for each in messages))
        yield from chat.reply(messages, **sampling)
        yield _ending(chat.report)

    def complete(self, prompt: str, sampling: Sampling) -> Work[str | Ending]:
        generator = self._generator
        _check_length(generator.info.context_length, [prompt])
        yield from generator.generate(prompt, **sampling | {"replace_history": True})
        yield _ending(generator.report)

    def embed(self, texts: list[str], dimensions: int | None) -> Work[Embeddings | None]:
        embedder = Embedder(self._model)
        if dimensions not in (None, embedder.width):
            raise Refusal(400, f"`dimensions` must be {embedder.width}", param="dimensions")
        rows = [parts[0] for parts in embedder.encode(self._tokenizer, texts, truncate=True)]
        vectors = embedder.new_vectors(len(rows))
        yield from embedder.fill(vectors, rows)
        yield Embeddings(vectors, sum(map(len, rows)))

    def transcribe(
        self, audio: bytes, language: str | None, timed: bool
    ) -> Work[Transcript | None]:
        transcriber = self._model._open_transcriber()
        samples = read_audio(audio, None, MOST_AUDIO_HOURS)
        segments = []
        for segment in transcriber.segments(samples, language, timed):
            segments.append(segment)
            yield None
        yield transcriber.transcript(samples, segments)


def _check_length(context: int, texts: Iterable[str]) -> None:
    # A message costs at least a token, however short it is.
    size = sum(max(len(text), MOST_CHARACTERS_PER_TOKEN) for text in texts)
    if size > MOST_CHARACTERS_PER_TOKEN * context:
        raise Refusal(
            400,
            f"the prompt does not fit the context of {context} tokens; shorten it",
            code="context_length_exceeded",
        )


def _ending(report: GenerationReport) -> Ending:
    reason = "stop" if report.finish in ("stop_token", "stop_string") else "length"
    return Ending(reason, report.reused_tokens + report.prompt_tokens, report.generated_tokens)
