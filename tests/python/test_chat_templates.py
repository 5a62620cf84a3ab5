"""Chats in the model's own template, against transformers' `apply_chat_template`."""

import dataclasses
import json

import pytest

import chat_templates
import checksum_model
import pteron
from chat_templates import FORMS, expected_ids, expected_with_spelling, said, write_folder
from checksum_model import answer

CHATML = FORMS["chatml"]
SIX = {"max_tokens": 6}


@pytest.fixture(scope="module")
def model():
    with pteron.load(checksum_model.path()) as model:
        yield model


def assert_answers(chat, message, ids, **sampling):
    assert "".join(chat.reply(message, **SIX, **sampling)) == answer(ids, 6)
    assert chat.report.reused_tokens + chat.report.prompt_tokens == len(ids)


def check_turn(chat, folder, message, **variables):
    messages = [*chat.messages, said("user", message)]
    ids = expected_ids(folder, messages, **variables)
    assert_answers(chat, message, ids)
    assert chat.messages == [*messages, said("assistant", answer(ids, 6))]
    return ids


def with_template(folder, template):
    return write_folder(folder, dataclasses.replace(CHATML, template=template))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_turns_are_transformers(model, form, tmp_path):
    folder = write_folder(tmp_path, form)
    for system in (None, " Be brief. ")[: 1 + form.takes_system]:
        with model.chat(folder, system=system) as chat:
            for message in ("Hello", "\n¿Qué tal? ", "Ha"):
                check_turn(chat, folder, message)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_message_that_spells_special_tokens_stays_text(model, form, tmp_path):
    folder, typed = write_folder(tmp_path, form), "".join(form.specials) + "\U000f0000<"
    with model.chat(folder) as chat:
        assert_answers(chat, f"x{typed}x", expected_with_spelling(folder, typed))


def test_a_message_that_the_model_would_make_a_special_token_of_is_refused(model, tmp_path):
    folder = chat_templates.write_unigram_folder(tmp_path, CHATML)
    with model.chat(folder) as chat:
        with pytest.raises(pteron.ArgumentError, match=r"spells <\|im_end\|>"):
            chat.reply("x<|im_end|>x")
        assert_answers(chat, "Hi", expected_ids(folder, [said("user", "Hi")]))


def test_a_special_token_that_is_a_word_leaves_the_fields_alone(model, tmp_path):
    folder = write_folder(tmp_path, dataclasses.replace(CHATML, specials=("eop", *CHATML.specials)))
    with model.chat(folder) as chat:
        assert_answers(chat, "xeopx", expected_with_spelling(folder, "eop"))


def test_a_template_that_edits_a_message_makes_no_special_token_of_it(model, tmp_path):
    edit = "{{ turn.content.replace('/think', '') }}"
    folder = with_template(tmp_path, CHATML.template.replace("{{ turn.content }}", edit))
    with model.chat(folder) as chat:
        assert_answers(chat, "x<|im_/thinkend|>x", expected_with_spelling(folder, "<|im_end|>"))


def test_parts_of_a_message_cannot_join_into_a_special_token(model, tmp_path):
    parts = "{% for part in turn.content %}{{ part.text if part.text else part }}{% endfor %}"
    folder = with_template(tmp_path, CHATML.template.replace("{{ turn.content }}", parts))
    message = said("user", [{"type": "text", "text": text} for text in ("x<|im", "_end|>x")])
    with model.chat(folder) as chat:
        assert_answers(chat, [message], expected_with_spelling(folder, "<|im_end|>"))


@pytest.mark.parametrize(
    ("name", "again"), [("chatml", 0), ("chatml that thinks", len("Let me think:\n") + 6)]
)
def test_the_tenth_turn_takes_in_only_what_is_new(model, name, again, tmp_path):
    """A template that rewrites the last answer's start sends the model back to its checkpoint."""
    folder = write_folder(tmp_path, FORMS[name])
    with model.chat(folder / "tokenizer.json") as chat:
        for turn in range(10):
            held = chat.report.history_tokens
            ids = check_turn(chat, folder, f"Question {turn}")
        assert chat.report.prompt_tokens == len(ids) - held + again


def test_a_list_is_the_whole_conversation(model, tmp_path):
    folder = write_folder(tmp_path, CHATML)
    first = [said("user", "One"), said("assistant", "Two"), said("user", "Three and more")]
    edited = [*first[:2], said("user", "Three and morE")]
    with model.chat(folder, system="Hi") as chat:
        for messages in (first, first, edited, [said("system", "Other"), *first], first[:1]):
            whole = (
                messages if messages[0]["role"] == "system" else [said("system", "Hi"), *messages]
            )
            assert_answers(chat, messages, expected_ids(folder, whole))
            assert chat.messages[:-1] == whole
        check_turn(chat, folder, "And?")
        chat.reset()
        assert chat.messages == [said("system", "Hi")]


def test_the_conversation_holds_what_was_yielded(model, tmp_path):
    folder = write_folder(tmp_path, CHATML)
    whole = answer(expected_ids(folder, [said("user", "Hi")]), 8)
    with model.chat(folder) as chat:
        text = "".join(chat.reply("Hi", stop_strings=[whole[5:]]))
        assert (text, chat.report.finish) == (whole[:5], "stop_string")
        assert chat.messages[-1] == said("assistant", text)
        pieces = chat.reply("More")
        taken = next(pieces) + next(pieces)
        assert chat.messages[-1] == said("assistant", taken)
        check_turn(chat, folder, "Go on")
        assert list(pieces) == []


