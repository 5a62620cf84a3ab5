import json
import random
import time
from collections import Counter

import pytest
from binding import Refusal, Status, Tokenizer
from families import (
    CHATML,
    LLAMA2_NORMALIZER,
    as_bytes,
    before_bytes,
    byte_level,
    gpt2,
    llama2,
    metaspace,
    part,
    replace,
    sequence,
    split,
    tiktoken_model,
    tokenizer_json,
)
from texts import SENTENCES

SAMPLE = "<s><|im_end|> ab".join(SENTENCES)


def refusal(file, status):
    with pytest.raises(Refusal) as raised:
        Tokenizer(as_bytes(file) if isinstance(file, dict) else file)
    assert raised.value.status == status
    return str(raised.value)


@pytest.mark.parametrize("make", [lambda: as_bytes(gpt2()), tiktoken_model])
def test_a_byte_order_mark_and_crlf_are_fine(make, tmp_path):
    path = tmp_path / "any name"
    path.write_bytes(b"\xef\xbb\xbf\r\n" + make().replace(b"\n", b"\r\n").rstrip())
    assert Tokenizer(path).encode(SAMPLE) == Tokenizer(make()).encode(SAMPLE)


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("version", "3.0", 'version "3.0"'),
        ("normalizer", sequence("normalizers", part("Lowercase")), 'normalizer "Lowercase"'),
        ("normalizer", sequence("normalizers", *[part("NFC")] * 70), "more than 64 steps"),
        ("piece_normalizer", part("Novel"), 'piece_normalizer "Novel"'),
        ("pre_tokenizer", part("Whitespace"), 'pre_tokenizer "Whitespace"'),
        ("pre_tokenizer", split("a", "Sideways"), 'behavior "Sideways"'),
        ("pre_tokenizer", metaspace("twice", True), 'prepend_scheme "twice"'),
        ("pre_tokenizer", split(r"\w+"), r"uses '\w'"),
        ("pre_tokenizer", split("[a[b]]"), "uses '[' inside a class"),
        ("pre_tokenizer", split("[a-z&&b]"), "uses '&' inside a class"),
        ("pre_tokenizer", split("(a"), "the pattern '(a'"),
        ("pre_tokenizer", sequence("pretokenizers", byte_level(), split("a")), "after ByteLevel"),
        ("post_processor", part("BertProcessing"), 'post_processor "BertProcessing"'),
        ("post_processor", part("TemplateProcessing", single=[]), "the text 0 times"),
        ("decoder", part("WordPiece"), 'decoder "WordPiece"'),
        ("decoder", byte_level(), "ByteLevel decoder"),
        ("decoder", part("Strip", content=" ", start=0, stop=1), "Strip decoder"),
        ("decoder", sequence("decoders", part("Fuse"), replace("a", "b")), "after ByteFallback"),
        ("decoder", sequence("decoders", part("Fuse"), part("ByteFallback")), "after Fuse"),
    ],
)
def test_a_component_that_we_lack_is_named(key, value, named):
    assert named in refusal({**llama2(), key: value}, Status.UNSUPPORTED)


