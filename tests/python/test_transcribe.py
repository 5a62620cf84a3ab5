"""A tiny random Whisper, whose window is two seconds, against transformers."""

import io

import numpy as np
import pytest
import soundfile

import pteron
from checkpoints import converted, tones, transformers_transcript


@pytest.fixture(scope="module")
def model():
    with pteron.load(converted("whisper")) as model:
        yield model


def untimed(samples, **options):
    return transformers_transcript(samples, force_unique_generate_call=True, **options)[0]


def saved(samples, rate, form, subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=form)
    return file.getvalue()


@pytest.mark.usefixtures("limits")
@pytest.mark.parametrize("language", [None, "de"])
def test_a_short_clip(language):
    with pteron.load(converted("whisper")) as model:
        for seconds in (2, 0.3):
            said = model.transcribe(tones(seconds), language=language)
            assert said.text == untimed(tones(seconds), language=language)
            assert said.text or seconds < 2
            assert said.duration == seconds


@pytest.mark.parametrize("seconds", [2, 9.37])
def test_timestamps_within_and_past_a_window(model, seconds):
    text, segments = transformers_transcript(tones(seconds), return_timestamps=True)
    said = model.transcribe(tones(seconds), timestamps=True)
    assert said.text == text
    assert [list(each.tokens) for each in said.segments] == [tokens for *_, tokens in segments]
    times = [(each.start, each.end) for each in said.segments]
    np.testing.assert_allclose(times, [each[:2] for each in segments], atol=1e-6)


@pytest.mark.parametrize("seconds", [5.4, 6])
def test_no_words_are_made_up_in_the_silence_at_the_end(model, seconds):
    sound = tones(0.5)
    said = model.transcribe(np.pad(sound, (0, int(16000 * seconds) - len(sound))))
    assert said.segments
    assert max(each.start for each in said.segments) < 2.5


def test_a_half_cache():
    with pteron.load(converted("whisper"), half_cache=True) as model:
        assert model.transcribe(tones(2)).text == untimed(tones(2))
        with model.generator() as generator:
            assert 2 * generator.report.cache_bytes == model.methods["text_decoder"].state_bytes


def test_the_language_that_it_detects_is_the_one_that_it_uses(model):
    said = model.transcribe(tones(2))
    assert said.text == untimed(tones(2), language=said.language)
    with pytest.raises(pteron.ArgumentError, match="de, en, fr"):
        model.transcribe(tones(2), language="xx")


@pytest.mark.parametrize(
    ("form", "subtype", "rate", "channels", "error"),
    [
        ("WAV", "PCM_16", 16000, 1, 1e-4),
        ("WAV", "FLOAT", 44100, 2, 1e-4),
        ("WAV", "PCM_24", 8000, 6, 1e-4),
        ("FLAC", None, 48000, 2, 1e-4),
        ("OGG", "VORBIS", 22050, 1, 0.01),
        ("OGG", "OPUS", 48000, 2, 0.01),
        ("MP3", None, 44100, 2, 0.01),
    ],
)
def test_any_file_gives_the_same_samples(form, subtype, rate, channels, error):
    from pteron._audio import read_audio

    gains = np.linspace(0.5, 1.5, channels) if channels > 1 else [1]
    heard = read_audio(saved(np.outer(tones(11, rate), gains), rate, form, subtype), None)
    assert len(heard) == 11 * 16000
    assert np.std(heard - tones(11)) < error < np.std(heard) / 5


def test_a_path_bytes_an_open_file_and_arrays(model, tmp_path):
    samples, path = tones(1.5), tmp_path / "ein Stück.wav"
    path.write_bytes(saved(samples, 16000, "WAV", "FLOAT"))
    expected, stereo = untimed(samples), np.stack([samples, samples])
    with path.open("rb") as file:
        for audio in (path, str(path), path.read_bytes(), file, stereo, stereo.T, list(samples)):
            assert model.transcribe(audio).text == expected


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (b"", "empty, damaged or not a recording"),
        (b"RIFF" + bytes(99), "empty, damaged or not a recording"),
        (saved(tones(1), 16000, "FLAC")[:-2000] + b"\xff" * 2000, "damaged"),
        (saved(np.zeros(0), 16000, "WAV"), "is empty"),
        (saved(np.zeros(99_000), 44100, "WAV"), "is silent"),
        (np.full(999, np.nan), "sample 0 is"),
        (tones(1) * 32768, "scale the samples"),
        (np.zeros((2, 2, 999)), "cannot hear"),
        ("missing.wav", "cannot read missing.wav"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_audio_is_named_and_harms_nothing(model, audio, cause):
    with pytest.raises(pteron.Error, match=cause):
        model.transcribe(audio)
    assert model.transcribe(tones(0.3)).text == untimed(tones(0.3))


def test_a_model_of_text_cannot_transcribe():
    with pteron.load(converted("t5")) as model, pytest.raises(pteron.UnsupportedError):
        model.transcribe(tones(1))


def test_subtitles_keep_what_was_said_as_text():
    segments = (
        pteron.Segment(0, 1.5, "a <b> --> &\n\nc", ()),
        pteron.Segment(1.5, 2, "", ()),
        pteron.Segment(3599.9996, 3661.02, "d", ()),
    )
    said = pteron.Transcript("a\nd", segments, "en", 4000)
    assert said.format("text") == "a d\n"
    assert said.format("vtt") == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.500\na &lt;b&gt; --&gt; &amp;  c\n\n"
        "01:00:00.000 --> 01:01:01.020\nd\n\n"
    )
    assert said.format("srt") == (
        "1\n00:00:00,000 --> 00:00:01,500\na \u2039b\u203a --\u203a &  c\n\n"
        "2\n01:00:00,000 --> 01:01:01,020\nd\n\n"
    )
