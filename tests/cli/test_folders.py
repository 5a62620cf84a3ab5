"""Converted folders on the command line: the bundled program's commands, and Python's."""

import json
import sys

import numpy as np
import soundfile
import torch
from command import invoke, refuse, report, succeed
from PIL import Image

import pteron
from checkpoints import checkpoint, converted, original, tones, transformers_transcript

PYTHON = {"program": sys.executable}
PTERON = ("-m", "pteron")


def test_convert_then_name_a_picture(tmp_path):
    import transformers

    done = invoke(*PTERON, "convert", checkpoint("vit"), "-o", tmp_path / "vit", **PYTHON)
    assert done.returncode == 0, done.stderr
    assert "The error against PyTorch is" in done.stderr

    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype="u1"))
    picture = picture.resize((90, 60), Image.Resampling.BICUBIC)
    picture.save(tmp_path / "picture.png")
    batch = transformers.AutoImageProcessor.from_pretrained(checkpoint("vit"))(picture)
    reference = original("vit", "AutoModelForImageClassification")
    expected = reference(torch.stack(list(batch["pixel_values"]))).logits.numpy(force=True)
    shown = succeed("run", tmp_path / "vit", "-i", tmp_path / "picture.png", "-o", tmp_path / "out")
    (result,) = (tmp_path / "out").iterdir()
    np.testing.assert_allclose(np.load(result), expected, atol=0.02)  # 8 bits round the resizing
    places = {shown.find(label): index for index, label in reference.config.id2label.items()}
    assert places[min(places.keys() - {-1})] == expected.argmax()


def test_generate_finds_the_tokenizer_and_the_template():
    with pteron.load(converted("llama")) as model:
        expected = "".join(model.chat().reply("Hi", max_tokens=8))
    assert expected in succeed(
        "generate", converted("llama"), "--chat", "--max-tokens", 8, stdin=b"Hi\n"
    )


def test_generate_gives_a_prompt_to_an_encoder():
    with pteron.load(converted("t5")) as model:
        expected = "".join(model.generator().generate("Once", max_tokens=8))
    assert (
        succeed("generate", converted("t5"), "--prompt", "Once", "--max-tokens", 8).strip()
        == expected.strip()
    )


def test_inspect_names_the_inputs():
    (method,) = (x for x in report("inspect", converted("bert"))["methods"] if x["inputs"])
    assert [value["name"] for value in method["inputs"]] == ["input_ids", "attention_mask"]


def test_transcribe_goes_on_after_a_bad_recording(tmp_path):
    good, bad = tmp_path / "good.wav", tmp_path / "bad.wav"
    soundfile.write(good, tones(5), 16000, "FLOAT")
    bad.write_bytes(b"")
    words = (*PTERON, "transcribe", converted("whisper"), bad, good, "--format", "json")
    done = invoke(*words, **PYTHON)
    assert done.returncode == 1
    assert "bad.wav is empty" in done.stderr
    expected, _ = transformers_transcript(tones(5), return_timestamps=True)
    assert json.loads(done.stdout)["text"] == expected


def test_embed_reads_lines_as_people_save_them():
    lines = succeed(*PTERON, "embed", converted("bert"), stdin=b"\xef\xbb\xbfone\r\ntwo", **PYTHON)
    expected = pteron.load(converted("bert")).embed(["one", "two"])
    np.testing.assert_array_equal(list(map(json.loads, lines.splitlines())), expected)


def test_the_bundled_program_points_to_pythons():
    assert "Python package" in refuse("convert", "a/name")
