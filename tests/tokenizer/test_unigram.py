"""The Unigram model, and the normalizers that come with it."""

import random
import time
from itertools import product

import pytest
from agreement import assert_same_ids, assert_same_text, saved_again
from binding import Refusal, Status, Tokenizer
from character_maps import IS_VALUE, character_map, compile_map, packed, precompiled
from families import (
    BYTE_TOKENS,
    as_bytes,
    byte_level,
    metaspace,
    on_scores,
    part,
    sequence,
    t5,
    unigram_json,
)
from texts import varied_texts

TEXTS = varied_texts(1000, seed=3)


def strip(left, right):
    return part("Strip", strip_left=left, strip_right=right)


def with_fallback(byte_tokens):
    marks = metaspace("always", split=True)
    return on_scores(byte_tokens, {"byte_fallback": True}, pre_tokenizer=marks)


VARIANTS = {
    "one word": on_scores,
    "byte fallback": lambda: with_fallback(BYTE_TOKENS),
    "some bytes": lambda: with_fallback(BYTE_TOKENS[:0xE3]),
    "marks between words": lambda: t5() | {"normalizer": None},
    "Strip left": lambda: on_scores(normalizer=strip(True, False)),
    "Strip right": lambda: on_scores(normalizer=strip(False, True)),
}


def strings_of(alphabet, longest):
    return ["".join(s) for size in range(longest + 1) for s in product(alphabet, repeat=size)]


def refusal(file, status):
    with pytest.raises(Refusal) as raised:
        Tokenizer(as_bytes(file))
    assert raised.value.status == status
    return str(raised.value)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_same_ids(variant):
    content = as_bytes(VARIANTS[variant]())
    assert_same_ids(content, TEXTS)
    assert_same_ids(saved_again(content), TEXTS[:200])


def test_bytes_are_decoded():
    decoder = sequence("decoders", metaspace("always", split=True), part("ByteFallback"))
    assert_same_text(as_bytes(with_fallback(BYTE_TOKENS) | {"decoder": decoder}), TEXTS)


def test_a_model_need_not_name_its_type():
    file = t5()
    del file["model"]["type"]
    assert_same_ids(as_bytes(file), TEXTS[:100])


def test_small_vocabularies_cut_every_short_word_alike():
    """Whole scores make ties. Spellings come twice, are empty, or span unknown characters."""
    rng, words = random.Random(0), strings_of("abé?", 4)
    for _ in range(40):
        vocab = [[rng.choice(words[:85]), rng.randint(-30, 12)] for _ in range(20)]
        assert_same_ids(as_bytes(unigram_json([["?", -3], *vocab])), words)


def test_the_last_bit_of_a_score_decides_between_the_orders_of_tokens():
    rng, runs = random.Random(0), ["-" * size for size in range(40)]
    for _ in range(40):
        vocab = [["-" * size, -rng.uniform(4, 14)] for size in (1, 2, 5, 8)]
        assert_same_ids(as_bytes(unigram_json([["<unk>", 0], *vocab])), runs)


def test_with_no_unknown_token_an_unknown_character_is_refused():
    content = as_bytes(unigram_json([["a", -1], ["b", -1]], model={"unk_id": None}))
    assert_same_ids(content, ["abba"])
    with pytest.raises(Refusal, match=r"U\+00E9 nor an unk_id"):
        Tokenizer(content).encode("aéb")


def test_a_map_replaces_graphemes_as_the_package_does():
    letters = "ae\xaa\ufb01\u0301\u20d7\u200d\r\n\0🇯"
    keys = ["\xaa", "\ufb01", "e\u0301", "e\u0301\u0301", "a\u0301\u20d7", "ae", "\u20d7", "\r"]
    names = "01234567"
    normalizer = character_map({**dict(zip(keys, names, strict=True)), "\u200d": "", "🇯": "00"})
    vocab = [[spelling, -1] for spelling in ["<unk>", *letters, *names]]
    assert_same_ids(as_bytes(unigram_json(vocab, normalizer=normalizer)), strings_of(letters, 4))


UNITS, TEXT = compile_map({"a": "é"})
DAMAGED_MAPS = {
    "not base64": part("Precompiled", precompiled_charsmap="AAAA*AAA"),
    "not a string": part("Precompiled", precompiled_charsmap=None),
    "cut short, in its size": precompiled(b"\0\4"),
    "cut short, in its trie": precompiled(packed(UNITS, TEXT)[:500]),
    "cut short, in its text": precompiled(packed(UNITS, TEXT[:-1])),
    "impossible size, none": precompiled(packed([], TEXT)),
    "impossible size, ragged": precompiled(packed(UNITS[:-1], TEXT)),
    "not UTF-8": precompiled(packed(UNITS, b"\xff\0")),
    "leads nowhere, as the root": precompiled(packed([IS_VALUE, *UNITS[1:]], TEXT)),
    "leads nowhere, as a node": precompiled(packed([*UNITS[:-1], len(UNITS) << 10], TEXT)),
    "leads nowhere, past the text": precompiled(packed(compile_map({"a": "é", "b": ""})[0], TEXT)),
    "leads nowhere, in a character": precompiled(packed(compile_map({"a": "", "b": ""})[0], TEXT)),
}


@pytest.mark.parametrize("fault", DAMAGED_MAPS)
def test_a_damaged_map_is_refused(fault):
    message = refusal(unigram_json([["a", 0]], normalizer=DAMAGED_MAPS[fault]), Status.FORMAT)
    assert "precompiled_charsmap" in message
    assert fault.split(",")[0] in message


def test_a_map_cannot_multiply_a_text_without_end():
    file = unigram_json([["a", 0]], normalizer=character_map({"a": "a" * 100_000}))
    with pytest.raises(Refusal, match="hundreds of times longer"):
        Tokenizer(as_bytes(file)).encode("a" * 100_000)


@pytest.mark.parametrize(
    ("file", "status", "named"),
    [
        (unigram_json([]), Status.FORMAT, "no list of tokens"),
        (unigram_json([["a", 0], ["b"]]), Status.FORMAT, "token 1 is not a pair"),
        (unigram_json([["a", "0"]]), Status.FORMAT, "token 0 is not a pair"),
        (unigram_json([["a", 0]], model={"unk_id": 1}), Status.FORMAT, "whole number below 1"),
        (unigram_json([["a" * 513, 0]]), Status.UNSUPPORTED, "more than 512 bytes"),
        (unigram_json([["a", 0]], pre_tokenizer=byte_level()), Status.UNSUPPORTED, "ByteLevel"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(file, status, named):
    assert named in refusal(file, status)


@pytest.mark.parametrize("unit", ["e", " ", "\u0301", "🇯", "\ue000", "a "])
def test_long_runs_take_no_quadratic_time(unit):
    file = t5()
    file["normalizer"] = sequence("normalizers", file["normalizer"], strip(True, True))
    tokenizer = Tokenizer(as_bytes(file))

    def seconds(count):
        start = time.process_time()
        tokenizer.encode(f"a{unit * count}a")
        return time.process_time() - start

    assert seconds(160_000) < 32 * 8 * max(seconds(5_000), 1e-3)
