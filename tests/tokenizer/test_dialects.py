"""Patterns that regex engines read differently: each gives the package's ids, or is refused."""

import random

import pytest
import tiktoken
from agreement import assert_same_ids
from binding import Refusal, Status, Tokenizer
from families import (
    as_bytes,
    before_bytes,
    gpt2,
    llama2,
    on_bytes,
    part,
    split,
    trained_on_bytes,
)
from texts import varied_texts

TEXTS = ["1111 1234567", "a{,2}aaa", "天、気。〆々ー", "ßﬆ ss\n\nst\n", *varied_texts(300, seed=2)]

CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)


def splitting(pattern, behavior="Isolated"):
    return as_bytes(on_bytes(before_bytes(split(pattern, behavior))))


@pytest.mark.parametrize(
    "pattern",
    [
        CL100K,
        r"\p{N}{1,3}+",
        r"(?:[a-z]|(\d)){2}+?\s",
        r"\p{L}{2,3}?|{",
        r"a{,2}e|\p{L}{,3}\s",
        r"\p{Han}+|[\p{^Katakana}]{5}",
        r"[]e]|[^]\s]{4}",
        r"(?i)the|[a-f]",
        r"^\s+|.$",
        r"(.)\1+",
        r"\P{Lu}*\De",
        r"(?=(\d{3})+(?!\d))",
        r"\d*|\p{L}+",
    ],
)
def test_a_pattern_splits_as_the_package_does(pattern):
    assert_same_ids(splitting(pattern), TEXTS)


@pytest.mark.parametrize("behavior", ["Removed", "MergedWithPrevious", "MergedWithNext"])
def test_empty_matches_count_as_delimiters(behavior):
    assert_same_ids(splitting(r"\s*", behavior), TEXTS)


def test_an_empty_match_at_the_end_is_replaced():
    normalizer = part("Replace", pattern={"Regex": "$"}, content="e")
    assert_same_ids(as_bytes(gpt2() | {"normalizer": normalizer}), ["th", "th\nth"])


def test_tiktokens_pattern_stays_possessive_in_its_own_syntax():
    ours = Tokenizer(splitting({"pattern": CL100K, "syntax": "fancy_regex"}))
    ranks = {token.encode("latin-1"): rank for rank, token in enumerate(trained_on_bytes()[0])}
    whole = Tokenizer(as_bytes(on_bytes(before_bytes())))
    words = tiktoken.Encoding("words", pat_str=CL100K, mergeable_ranks=ranks, special_tokens={})
    for digits in ("1111", "1234567", "20242024", "3141592653"):
        threes = [digits[at : at + 3] for at in range(0, len(digits), 3)]
        assert words.encode(digits) == [id_ for word in threes for id_ in words.encode(word)]
        assert ours.encode(digits) == [id_ for word in threes for id_ in whole.encode(word)]


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        ("(?m).", "(?m"),
        ("(?x)a b", "(?x"),
        ("a(?i)b|c", "(?i"),
        ("(?i:ss)", "ss"),
        ("(?i:ß)", "ß"),
        (r"(?i)[\p{Lu}]", r"\p{Lu}"),
        (r"\pL", r"\pL"),
        (r"\xc3\xa9", r"\xc3"),
        (r"\Qa\E", r"\Q"),
        (r"a\Z", r"\Z"),
        ("a{1, 2}", "{1"),
        ("a{2}?", "{2}?"),
        ("a+*", "*"),
        ("(*ANY)a", "(*A"),
    ],
)
def test_what_has_no_common_meaning_is_named(pattern, named):
    with pytest.raises(Refusal) as raised:
        Tokenizer(splitting(pattern))
    assert raised.value.status == Status.UNSUPPORTED
    assert f"uses '{named}'" in str(raised.value)


def random_pattern(rng, depth=0):
    atoms = ["e", "t", " ", ".", r"\s", r"\S", r"\d", r"\p{L}", r"\P{Ll}", "[a-n]", r"[^\s\d]"]
    quantifiers = ["", "", "", "+", "++", "+?", "{2}", "{2}+", "{1,2}", "{1,2}+", "{2,}?"]
    optional = ["*", "?", "??", "?+", "{,2}"]

    def item(choices):
        if depth < 2 and rng.random() < 0.2:
            atom = f"{rng.choice(['(', '(?:', '(?>'])}{random_pattern(rng, depth + 1)})"
            return atom + rng.choice(["", "", "{2}", "{1,2}", "?"])
        return rng.choice(atoms) + rng.choice(choices)

    def branch():
        items = [item(quantifiers), item(quantifiers + optional)][: rng.randint(1, 2)]
        items.append(rng.choice(["", "", "", "^", "$", r"(?!\S)", r"(?<=\d)"]))
        return "".join(rng.sample(items, len(items)))

    return "|".join(branch() for _ in range(rng.randint(1, 2)))


def test_random_patterns_split_as_the_package_does():
    rng = random.Random(0)
    for _ in range(60):
        pattern = random_pattern(rng)
        print(pattern)
        assert_same_ids(splitting(pattern), [text[:12] for text in TEXTS[:60]])


def test_a_character_that_unicode_may_yet_call_a_letter_is_refused():
    with pytest.raises(Refusal, match=r"U\+3FF00 at byte 1.*newer PCRE2"):
        Tokenizer(as_bytes(gpt2())).encode("a\U0003ff00")
    assert_same_ids(as_bytes(gpt2()), ["a new emoji: \U0001fae9\U0001faff!"])
    assert_same_ids(as_bytes(llama2()), ["a\U0003ff00"])


def test_the_hangul_vowel_before_the_final_consonants_survives_nfc():
    assert_same_ids(as_bytes(gpt2() | {"normalizer": part("NFC")}), ["\uac00\u11a7\u11a7\u11a8"])


def test_another_models_tiktoken_file_is_refused():
    with pytest.raises(Refusal, match=r"151643 tokens.*tokenizer\.json"):
        Tokenizer(b"".join(b"QUJD %d\n" % rank for rank in range(151643)))
