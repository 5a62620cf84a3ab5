"""Decodes all of a recording. By itself, libsndfile stops where a header or its own guess says."""

import io
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ._errors import FormatError

_BLOCK_SECONDS = 10
_MOST_MISSING_SECONDS = 0.1
_MOST_TRAILING_BYTES = 1024
_UNKNOWN_FRAMES = 2**62
_TWO_MP3_FRAMES = 3072
_WAV = ("WAV", "WAVEX")


class Recording:
    """For a `with`, which closes the decoder but not the file."""

    def __init__(self, soundfile: Any, file: BinaryIO, name: str) -> None:
        class Forward(soundfile.SoundFile):  # type: ignore[misc]
            def seekable(self) -> bool:
                return False  # Or each read ends in a seek, which fails in a FLAC of no length.

        self._file, self._name = file, name
        self._sound = sound = Forward(file)
        self._is_guessed = sound.format == "MP3" and not _states_its_length(file)
        if self._is_guessed:
            sound.close()
            file.seek(0)
            self._sound = Forward(_Overstated(file))
        elif sound.format in _WAV and _has_no_sizes(file):
            self._file = _with_open_size(file)
            sound.close()
            self._sound = Forward(self._file)
        self.rate: int = sound.samplerate

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *exception: object) -> None:
        self._sound.close()

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """Each is [frames, channels]. After the last, it fails if any sound was lost."""
        sound, done = self._sound, 0
        most = min(_BLOCK_SECONDS * self.rate, 2**22 // sound.channels)
        while len(block := sound.read(min(most, sound.frames - done), "float32", always_2d=True)):
            done += len(block)
            yield block
        seconds, stated = done / self.rate, sound.frames / self.rate
        is_stated = not self._is_guessed and sound.frames < _UNKNOWN_FRAMES
        if is_stated and stated - seconds > _MOST_MISSING_SECONDS:
            raise FormatError(
                f"{self._name} is damaged or cut short, and gives {seconds:.1f} s of its "
                f"{stated:.1f} s; fetch it again, or save what is left as a new file"
            )
        if _count_unread(self._file, sound.format) > _MOST_TRAILING_BYTES:
            raise FormatError(
                f"{self._name} goes on past its stated end at {seconds:.1f} s, as when recordings "
                "are joined; pass each by itself, or encode them again as one"
            )


class _Overstated:
    """A file that seems far longer than it is, so that a guess from its size is never short."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._excess = file, 0
        self.read = file.read

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        position = self._file.seek(offset, whence)
        self._excess = 256 * position if whence == os.SEEK_END else 0

    def tell(self) -> int:
        return self._file.tell() + self._excess


def _peek(file: BinaryIO, start: int, end: int) -> bytes:
    position, start = file.tell(), max(start, 0)
    file.seek(start)
    found = file.read(end - start)
    file.seek(position)
    return found


def _states_its_length(mp3: BinaryIO) -> bool:
    """A decoder that was just opened has read the first frame or two."""
    opening = _peek(mp3, mp3.tell() - _TWO_MP3_FRAMES, mp3.tell())
    return b"\0\0Xing\0" in opening or b"\0\0Info\0" in opening


def _riff_end(wav: BinaryIO) -> int:
    return 8 + int.from_bytes(_peek(wav, 4, 8), "little")


def _has_no_sizes(wav: BinaryIO) -> bool:
    """As when it was written to a pipe. A decoder that was just opened stands at the samples."""
    at = wav.tell()
    return _peek(wav, at - 8, at) == b"data\0\0\0\0" and not at < _riff_end(wav) < 2**31


def _with_open_size(wav: BinaryIO) -> BinaryIO:
    header = _peek(wav, 0, wav.tell() - 4)
    return io.BytesIO(header + b"\xff" * 4 + wav.read())


def _count_unread(file: BinaryIO, form: str) -> int:
    """The bytes after the decoder's place, but for tags and padding."""
    read, end = file.tell(), file.seek(0, os.SEEK_END)
    if form in _WAV:
        read = max(read, _riff_end(file))
        return 0 if _peek(file, read, read + 3) == b"ID3" else end - read
    _, has_tag, footer = _peek(file, end - 160, end).partition(b"APETAGEX")
    tag = int.from_bytes(footer[4:8], "little") if has_tag else 0
    padding = _TWO_MP3_FRAMES if form == "MP3" else 0  # The encoder's, which is not decoded.
    return end - tag - padding - read if form in ("MP3", "OGG", "FLAC") else 0
