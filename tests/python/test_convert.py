"""`pteron.convert`, on tiny random checkpoints. tests/conformance has published ones."""

import json
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import decoders
import pteron
from checkpoints import checkpoint, converted, model_of, original, original_tokenizer
from tolerances import assert_outputs

QUESTION = [{"role": "user", "content": "Why?"}]


def greedy(model, ids, count):
    said = model.generate(torch.tensor([ids]), max_new_tokens=count, do_sample=False)[0].tolist()
    said = said[1:] if model.config.is_encoder_decoder else said[len(ids) :]
    return [token for token in said if token != model.generation_config.eos_token_id]


def copy_of(folder, tmp_path, **config):
    copy = shutil.copytree(folder, tmp_path / "copy")
    fields = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(fields | config))
    return copy


def test_a_language_model_chats_as_in_transformers():
    words, reference = original_tokenizer("llama"), original("llama", "AutoModelForCausalLM")
    ids = words.apply_chat_template(QUESTION, add_generation_prompt=True)["input_ids"]
    expected = words.decode(greedy(reference, ids, 12), skip_special_tokens=True)
    with pteron.load(converted("llama")) as model:
        assert "".join(model.chat().reply("Why?", max_tokens=12)) == expected
        assert "".join(model.chat().reply(QUESTION, max_tokens=12)) == expected
        assert model.generator().info.context_length == 4096


def test_a_prompt_longer_than_a_chunk():
    ids = (decoders.prompt(40) * 15)[:590]
    expected = greedy(original("llama", "AutoModelForCausalLM"), ids, 4)
    with pteron.load(converted("llama")) as model:
        assert list(model.generator().generate(ids, max_tokens=4)) == expected


def test_experts_and_a_window_with_no_tokenizer():
    with pteron.load(converted("gpt-oss", context=decoders.CONTEXT)) as model:
        decoders.assert_greedy_tokens(model, decoders.decoder("gpt-oss"))


def test_four_bits_are_near_the_original_and_stay_packed():
    ids = torch.tensor([decoders.prompt(9)])
    expected = original("llama", "AutoModelForCausalLM")(ids).logits[:, -1:].numpy(force=True)
    reports = {}
    for weights in ("exact", "int4"):
        with pteron.load(converted("llama", weights)) as model:
            (logits,) = model.run(ids, torch.tensor([0]))
            model.run(ids[:, :1], torch.tensor([9]))
            reports[weights] = model.last_run
        assert np.corrcoef(logits.ravel(), expected.ravel())[0, 1] > 0.9
    assert reports["int4"].dispatches <= reports["exact"].dispatches + 2  # to unpack a token's row
    assert reports["int4"].bytes_uploaded == 4  # the token, and no position for rotary angles
    tables = reports["exact"].state_bytes  # of cosines and sines, as large as this model's cache
    assert reports["int4"].weight_bytes - tables < (reports["exact"].weight_bytes - tables) / 2


@pytest.mark.parametrize(
    ("weights", "bits", "error"),
    [("exact", 32, 0), ("float16", 16, 2**-11), ("int8", 8.5, 2**-7), ("int4", 4.5, 2**-3)],
)
def test_each_format_has_its_size_and_its_error(weights, bits, error):
    from pteron._convert.weights import Matrix

    rows = torch.randn(8, 64, generator=torch.Generator().manual_seed(0))
    rows[0] = 0
    matrix = Matrix(rows, weights)
    assert sum(each.nbytes for each in matrix.buffers()) == rows.numel() * bits / 8
    assert ((matrix() - rows).abs() <= error * rows.abs().amax(1, keepdim=True)).all()
    assert torch.equal(matrix(torch.tensor([3, 1])), matrix()[[3, 1]])


def test_an_encoder_reads_the_prompt_and_a_decoder_answers():
    words, reference = original_tokenizer("t5"), original("t5", "AutoModelForSeq2SeqLM")
    with pteron.load(converted("t5")) as model, model.generator() as generator:
        for text in ("a longer text comes first, and must leave no trace", "x", "Translate this."):
            ids = words(text)["input_ids"]
            expected = greedy(reference, ids, 10)
            assert list(generator.generate(ids, max_tokens=10)) == expected
            said = "".join(generator.generate(text, max_tokens=10))
            assert said == words.decode(expected, skip_special_tokens=True)
        assert generator.report.step_bytes_read_back == 4


def test_an_encoder_fills_a_half_cache():
    ids = original_tokenizer("t5")("Translate this.")["input_ids"]
    expected = greedy(original("t5", "AutoModelForSeq2SeqLM"), ids, 10)
    with pteron.load(converted("t5"), half_cache=True) as model, model.generator() as generator:
        assert list(generator.generate(ids, max_tokens=10)) == expected
        assert generator.report.cache_bytes < 0.6 * model.methods["text_decoder"].state_bytes


def test_a_classifier_takes_any_batch_by_name():
    pictures = torch.randn(3, 3, 32, 32)
    with pteron.load(converted("vit")) as model, torch.no_grad():
        expected = original("vit", "AutoModelForImageClassification")(pictures)
        assert_outputs(model.run(pixel_values=pictures), expected)
        assert model.metadata["labels"] == ["boot", "coat", "dress", "sandal", "shirt"]