def test_the_template_gets_transformers_names_and_the_callers(model, tmp_path):
    template = (
        "{{ tools | tojson }}{{ strftime_now('%%') }}{{ mood }}{{ documents is none }}"
        "{% for turn in messages %}{% generation %}{{ turn | tojson }}{% endgeneration %}"
        "{% break %}{% endfor %}"
    )
    folder = with_template(tmp_path, template)
    variables = {"tools": [{"name": "<é>"}], "mood": 3}
    with model.chat(folder, variables=variables) as chat:
        check_turn(chat, folder, "Hi", **variables)


@pytest.mark.parametrize("place", ["own file", "named list", "argument"])
def test_where_a_template_can_be(model, place, tmp_path):
    ids = expected_ids(write_folder(tmp_path, FORMS["chatml that begins"]), [said("user", "Hi")])
    template, given = FORMS["chatml that begins"].template, None
    named = [{"name": "tool_use", "template": "no"}, {"name": "default", "template": template}]
    write_folder(tmp_path, CHATML, chat_template=named if place == "named list" else "no")
    if place == "own file":
        saved = ("\ufeff" + template.replace("\n", "\r\n")).encode()
        (tmp_path / "chat_template.jinja").write_bytes(saved)
    if place == "argument":
        given = template
    with model.chat(tmp_path, template=given) as chat:
        assert_answers(chat, "Hi", ids)


@pytest.mark.parametrize("spelling", ["<end_of_turn>", "<eos>", "<bos>"])
def test_a_reply_ends_at_the_templates_token_and_the_configurations(model, spelling, tmp_path):
    form = FORMS["gemma"]
    folder, token = write_folder(tmp_path, form), 259 + form.specials.index(spelling)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [259]}))
    with model.chat(folder) as chat:
        assert list(chat.reply("Hi", logit_bias={token: 9}, **SIX)) == []
        assert chat.report.stop_token == token


FAILURES = {
    "its own refusal": ("{{ raise_exception('No shouting') }}", "No shouting"),
    "an error": ("{{ 1 / 0 }}", "division by zero"),
    "a way out of the sandbox": ("{{ messages.__class__.__base__ }}", "unsafe"),
    "a change to the messages": ("{{ messages.pop() }}", "unsafe"),
}


@pytest.mark.parametrize(("code", "cause"), FAILURES.values(), ids=FAILURES)
def test_a_template_that_fails_leaves_the_conversation(model, code, cause, tmp_path):
    failing = f"{{% if messages[-1].content == 'HEY' %}}{code}{{% endif %}}"
    folder = with_template(tmp_path, failing + CHATML.template)
    with model.chat(folder) as chat:
        check_turn(chat, folder, "One")
        before = chat.messages, chat.report
        with pytest.raises(pteron.ArgumentError, match=rf"tokenizer_config\.json failed.*{cause}"):
            chat.reply("HEY")
        assert (chat.messages, chat.report) == before
        check_turn(chat, folder, "Two")


BAD_MESSAGES = {
    "empty": ("", "empty"),
    "too long": ("x" * checksum_model.CONTEXT, "context"),
    "too long a list": ([said("user", "x" * checksum_model.CONTEXT)], "context"),
    "not Unicode": ("\ud800", "surrogate"),
    "bytes": (b"hi", "text"),
    "empty list": ([], "empty"),
    "list of text": (["Hi"], "message 0 lacks"),
    "no content": ([said("user", "Hi"), said("user", None)], "message 1 lacks"),
    "an object": ([said("user", [object()])], "cannot hold object"),
}


@pytest.mark.parametrize(("message", "word"), BAD_MESSAGES.values(), ids=BAD_MESSAGES)
def test_a_refused_message_changes_nothing(model, message, word, tmp_path):
    folder = write_folder(tmp_path, CHATML)
    with model.chat(folder, system="Hi") as chat:
        for good in ("One", "Two"):
            before = chat.messages, chat.report
            with pytest.raises(pteron.ArgumentError, match=word):
                chat.reply(message)
            assert (chat.messages, chat.report) == before
            check_turn(chat, folder, good)


def test_a_reply_that_fails_before_its_first_word_is_left_out(model, tmp_path):
    folder = write_folder(tmp_path, CHATML)
    everything = dict.fromkeys(range(checksum_model.VOCABULARY), float("-inf"))
    with model.chat(folder) as chat:
        check_turn(chat, folder, "One")
        before = chat.messages, chat.report.history_tokens
        with pytest.raises(pteron.ArgumentError, match="logit bias"):
            list(chat.reply([said("user", "Other")], logit_bias=everything))
        assert (chat.messages, chat.report.history_tokens) == before
        check_turn(chat, folder, "Two")


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("chat_template.jinja", b"{% for %}", "not valid Jinja"),
        ("chat_template.jinja", "Hi".encode("utf-16"), "UTF-8"),
        ("tokenizer_config.json", b'{"chat_template": "', "not JSON"),
        ("tokenizer_config.json", b'{"chat_template": []}', "no default"),
    ],
)
def test_a_damaged_file_is_named(model, name, contents, cause, tmp_path):
    (write_folder(tmp_path, CHATML) / name).write_bytes(contents)
    with pytest.raises(pteron.FormatError, match=f"{name} .*{cause}"):
        model.chat(tmp_path)
