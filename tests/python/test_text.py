"""Text through the generator, and chats. In these tokenizers, a byte's id is its value."""

import codecs
import json
import sys

import pytest
import tokenizers

import pteron
import tiny_llama
from tiny_llama import CHATML, CONTEXT, LLAMA3, STOP_TOKENS, greedy, tokenizer_json


@pytest.fixture(scope="module")
def model():
    with pteron.load(tiny_llama.path()) as model:
        yield model


def tokenizer(spellings=CHATML, *, special=True, **fields):
    description = tokenizer_json(spellings, special=special) | fields
    return tokenizers.Tokenizer.from_str(json.dumps(description))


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
    template = [
        {"SpecialToken": {"id": "B", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    opener = {
        "type": "TemplateProcessing",
        "single": template,
        "pair": [*template, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {"B": {"id": "B", "ids": [257], "tokens": [LLAMA3[1]]}},
    }
    history = []
    with model.generator(tokenizer(LLAMA3, post_processor=opener)) as generator:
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


class ChatML:
    spellings, end_of_turn, opening, separator = CHATML, 258, (), ("\n",)

    def header(self, role):
        return 257, f"{role}\n"


class Llama3:
    spellings, end_of_turn, opening, separator = LLAMA3, 261, (257,), ()

    def header(self, role):
        return 259, role, 260, "\n\n"


class Transcript:
    """The tokens of a conversation, as the form's template lays them out."""

    def __init__(self, form, system=None):
        self.form, self.tokens = form, ids(*form.opening)
        if system:
            self.say("system", system)

    def say(self, role, message):
        form = self.form
        self.tokens += ids(*form.header(role), message, form.end_of_turn, *form.separator)

    def check(self, chat, message, max_tokens=10):
        """Asserts that the chat answers as PyTorch does after the whole transcript."""
        end_of_turn, cached = self.form.end_of_turn, chat.report.history_tokens
        self.say("user", message)
        self.tokens += ids(*self.form.header("assistant"))
        text = "".join(chat.reply(message, max_tokens=max_tokens))
        assert chat.report.prompt_tokens == len(self.tokens) - cached

        answer = greedy(self.tokens, max_tokens, [*STOP_TOKENS, end_of_turn])
        self.tokens += answer
        assert (text, chat.report.history_tokens) == (text_of(answer), len(self.tokens))
        ending = [] if answer[-1] == end_of_turn else [end_of_turn]
        self.tokens += ids(*ending, *self.form.separator)


@pytest.fixture(params=[ChatML, Llama3])
def form(request):
    return request.param()


@pytest.mark.parametrize("system", [None, "Be brief."])
def test_a_chat_keeps_its_cache_until_it_is_reset(model, form, system):
    with model.chat(tokenizer(form.spellings), system=system) as chat:
        for _ in range(2):
            transcript = Transcript(form, system)
            for message in ("Hello", "¿Qué tal?", "Bye"):
                transcript.check(chat, message)
            chat.reset()


def test_a_turn_that_the_model_ends_is_not_ended_twice(model, form):
    def is_answered_in_full(message):
        history = ids(*form.opening, *form.header("user"), message, form.end_of_turn)
        history += ids(*form.separator, *form.header("assistant"))
        return greedy(history, 10, [*STOP_TOKENS, form.end_of_turn])[-1] == form.end_of_turn

    message = next(filter(is_answered_in_full, map(str, range(2000))))
    with model.chat(tokenizer(form.spellings)) as chat:
        transcript = Transcript(form)
        transcript.check(chat, message)
        assert chat.report.stop_token == form.end_of_turn
        transcript.check(chat, "Go on")


@pytest.mark.parametrize("special", [True, False], ids=["marked special", "merely added"])
def test_what_the_user_types_stays_text(model, form, special):
    system, message = (f"a{spelling}b" for spelling in form.spellings[-2:])
    given = tokenizer(form.spellings, special=special)
    before = given.to_str()
    with model.chat(given, system=system) as chat:
        Transcript(form, system).check(chat, message, max_tokens=1)
    assert given.to_str() == before


@pytest.mark.parametrize(
    ("message", "word"),
    [("", "empty"), ("x" * CONTEXT, "context"), ("\ud800", "surrogate"), (b"hi", "text")],
    ids=["empty", "too long", "not Unicode", "bytes"],
)
def test_a_refused_message_changes_nothing(model, message, word):
    with model.chat(tokenizer(), system="Hi") as chat:
        transcript = Transcript(ChatML(), "Hi")
        for good in ("One", "Two"):
            with pytest.raises(pteron.ArgumentError, match=word):
                chat.reply(message)
            transcript.check(chat, good)


def test_empty_text_is_refused(model):
    with (
        model.generator(tokenizer()) as generator,
        pytest.raises(pteron.ArgumentError, match="empty"),
    ):
        generator.generate("")


@pytest.mark.parametrize("start", [pteron.Model.generator, pteron.Model.chat])
def test_a_tokenizer_that_does_not_fit_is_refused(model, start):
    larger = tokenizer([*CHATML, *(f"<{number}>" for number in range(20))])
    with pytest.raises(pteron.ArgumentError, match=r"tokenizer has 279 tokens.* 268"):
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
        model.generator("tokenizer.json")