@pytest.mark.parametrize(
    ("key", "value", "status", "named"),
    [
        ("type", "WordPiece", Status.UNSUPPORTED, 'model "WordPiece"'),
        ("dropout", 0.1, Status.UNSUPPORTED, "dropout"),
        ("continuing_subword_prefix", "##", Status.UNSUPPORTED, "continuing_subword_prefix"),
        ("end_of_word_suffix", "</w>", Status.UNSUPPORTED, "end_of_word_suffix"),
        ("vocab", None, Status.FORMAT, '"vocab"'),
        ("vocab", {"a": -1}, Status.FORMAT, "id is not a whole number"),
        ("vocab", {"a": 2**40}, Status.FORMAT, "id is not a whole number"),
        ("merges", ["ab"], Status.FORMAT, "merge 1 is not a pair"),
        ("merges", ["a nosuchtoken"], Status.FORMAT, "'a' and 'nosuchtoken'"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(key, value, status, named):
    file = gpt2()
    file["model"][key] = value
    assert named in refusal(file, status)


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b"", Status.FORMAT, "it is empty"),
        (b"a b c", Status.FORMAT, "neither a tokenizer.json"),
        (b"\x20\0\0\0ET12", Status.FORMAT, "it is a .pte program"),
        (b'{"model":\n', Status.FORMAT, "incomplete download, at line 2"),
        (b'{"\xe2\x96', Status.FORMAT, "incomplete download"),
        (b'{"model":\n, "version": "1.0"}', Status.FORMAT, "damaged at line 2"),
        (b'{"bos_token": "<s>"}', Status.FORMAT, "give the file named tokenizer.json"),
        (b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02", Status.UNSUPPORTED, "SentencePiece"),
        (b"AA== 0\nAQ== 1\n", Status.FORMAT, "no token for the byte 0x02"),
        (b"AA== 0\nAQ== 0\n", Status.FORMAT, "unlike 'AQ== 0'"),
        (b"AA== 0\nAQ== 2\n", Status.FORMAT, "unlike 'AQ== 2'"),
        (b"AA== 0\nA!== 1\n", Status.FORMAT, "the line 'A!== 1'"),
    ],
)
def test_a_file_of_the_wrong_kind_is_refused_with_its_path(content, status, cause, tmp_path):
    path = tmp_path / "tokenizer"
    path.write_bytes(content)
    message = refusal(path, status)
    assert message.startswith(f"{path}: ")
    assert cause in message


def test_a_path_that_cannot_be_read(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent", Status.IO)
    assert "directory" in refusal(tmp_path, Status.IO)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize(
    "parts",
    [
        {"pre_tokenizer": before_bytes(split(r"\s+")), "decoder": byte_level()},
        {"normalizer": LLAMA2_NORMALIZER, "decoder": replace("▁", " ")},
        {"pre_tokenizer": metaspace("first", True), "decoder": metaspace("first", True)},
    ],
)
def test_any_value_in_any_place_works_or_is_refused(parts):
    model = {"unk_token": "a", "byte_fallback": True}
    tokens, around = ["a", "b", "ab", "▁"], ("<|im_end|>", "A")
    content = as_bytes(tokenizer_json(tokens, [["a", "b"]], CHATML, model, around, **parts))
    values = [None, True, -1, 9, 2**33, 0.5, "", "\0", "é", "a*", [], [[]], {}, {"type": 1}]
    rng, outcomes = random.Random(0), Counter()
    for _ in range(3000):
        file = json.loads(content)
        container, key = rng.choice(list(places(file)))
        container[key] = rng.choice(values)
        try:
            tokenizer = Tokenizer(as_bytes(file))
        except Refusal as refused:
            outcomes[refused.status] += 1
            continue
        ids = tokenizer.encode(SAMPLE[:300], parse_special=True, add_begin_tokens=True)
        tokenizer.decode(ids, show_special=True)
        outcomes[Status.OK] += 1
    assert set(outcomes) == {Status.OK, Status.FORMAT, Status.UNSUPPORTED}


@pytest.mark.parametrize("key", ["normalizer", "decoder"])
def test_steps_cannot_multiply_a_text_without_end(key):
    file = {**llama2(), key: sequence(f"{key}s", *[replace("a", "a" * 100)] * 30)}
    start = time.process_time()
    with pytest.raises(Refusal, match="hundreds of times longer"):
        Tokenizer(as_bytes(file)).encode("a")
    assert time.process_time() - start < 1


def test_a_pattern_cannot_fill_memory():
    greedy = split("(?:" + "(a?)" * 500 + "b)*c")
    tokenizer = Tokenizer(as_bytes({**llama2(), "pre_tokenizer": greedy}))
    with pytest.raises(Refusal, match="heap limit"):
        tokenizer.encode("b" * 100 + "-c")


def test_a_template_cannot_multiply_its_tokens():
    file = gpt2()
    single = [{"SpecialToken": {"id": "s"}}] * 33 + [{"Sequence": {"id": "A"}}]
    specials = {"s": {"ids": [0] * 32}}
    file["post_processor"] = part("TemplateProcessing", single=single, special_tokens=specials)
    assert "more than 1024 tokens" in refusal(file, Status.UNSUPPORTED)


def test_a_file_of_128_mib_is_refused():
    assert "too large" in refusal(b"{" + b" " * (128 << 20), Status.FORMAT)


def test_an_unknown_token_must_be_in_the_vocabulary_if_it_can_be_needed():
    file = llama2()
    file["model"] |= {"unk_token": "<missing>", "byte_fallback": False}
    assert "unk_token is not in the vocabulary" in refusal(file, Status.FORMAT)
