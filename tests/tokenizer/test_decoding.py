import random

import pytest
from agreement import assert_same_text
from binding import Decoder, Refusal, Tokenizer
from families import (
    FAMILIES,
    as_bytes,
    gpt2,
    llama2,
    metaspace,
    on_characters,
    part,
    sequence,
    tiktoken_model,
)
from texts import varied_texts

TEXTS = varied_texts(2_000, seed=2)


@pytest.fixture(scope="module")
def by_byte():
    """Its first 256 ids are the bytes."""
    return Tokenizer(tiktoken_model())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_gives_the_same_text(family):
    assert_same_text(as_bytes(FAMILIES[family]()), TEXTS)


def test_text_comes_back_as_it_was(by_byte):
    for text in TEXTS:
        assert by_byte.decode(by_byte.encode(text, parse_special=True), show_special=True) == text


def test_a_metaspace_decoder_takes_away_the_space_that_was_added():
    marks = metaspace("always", split=True)
    decoder = sequence("decoders", marks, part("ByteFallback"))
    tokenizer = Tokenizer(as_bytes(on_characters(pre_tokenizer=marks, decoder=decoder)))
    assert tokenizer.decode(tokenizer.encode("The  fox 🦊")) == "The  fox 🦊"


def test_a_character_appears_with_its_last_byte(by_byte):
    decoder = Decoder(by_byte)
    assert list(map(decoder.push, "aé🦊".encode())) == ["a", "", "é", "", "", "", "🦊"]
    assert decoder.finish() == ""


def test_stray_bytes_are_replaced_as_python_replaces_them(by_byte):
    rng = random.Random(0)
    edges = b"\0a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    for _ in range(10_000):
        data = bytes(rng.choices(edges, k=rng.randrange(8)))
        assert by_byte.decode(data) == data.decode(errors="replace"), data


def test_a_finished_decoder_starts_afresh():
    file = llama2()
    tokenizer = Tokenizer(as_bytes(file))
    decoder = Decoder(tokenizer)
    assert (decoder.push(file["model"]["vocab"]["<0xE2>"]), decoder.finish()) == ("", "\ufffd")
    assert "".join(map(decoder.push, tokenizer.encode("fox"))) == "fox"


def test_a_text_that_continues_keeps_its_first_space():
    tokenizer = Tokenizer(as_bytes(llama2()))
    assert tokenizer.decode(tokenizer.encode("fox"), continues=True) == " fox"


def test_an_id_outside_the_vocabulary_is_refused_and_changes_nothing(by_byte):
    decoder = Decoder(by_byte)
    decoder.push(0xC3)
    for token in -1, by_byte.vocabulary_size:
        with pytest.raises(Refusal, match=f"token {token} is outside"):
            decoder.push(token)
    assert decoder.push(0xA9) == "é"


def test_an_id_that_the_file_leaves_out_has_no_text():
    file = gpt2()
    file["added_tokens"][0]["id"] = len(file["model"]["vocab"]) + 5
    tokenizer = Tokenizer(as_bytes(file))
    assert tokenizer.decode([ord("a"), tokenizer.vocabulary_size - 2], show_special=True) == "a"


def test_a_decoder_keeps_its_tokenizer_alive():
    assert Decoder(Tokenizer(tiktoken_model())).push(ord("a")) == "a"
