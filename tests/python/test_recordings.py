"""A recording is read to its end or refused, whatever its header says."""

import io

import numpy as np
import pytest
import soundfile

import pteron
from pteron._audio import read_audio

RATE, SECONDS = 16000, 12
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, SECONDS * RATE)
SOUND = NOISE * np.where(np.arange(len(NOISE)) < RATE, 1, 1e-4)  # The first frames are the largest.


def saved(form, subtype=None, samples=NOISE):
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, subtype, format=form)
    return file.getvalue()


def zeroed(data, start, end):
    return data[:start] + bytes(end - start) + data[end:]


def id3(size):
    return b"ID3\3\0\0" + bytes(size >> shift & 127 for shift in (21, 14, 7, 0)) + bytes(size)


@pytest.mark.parametrize("tag", [b"", id3(100_000)], ids=["bare", "tagged"])
def test_an_mp3_that_states_no_length(tag):
    whole = saved("MP3", samples=SOUND)
    headless = tag + whole[whole.index(whole[:2], whole.index(b"LAME") + 30) :]
    assert soundfile.info(io.BytesIO(headless[len(tag) :])).duration < SECONDS - 1
    assert SECONDS <= len(read_audio(headless, None)) / RATE < SECONDS + 0.2


@pytest.mark.parametrize(
    ("form", "fields"), [("FLAC", [(22, 42)]), ("WAV", [(4, 8), (40, 44)])], ids=["FLAC", "WAV"]
)
def test_a_file_that_was_written_to_a_pipe(form, fields):
    data = saved(form)
    for start, end in fields:
        data = zeroed(data, start, end)
    np.testing.assert_allclose(read_audio(data, None), NOISE, atol=1e-4)


def test_tags_are_not_taken_for_lost_sound():
    footer = b"APETAGEX" + np.array([2000, 9032, 0, 0, 0, 0], "<u4").tobytes()
    mp3 = id3(9000) + saved("MP3") + bytes(9000) + footer + b"TAG" + bytes(125)
    for data in (mp3, saved("WAV") + id3(9000), saved("FLAC") + b"TAG" + bytes(125)):
        assert len(read_audio(data, None)) == len(NOISE)


@pytest.mark.parametrize("kind", ["MP3", "FLAC", "OGG VORBIS", "OGG OPUS"])
def test_joined_or_damaged_files_are_refused(kind):
    data = saved(*kind.split())
    with pytest.raises(pteron.FormatError, match="joined"):
        read_audio(data + saved(*kind.split()), None)
    with pytest.raises(pteron.FormatError, match="damaged"):
        read_audio(zeroed(data, len(data) // 2, len(data) // 2 + 3000), None)


def test_a_file_that_is_open_as_text():
    with pytest.raises(pteron.ArgumentError, match="'rb'"):
        read_audio(io.StringIO("RIFF"), None)
