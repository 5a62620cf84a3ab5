"""Files as people really have them give a clean file's result, or are named for what they are."""

import json
import shutil

import numpy as np
import pytest
import torch

import programs
import pteron
import tiny_llama
from harness import assert_matches, exported
from odd_files import AWKWARD_NAME, WRONG_KINDS, assert_named, bundled, wrong_kinds


def refusal(call, *arguments, **options) -> str:
    with pytest.raises(pteron.FormatError) as caught:
        call(*arguments, **options)
    return str(caught.value)


@pytest.fixture(scope="module")
def llama():
    with pteron.load(tiny_llama.path()) as model:
        yield model


def test_a_bundle_runs_from_a_path_and_from_memory():
    for source in (bundled(), bundled().read_bytes()):
        assert_matches(pteron.load(source), programs.Encoder())


def test_a_bundle_has_the_certificates_of_the_program_in_it():
    plain, bundle = pteron.load(bundled().with_suffix(".pte")), pteron.load(bundled())
    assert str(bundle.certify(0, "liveness")) == str(plain.certify(0, "liveness"))


def test_a_bundle_that_ends_before_its_program_does_is_incomplete():
    contents, program = bundled().read_bytes(), bundled().with_suffix(".pte").read_bytes()
    end = contents.index(program) + len(program)
    for size in (*range(64), *range(64, end, 53), end - 1):
        assert "incomplete download" in refusal(pteron.load, contents[:size])


def test_paths_with_spaces_and_accents(tmp_path):
    path, [data] = programs.external_weights(None)
    folder = tmp_path / AWKWARD_NAME
    folder.mkdir()
    copies = [shutil.copy(file, folder / f"{AWKWARD_NAME}{file.suffix}") for file in (path, data)]
    assert_matches(pteron.load(str(copies[0]), data=copies[1:]), programs.Encoder())
    with pytest.raises(pteron.FileError) as caught:
        pteron.load(folder / "absent.pte")
    assert AWKWARD_NAME in str(caught.value)


STRIDED = {
    "transposed tensor": lambda x: x.T.contiguous().T,
    "tensor at an offset": lambda x: torch.cat([x * 0, x], 1)[:, 6:],
    "lazily negated tensor": lambda x: torch.complex(x, -x).conj().imag,
    "big-endian float64 in Fortran order": lambda x: np.asfortranarray(x.numpy().astype(">f8")),
    "field of a record": lambda x: np.rec.fromarrays([x.numpy() > 0, x.numpy()])["f1"],
}


@pytest.mark.parametrize("convert", STRIDED.values(), ids=STRIDED)
def test_strided_inputs_give_the_same_bits(convert):
    model, x = pteron.load(exported(programs.Encoder())), torch.randn(3, 6)
    np.testing.assert_array_equal(model.run(convert(x)), model.run(x))


def test_broadcast_inputs_give_the_same_bits():
    model, row = pteron.load(exported(programs.Encoder())), torch.randn(6)
    for rows in (row.expand(3, 6), np.broadcast_to(row.numpy(), (3, 6))):
        np.testing.assert_array_equal(model.run(rows), model.run(row.repeat(3, 1)))


def test_a_tokenizer_as_windows_saves_it(llama, tmp_path):
    clean, saved = tiny_llama.path().with_name("tokenizer.json"), tmp_path / f"{AWKWARD_NAME}.json"
    text = json.dumps(json.loads(clean.read_bytes()), indent=1, ensure_ascii=False)
    saved.write_text(text, encoding="utf-8-sig", newline="\r\n")
    texts = [
        "".join(llama.generator(path).generate("Grüße", max_tokens=8, ignore_stop_tokens=True))
        for path in (clean, saved)
    ]
    assert texts[0] == texts[1] != ""


@pytest.mark.parametrize("kind", WRONG_KINDS)
def test_a_file_of_the_wrong_kind_is_named(kind, llama):
    path, (program, _) = wrong_kinds() / kind, programs.external_weights(None)
    assert_named(refusal(pteron.load, path), kind, "pteron.export")
    assert_named(refusal(pteron.load, program, data=[path]), kind, "exported with the model")
    assert_named(refusal(llama.generator, path), kind, "tokenizer.json")
    assert WRONG_KINDS[kind][0] in refusal(pteron.load, path.read_bytes())


def test_a_program_and_its_weights_in_each_others_place():
    program, [data] = programs.external_weights(None)
    assert "is a .ptd file of weights, not a .pte file" in refusal(pteron.load, data)
    assert "is a .pte program, not a .ptd file" in refusal(pteron.load, program, data=[program])


def test_incomplete_downloads(llama, tmp_path):
    def cut(path):
        (tmp_path / path.name).write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        return tmp_path / path.name

    program, [data] = programs.external_weights(None)
    tokenizer = tiny_llama.path().with_name("tokenizer.json")
    assert "incomplete download" in refusal(pteron.load, cut(program), data=[data])
    assert "incomplete download" in refusal(pteron.load, program, data=[cut(data)])
    assert "incomplete download" in refusal(llama.generator, cut(tokenizer))


def test_a_certificate_of_another_kind_is_named(llama, tmp_path):
    (tmp_path / "saved").write_text("<!DOCTYPE html>")
    with llama.discarding(pteron.Certificate.load(tmp_path / "saved")):
        llama.run(np.zeros((1, 1), np.int64), np.zeros(1, np.int64))
    assert "it is an HTML page" in llama.last_run.reason
