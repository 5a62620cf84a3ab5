"""Text through the generator, and chats. In these tokenizers, a byte's id is its value."""

import codecs
import json
import sys

import pytest
import tokenizers

import checksum_model
import pteron
import tiny_llama
from tiny_llama import CHATML, LLAMA3, STOP_TOKENS, greedy, tokenizer_json


@pytest.fixture(scope="module")
def model():
    with pteron.load(tiny_llama.path()) as model:
        yield model


def tokenizer(spellings=CHATML, *, special=True, **fields):
    description = tokenizer_json(spellings, special=special) | fields
    return tokenizers.Tokenizer.from_str(json.dumps(description))


def opener(token, spelling):
    template = [
        {"SpecialToken": {"id": "B", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    return {
        "type": "TemplateProcessing",
        "single": template,
        "pair": [*template, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {"B": {"id": "B", "ids": [token], "tokens": [spelling]}},
    }


def ids(*parts):
    """A string stands for its bytes, and an integer for itself."""
    return [id_ for part in parts for id_ in (part.encode() if isinstance(part, str) else [part])]


def text_of(tokens):
    """Special tokens have no text, and an unfinished character at the end is held back."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return decoder.decode(bytes(token for token in tokens if token < 256)).rstrip("\ufffd")


def test_text_gives_text(model):
    with model.generator(tiny_llama.path().with_name("tokenizer.json")) as generator:
        pieces = list(generator.generate("Grüße, 世界", max_tokens=60, ignore_stop_tokens=True))
    assert all(pieces)
    assert len(pieces) > 1
    assert "".join(pieces) == text_of(greedy(ids("Grüße, 世界"), 60))


def test_a_character_that_spans_tokens_comes_whole(model):
    sampling = {"temperature": 3, "seed": 0, "ignore_stop_tokens": True}
    with model.generator(tokenizer()) as generator:
        expected = text_of(generator.generate(ids("a"), **sampling))
        generator.reset()
        assert "".join(generator.generate("a", **sampling)) == expected
    assert any(not character.isascii() and character != "\ufffd" for character in expected)


def test_a_prompt_can_spell_special_tokens_and_only_the_first_is_opened(model):
    history = []
    with model.generator(tokenizer(LLAMA3, post_processor=opener(257, LLAMA3[1]))) as generator:
        for opening in ([257], []):
            history += ids(*opening, "a", 261)
            text = "".join(generator.generate("a<|eot_id|>", max_tokens=9, ignore_stop_tokens=True))
            tokens = greedy(history, 9)
            history += tokens
            assert (text, generator.report.history_tokens) == (text_of(tokens), len(history))
        generator.reset()
        generator.generate("<|begin_of_text|>a")
        assert generator.report.prompt_tokens == 2


def test_sentencepiece_puts_a_space_only_before_the_first_prompt(model):
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    pieces = {"type": "BPE", "vocab": {"▁": 0, "a": 1}, "merges": []}
    with model.generator(tokenizer((), pre_tokenizer=spaces, decoder=spaces, model=pieces)) as each:
        for prompt_tokens in (3, 2):
            each.generate("aa")
            assert each.report.prompt_tokens == prompt_tokens


# A tokenizer that comes alone


@pytest.fixture(scope="module")
def checksum():
    with pteron.load(checksum_model.path()) as model:
        yield model


LONE_FORMS = {
    "ChatML": (CHATML, (), lambda role: (257, f"{role}\n"), (258, "\n")),
    "Phi-4": ((*CHATML, "<|im_sep|>"), (), lambda role: (257, role, 259), (258,)),
    "Llama 3": (LLAMA3, (257,), lambda role: (259, role, 260, "\n\n"), (261,)),
}


@pytest.mark.parametrize("special", [True, False], ids=["marked special", "merely added"])
@pytest.mark.parametrize("form", LONE_FORMS.values(), ids=LONE_FORMS)
def test_its_special_tokens_choose_a_chats_form(checksum, form, special):
    spellings, opening, header, ending = form
    typed, given = f" a{spellings[-1]}b{spellings[-2]}", tokenizer(spellings, special=special)
    before = given.to_str()
    with checksum.chat(given, system=typed) as chat:
        history = ids(*opening, *header("system"), typed, *ending)
        for message in ("¿Qué tal?", typed):
            held = chat.report.history_tokens
            history += ids(*header("user"), message, *ending, *header("assistant"))
            text = "".join(chat.reply(message, max_tokens=5))
            assert text == checksum_model.answer(history, 5)
            assert chat.report.prompt_tokens == len(history) - held
            history += ids(text, *ending)
    assert given.to_str() == before


def test_its_begin_token_opens_a_chat(checksum):
    history = ids(256, 257, "user\nHi", 258, "\n", 257, "assistant\n")
    with checksum.chat(tokenizer(post_processor=opener(256, CHATML[0]))) as chat:
        assert "".join(chat.reply("Hi", max_tokens=5)) == checksum_model.answer(history, 5)


def test_its_stop_tokens_serve_if_the_file_names_none(model, checksum, tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer_json(LLAMA3)))
    assert checksum.generator(tmp_path).info.stop_tokens == (256, 261)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"eos_token": LLAMA3[2]}))
    with checksum.generator(tmp_path) as generator:
        assert generator.info.stop_tokens == (258,)
        assert list(generator.generate("a", logit_bias={258: 9})) == []
    assert model.generator(tmp_path).info.stop_tokens == STOP_TOKENS


# Stop strings


def test_a_stop_string_is_neither_yielded_nor_kept(checksum):
    whole = checksum_model.answer(b"Once", 12)
    almost = whole[1:4] + "!"
    with checksum.generator(tokenizer()) as generator:
        pieces = list(generator.generate("Once", stop_strings=["?", almost, whole[7:10]]))
        assert "".join(pieces) == whole[:7]
        assert whole[1:5] in pieces
        assert (generator.report.finish, generator.report.history_tokens) == ("stop_string", 11)
        text = "".join(generator.generate("x", max_tokens=6))
        assert text == checksum_model.answer(ids("Once", whole[:7], "x"), 6)


def test_held_text_comes_at_the_end_or_is_forgotten(checksum):
    whole = checksum_model.answer(b"Once", 6)
    with checksum.generator(tokenizer()) as generator:
        pieces = generator.generate("Once", max_tokens=6, stop_strings=whole[3:] + "!")
        assert list(pieces) == [*whole[:3], whole[3:]]
        generator.reset()
        pieces = generator.generate("Once", max_tokens=6, stop_strings=whole[4:])
        assert ("".join(pieces), generator.report.finish) == (whole[:4], "stop_string")


@pytest.mark.parametrize("stop", ["b", "bc!"], ids=["met", "abandoned"])
def test_the_start_of_a_token_that_a_stop_string_cuts_stays_in_the_history(checksum, stop):
    description = tokenizer_json(())
    description["model"]["vocab"]["abc"] = 256
    with checksum.generator(tokenizers.Tokenizer.from_str(json.dumps(description))) as generator:
        assert next(generator.generate("x", logit_bias={256: 9}, stop_strings=stop)) == "a"
        assert "".join(generator.generate("y", max_tokens=6)) == checksum_model.answer(b"xay", 6)


@pytest.mark.parametrize(
    ("prompt", "stop", "word"),
    [("a", "", "empty"), ("a", [7], "string"), ("a", "\0", "NUL"), ([1], "a", "prompt of text")],
)
def test_a_senseless_stop_string_is_refused(checksum, prompt, stop, word):
    with pytest.raises(pteron.ArgumentError, match=word):
        checksum.generator(tokenizer()).generate(prompt, stop_strings=stop)


# Bad input


def test_empty_text_is_refused(model):
    with (
        model.generator(tokenizer()) as generator,
        pytest.raises(pteron.ArgumentError, match="empty"),
    ):
        generator.generate("")


@pytest.mark.parametrize("start", [pteron.Model.generator, pteron.Model.chat])
def test_a_tokenizer_fits_with_a_few_more_tokens_but_not_many(model, start):
    start(model, tokenizer([*CHATML, *(f"<{number}>" for number in range(12))])).close()
    larger = tokenizer([*CHATML, *(f"<{number}>" for number in range(50))])
    with pytest.raises(pteron.ArgumentError, match=r"tokenizer has 309 tokens.* 268"):
        start(model, larger)


def test_an_unreadable_tokenizer_is_refused(model, tmp_path):
    path = tmp_path / "tokenizer.json"
    with pytest.raises(pteron.FileError, match=r"tokenizer\.json"):
        model.generator(path)
    for contents in (b"IQ== 0\nIg== 1\n", b"\xff\xfe\x00", b"{}"):
        path.write_bytes(contents)
        with pytest.raises(pteron.FormatError, match=r"not a tokenizer\.json"):
            model.generator(path)
    with pytest.raises(pteron.ArgumentError, match="as a tokenizer"):
        model.generator(7)


def test_a_tokenizer_with_an_unknown_feature_is_refused(model, tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(tokenizer_json(CHATML) | {"normalizer": {"type": "Shouting"}}))
    with pytest.raises(pteron.UnsupportedError, match="tokenizers package lacks"):
        model.generator(path)


def test_a_chat_needs_a_known_form(model):
    with pytest.raises(pteron.UnsupportedError, match="ChatML"):
        model.chat(tokenizer(["<s>", "</s>", "<unk>"]))


def test_only_text_needs_the_tokenizers_package(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with model.generator() as generator:
        assert list(generator.generate([1, 2], max_tokens=1)) == greedy([1, 2], 1)
        with pytest.raises(pteron.UnsupportedError, match=r"pteron\[text\]"):
            generator.generate("Hi")
    with pytest.raises(pteron.UnsupportedError, match=r"pteron\[text\]"):
        model.generator("tokenizer.json")
