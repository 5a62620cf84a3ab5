"""From a recording to mono samples at a model's rate, through soundfile and soxr."""

import contextlib
import importlib
import io
import os
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import checked_integer, checked_path
from ._errors import ArgumentError, FileError, FormatError, UnsupportedError
from ._recording import Recording

SAMPLE_RATE = 16000
MOST_HOURS = 24

Audio: TypeAlias = "str | os.PathLike[str] | bytes | BinaryIO | ArrayLike"
Samples = NDArray[np.float32]


def read_audio(audio: Audio, sample_rate: int | None, most_hours: float = MOST_HOURS) -> Samples:
    if not isinstance(audio, str | os.PathLike | bytes) and not hasattr(audio, "read"):
        rate = checked_integer("sample_rate", sample_rate or SAMPLE_RATE, least=1)
        return _from_array(np.asarray(audio), rate, most_hours)
    if sample_rate is not None:
        raise ArgumentError("a file has its own sample rate; leave out sample_rate")
    soundfile = _imported("soundfile")
    name = os.fspath(audio) if isinstance(audio, str | os.PathLike) else "the recording"
    try:
        with _opened(audio) as file, Recording(soundfile, file, name) as recording:
            return _from_file(recording, most_hours)
    except soundfile.LibsndfileError as error:
        raise FormatError(
            f"{name} is empty, damaged or not a recording ({error.error_string.rstrip('.')}); "
            "fetch it again, or save it as WAV, FLAC, MP3 or Ogg"
        ) from None
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}; check the path") from None


def _opened(audio: Any) -> Any:
    """For a `with`. The decoder seeks, which a pipe cannot."""
    if isinstance(audio, str | os.PathLike):
        checked_path(audio)
        if Path(audio).is_file():
            return Path(audio).open("rb")
        audio = Path(audio).read_bytes()
    if isinstance(audio, bytes):
        return io.BytesIO(audio)
    if isinstance(audio, io.TextIOBase):
        raise ArgumentError("the recording is open as text; open it with the mode 'rb'")
    return contextlib.nullcontext(audio) if audio.seekable() else io.BytesIO(audio.read())


def _from_file(recording: Recording, most_hours: float) -> Samples:
    """A block at a time, so that only the result is ever whole in memory."""
    resampler = _imported("soxr").ResampleStream(recording.rate, SAMPLE_RATE, 1)
    parts, seconds = [], 0.0
    for block in recording.blocks():
        seconds += len(block) / recording.rate
        _check_length(seconds, most_hours)
        parts.append(resampler.resample_chunk(block.mean(1)))
    parts.append(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
    return np.concatenate(parts)


def _from_array(array: NDArray[Any], rate: int, most_hours: float) -> Samples:
    is_pcm = array.dtype.kind == "i" and array.itemsize in (2, 4)
    if not (array.dtype.kind == "f" or is_pcm) or array.ndim not in (1, 2):
        raise ArgumentError(
            f"cannot hear {array.dtype} of shape {list(array.shape)}; pass a file, or samples as "
            "floats, int16 or int32, with one axis for time and perhaps one for channels"
        )
    samples = array.astype(np.float32, copy=False)
    if samples.ndim == 2:
        samples = samples.mean(int(np.argmin(array.shape))) if array.size else samples.ravel()
    if is_pcm:
        samples = samples / np.float32(2 ** (8 * array.itemsize - 1))
    _check_length(len(samples) / rate, most_hours)
    if rate != SAMPLE_RATE:
        samples = _imported("soxr").resample(samples, rate, SAMPLE_RATE)
    return np.ascontiguousarray(samples)


def _check_length(seconds: float, most_hours: float) -> None:
    if seconds > most_hours * 3600:
        raise ArgumentError(f"the recording is over {most_hours:g} hours long; cut it into parts")


def _imported(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except (ImportError, OSError) as error:
        raise UnsupportedError(
            f"audio needs the {package} package ({error}); run: pip install 'pteron[audio]'"
        ) from error
