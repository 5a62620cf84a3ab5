"""A folder follows its generation_config.json as transformers does, or names what it leaves."""

import json
import shutil
import subprocess

import pytest
import torch
import transformers

import pteron
from checkpoints import checkpoint, converted, original, original_tokenizer, tones
from pteron._convert.settings import settle_whisper
from pteron._locate import command_path


def test_penalties_and_bans_are_defaults_and_the_rest_is_named(tmp_path, capsys):
    reference, ids = original("llama", "AutoModelForCausalLM"), [5, 6, 7, 8]

    def expected(**options):
        made = reference.generate(torch.tensor([ids]), no_repeat_ngram_size=0, **options)
        return made[0, len(ids) :].tolist()

    plain = expected(max_new_tokens=3)
    reference.generation_config.update(
        repetition_penalty=3.0,
        suppress_tokens=[plain[0], 97],
        bad_words_ids=[[plain[1]]],
        sequence_bias=[[[9], 2.0]],
        max_new_tokens=30,
        no_repeat_ngram_size=3,
    )
    reference.save_pretrained(tmp_path / "source")
    original_tokenizer("llama").save_pretrained(tmp_path / "source")
    folder = pteron.convert(tmp_path / "source", tmp_path / "out", context=64)
    assert "generation_config.json: no_repeat_ngram_size=3\n" in capsys.readouterr().err
    assert expected() != expected(repetition_penalty=1.0)
    with pteron.load(folder) as model:
        for options in ({}, {"repetition_penalty": 1.0}):
            said = model.generator().generate(ids, logit_bias={10: 0}, **options)
            assert list(said) == expected(**options)
    for flags, options in (((), {}), (("--repetition-penalty", "1"), {"repetition_penalty": 1.0})):
        command = [command_path(), "generate", folder, "--prompt", "Once", "--json", *flags]
        report = json.loads(subprocess.check_output(command))
        ids = report["prompt_ids"]
        assert report["generated_ids"] == expected(**options)


@pytest.mark.parametrize(
    "stated",
    [
        {"language": "french"},
        {"language": "<|de|>", "task": "translate"},
        {"forced_decoder_ids": [[1, 100], [2, 101]]},
    ],
    ids=["name", "token", "forced"],
)
def test_whisper_takes_its_language_and_task(tmp_path, stated):
    reference, heard = original("whisper", "AutoModelForSpeechSeq2Seq"), tones(2)
    for name, value in stated.items():
        setattr(reference.generation_config, name, value)
    extract = transformers.AutoFeatureExtractor.from_pretrained(checkpoint("whisper"))
    features = extract(heard, sampling_rate=16000, return_tensors="pt")
    tokens = reference.generate(**features, force_unique_generate_call=True)[0].tolist()
    words, last = original_tokenizer("whisper"), reference.generation_config.no_timestamps_token_id
    expected = words.decode([token for token in tokens if token < last], skip_special_tokens=True)

    folder = shutil.copytree(converted("whisper"), tmp_path / "whisper")
    assert not settle_whisper(reference)
    reference.generation_config.save_pretrained(folder)
    with pteron.load(folder) as model:
        said = model.transcribe(heard)
        assert (said.text, f"<|{said.language}|>") == (expected.strip(), words.decode(tokens[1]))
        assert model.transcribe(heard, language="en").language == "en"
