"""What was said and when, and the forms in which that is saved."""

import dataclasses
import html
import json
from typing import Literal, get_args

from ._errors import ArgumentError

TranscriptFormat = Literal["text", "json", "srt", "vtt"]


@dataclasses.dataclass(frozen=True)
class Segment:
    start: float
    """In seconds from the start of the recording, as is `end`."""
    end: float
    text: str
    tokens: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Transcript:
    text: str
    segments: tuple[Segment, ...]
    language: str | None
    """A code such as "en"; None if there was no speech to tell it from."""
    duration: float

    def format(self, form: TranscriptFormat) -> str:
        """The contents of a file in that form."""
        spoken = [segment for segment in self.segments if segment.text]
        match form:
            case "text":
                return f"{_one_line(self.text)}\n"
            case "json":
                return f"{json.dumps(dataclasses.asdict(self), ensure_ascii=False)}\n"
            case "srt":
                return "".join(_srt_cue(number, each) for number, each in enumerate(spoken, 1))
            case "vtt":
                return "WEBVTT\n\n" + "".join(map(_vtt_cue, spoken))
        forms = ", ".join(get_args(TranscriptFormat))
        raise ArgumentError(f"there is no format {form!r}; choose from {forms}")


def _srt_cue(number: int, segment: Segment) -> str:
    """The format has no escapes, so what would be markup gets a sign that looks alike."""
    text = _one_line(segment.text).translate(str.maketrans("<>{}", "\u2039\u203a()"))
    return f"{number}\n{_span(segment).replace('.', ',')}\n{text}\n\n"


def _vtt_cue(segment: Segment) -> str:
    return f"{_span(segment)}\n{html.escape(_one_line(segment.text), quote=False)}\n\n"


def _one_line(text: str) -> str:
    """A blank line would end a cue, and a control character could drive a terminal."""
    return "".join(" " if c < " " or "\x7f" <= c < "\xa0" else c for c in text)


def _span(segment: Segment) -> str:
    return f"{_clock(segment.start)} --> {_clock(segment.end)}"


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