def test_running_a_folder_imports_no_framework():
    program = (
        "import sys, pteron\n"
        f"list(pteron.load({str(converted('llama'))!r}).chat().reply('Hi', max_tokens=2))\n"
        "assert not {'torch', 'transformers', 'executorch'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_folder_of_a_later_version_is_refused(tmp_path):
    pteron.export(
        torch.nn.ReLU(), (torch.ones(2),), tmp_path / "m.pte", metadata={"pteron_folder": 2}
    )
    with pytest.raises(pteron.UnsupportedError, match="upgrade"):
        pteron.load(tmp_path)


def test_a_folder_must_say_which_program_it_means(tmp_path):
    with pytest.raises(pteron.FileError, match=r"no \.pte"):
        pteron.load(tmp_path)
    for name in ("a.pte", "b.pte"):
        shutil.copy(converted("vit") / "model.pte", tmp_path / name)
    with pytest.raises(pteron.Error, match="pass one of them"):
        pteron.load(tmp_path)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "unheard-of"}, "does not know"),
        ({"quantization_config": {"bits": 4}}, "quantized already"),
        ({"architectures": ["ViTForMaskedImageModeling"]}, "pteron.export"),
        ({"num_hidden_layers": 2}, "lacks .* weights"),
    ],
)
def test_a_model_that_cannot_be_converted_leaves_nothing(tmp_path, config, cause):
    source = copy_of(checkpoint("vit"), tmp_path, **config)
    with pytest.raises(pteron.Error, match=cause):
        pteron.convert(source, tmp_path / "out", quiet=True)
    assert list(tmp_path.iterdir()) == [source]


def test_damaged_weights_are_named(tmp_path):
    source = copy_of(checkpoint("vit"), tmp_path)
    (source / "model.safetensors").write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(pteron.FormatError, match="cannot read the weights"):
        pteron.convert(source, tmp_path / "out", quiet=True)


@pytest.mark.parametrize("model_type", ["own", "vit"])
def test_a_repositorys_code_does_not_run_unasked(tmp_path, model_type):
    classes = dict.fromkeys(("AutoConfig", "AutoModelForImageClassification"), "own.Own")
    source = copy_of(
        checkpoint("vit"), tmp_path, model_type=model_type, auto_map=classes, num_hidden_layers=2
    )
    (source / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(pteron.Error, match="trust-remote-code" if model_type == "own" else "lacks"):
        pteron.convert(source, tmp_path / "out", quiet=True)
    assert not (tmp_path / "ran").exists()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(pteron.FileError, match="no empty folder"):
        pteron.convert(checkpoint("vit"), tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_a_full_disk_leaves_no_half_of_a_folder(tmp_path):
    source, limits = checkpoint("vit"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(pteron.FileError, match="make room"):
            pteron.convert(source, tmp_path / "out", quiet=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_context_past_the_models_own_is_refused(tmp_path):
    with pytest.raises(pteron.ArgumentError, match="8192 positions"):
        pteron.convert(checkpoint("llama"), tmp_path / "out", context=9000, quiet=True)


def test_a_file_that_cannot_be_read_is_no_failure_to_write(tmp_path):
    from pteron._convert.pooling import Pooling
    from pteron._writing import new_folder

    (tmp_path / "modules.json").write_text('[{"type": "Dense", "path": ""}]')
    (tmp_path / "config.json").write_text('{"in_features": 2, "out_features": 2, "bias": true}')
    with pytest.raises(pteron.FormatError, match="cannot read the weights"):
        Pooling(tmp_path, is_causal=False)
    with pytest.raises(pteron.FileError, match=r"cannot use .*gone"), new_folder(tmp_path / "out"):
        (tmp_path / "gone").read_bytes()


def test_a_classifier_that_reads_the_last_end_token(tmp_path):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    sides = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()}
    settings = {"d_model": 16, "vocab_size": 20, "init_std": 0.3}
    reference = model_of("AutoModelForSequenceClassification", "bart", **sides, **settings)
    reference.save_pretrained(tmp_path / "bart")
    ids = torch.tensor([[0, 5, 2, 7, 8, 2], [0, 2, 9, 2, 1, 1]])
    mask = (ids != 1).long()
    folder = pteron.convert(tmp_path / "bart", tmp_path / "out", context=16, quiet=True)
    with pteron.load(folder) as model, torch.no_grad():
        assert_outputs(model.run(ids, mask), {"logits": reference(ids, mask).logits})
        assert np.isnan(model.run(ids + 3, mask)[0]).all()


def test_a_tokenizer_that_cannot_be_kept_is_named_before_the_export(tmp_path, monkeypatch, capsys):
    import transformers

    source = copy_of(checkpoint("t5"), tmp_path)
    (source / "tokenizer.json").unlink()
    transformers.ByT5Tokenizer(extra_ids=0).save_pretrained(source)  # As Marian's, it is Python.
    monkeypatch.setattr("pteron._convert.encoder_decoder.TextToText.expected", sys.exit)
    with pytest.raises(SystemExit):
        pteron.convert(source, tmp_path / "out")
    assert "ByT5Tokenizer has no tokenizer.json" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("family", "settings", "resize"),
    [
        ("Levit", {}, "256"),
        ("ConvNext", {"size": {"shortest_edge": 224}}, "256"),
        ("ConvNext", {"size": {"shortest_edge": 384}}, "384x384"),
        ("DeiT", {}, "256x256"),
        ("MobileViT", {}, None),
        ("ViT", {"resample": 0}, None),
    ],
)
def test_pictures_are_prepared_as_by_the_processor_or_refused(family, settings, resize):
    import transformers

    from pteron._convert.preparation import input_shape, picture_options

    processor = getattr(transformers, f"{family}ImageProcessor")(**settings)
    shape = input_shape(None, processor)
    if resize:
        assert picture_options(processor, shape)["resize"] == resize
    else:
        with pytest.raises(pteron.UnsupportedError, match="prepare pictures wrongly"):
            picture_options(processor, shape)
