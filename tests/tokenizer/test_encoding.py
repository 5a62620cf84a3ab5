import time

import pytest
from agreement import assert_same_ids, saved_again
from binding import Refusal, Status, Tokenizer, Tokens, library
from families import (
    FAMILIES,
    LLAMA2_NORMALIZER,
    added,
    as_bytes,
    before_bytes,
    byte_level,
    llama2,
    llama3,
    metaspace,
    mistral,
    on_bytes,
    on_characters,
    part,
    qwen2,
    split,
    tiktoken_model,
)
from pytorch_tokenizers import TiktokenTokenizer
from texts import varied_texts

TEXTS = varied_texts(10_000, seed=1)

FLAGGED_TOKENS = [
    added("<left>", lstrip=True),
    added("<right>", rstrip=True),
    added("<both>", lstrip=True, rstrip=True, special=False),
    added("<think>", special=False),
    added("<think>>", special=False),
    added("word", single_word=True, special=False),
    added("café", normalized=True, special=False),
]
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]

VARIANTS = {
    "prefix space": lambda: on_bytes(byte_level(add_prefix_space=True), FLAGGED_TOKENS[:1]),
    "runs of digits": lambda: on_bytes(before_bytes(part("Digits", individual_digits=False))),
    "two splits": lambda: on_bytes(before_bytes(split(r"\p{N}{1,3}"), split(r"\s+$|\p{Lu}"))),
    "flags": lambda: on_bytes(byte_level(), FLAGGED_TOKENS, normalizer=part("NFC")),
    "flags after Prepend": lambda: on_characters(FLAGGED_TOKENS, normalizer=LLAMA2_NORMALIZER),
    "end token": lambda: on_characters(around=("<s>", "A", "</s>"), normalizer=LLAMA2_NORMALIZER),
    "Metaspace always": lambda: on_characters(pre_tokenizer=metaspace("always", split=True)),
    "Metaspace never": lambda: on_characters(pre_tokenizer=metaspace("never", split=True)),
    "fused unknown": lambda: on_characters(model={"byte_fallback": False}),
    "unknown": lambda: on_characters(model={"byte_fallback": False, "fuse_unk": False}),
    "regex Replace": lambda: on_characters(
        normalizer=part("Replace", pattern={"Regex": " {2,}"}, content="▁")
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_gives_the_same_ids(family):
    content = as_bytes(FAMILIES[family]())
    assert_same_ids(content, TEXTS)
    assert_same_ids(saved_again(content), TEXTS[:1000])


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_same_ids(variant):
    content = as_bytes(VARIANTS[variant]())
    assert_same_ids(content, TEXTS[:3000])
    assert_same_ids(saved_again(content), TEXTS[:1000])


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normal_forms(form):
    assert_same_ids(as_bytes(on_bytes(byte_level(), normalizer=part(form))), TEXTS[:2000])


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_split_behaviors(behavior, invert):
    file = on_bytes(before_bytes(split(r"\s|[aeiou]", behavior, invert)))
    assert_same_ids(as_bytes(file), TEXTS[:1000])


def test_a_whole_word_that_no_merge_makes():
    file = llama3()
    file["model"]["merges"] = []
    content = as_bytes(file)
    assert Tokenizer(content).encode("  ") == [file["model"]["vocab"]["ĠĠ"]]
    assert_same_ids(content, TEXTS[:500])


def test_llama3s_tokenizer_model_gives_the_same_ids(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    path = tmp_path / "tokenizer.model"
    path.write_bytes(tiktoken_model())
    ours, theirs = Tokenizer(path), TiktokenTokenizer(str(path))
    assert ours.vocabulary_size == theirs.n_words
    assert {
        name: ours.find_special(name) for name in theirs.special_tokens
    } == theirs.special_tokens
    for text in TEXTS:
        parsed = theirs.encode(text, bos=True, eos=False, allowed_special="all")
        assert ours.encode(text, parse_special=True, add_begin_tokens=True) == parsed, ascii(text)
        assert ours.encode(text) == theirs.encode(text, bos=False, eos=False), ascii(text)


def test_a_special_tokens_spelling_is_text_unless_it_is_parsed():
    tokenizer = Tokenizer(as_bytes(qwen2()))
    end = tokenizer.find_special("<|im_end|>")
    assert tokenizer.encode("<|im_end|>", parse_special=True) == [end]
    assert tokenizer.decode(tokenizer.encode("<|im_end|>")) == "<|im_end|>"
    assert [tokenizer.find_special(name) for name in ("<think>", "a", "")] == [-1, -1, -1]


def test_a_text_that_continues_gets_no_space_in_front():
    tokenizer = Tokenizer(as_bytes(mistral()))
    whole = tokenizer.encode("[INST]fox", parse_special=True)
    assert tokenizer.encode("fox", continues=True) == whole[1:] != tokenizer.encode("fox")


@pytest.mark.parametrize("stray", [b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xe2\x82", b"\xf4\x90"])
def test_ids_are_appended_and_text_that_is_not_utf8_appends_none(stray):
    tokenizer, tokens = Tokenizer(as_bytes(llama2())), Tokens()
    tokenizer.append(tokens, "one")
    with pytest.raises(Refusal, match="not UTF-8 at byte 2") as refusal:
        tokenizer.append(tokens, "é".encode() + stray, add_begin_tokens=True)
    assert refusal.value.status == Status.ARGUMENT
    tokenizer.append(tokens, "two")
    assert tokens.ids[: tokens.count] == tokenizer.encode("one") + tokenizer.encode("two")
    library.pteron_tokens_release(tokens)


@pytest.mark.parametrize("unit", ["e", " ", "\n", " \n", "1", "🚀", "<|", "a "])
@pytest.mark.parametrize("family", ["gpt2", "qwen2", "llama2", "tiktoken"])
def test_long_runs_take_no_quadratic_time(family, unit):
    tokenizer = Tokenizer(
        tiktoken_model() if family == "tiktoken" else as_bytes(FAMILIES[family]())
    )

    def seconds(count):
        start = time.process_time()
        ids = tokenizer.encode(unit * count)
        return time.process_time() - start, ids

    (short, ids), (long, _) = seconds(10_000), seconds(320_000)
    assert tokenizer.decode(ids) == unit * 10_000
    assert long < 32 * 8 * max(short, 1e-3)
