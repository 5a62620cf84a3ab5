import dataclasses
import json
import subprocess

import pytest
from command import BUILD, NO_ADAPTER, invoke, own_lines, refuse, succeed
from language import chat_templates, checksum_model, generate, tiny_llama

FORMS, said, expected_ids = chat_templates.FORMS, chat_templates.said, chat_templates.expected_ids
CHATML = FORMS["chatml"]


def command(folder, form=None):
    if form:
        chat_templates.write_folder(folder, form)
    return "generate", checksum_model.path(), "--tokenizer", folder, "--chat"


def replies(stdout):
    return [json.loads(line) for line in stdout.split("\n")[:-1]]


def chat(*arguments, stdin):
    return replies(succeed(*arguments, "--json", stdin=stdin.encode()))


def check_turns(folder, messages, turns, questions):
    for question, reply in zip(questions, turns, strict=True):
        messages.append(said("user", question))
        ids = expected_ids(folder, messages)
        assert reply["prompt_ids"] == ids[reply["reused_tokens"] :]
        assert reply["text"] == checksum_model.answer(ids, len(reply["text"]))
        messages.append(said("assistant", reply["text"]))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_turns_are_transformers(form, tmp_path):
    line = *command(tmp_path, form), "--prompt", "Hello", "--max-tokens", 5
    for system in ([], [" Be brief. "])[: 1 + form.takes_system]:
        options = [f"--system={text}" for text in system]
        turns = chat(*line, *options, stdin=" ¿Who?\u3000\r\n\nHa")
        messages = [said("system", text) for text in system]
        check_turns(tmp_path, messages, turns, ["Hello", " ¿Who?\u3000", "Ha"])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_what_the_user_types_stays_text(form, tmp_path):
    typed = "".join(form.specials)
    [reply] = chat(*command(tmp_path, form), "--max-tokens", 1, stdin=f"x{typed}x")
    assert reply["prompt_ids"] == chat_templates.expected_with_spelling(tmp_path, typed)


def test_a_message_that_the_model_would_make_a_special_token_of_is_refused(tmp_path):
    line = *command(tmp_path, CHATML), "--max-tokens", 1
    folder = chat_templates.write_unigram_folder(tmp_path, CHATML)
    [reply] = chat(*line, stdin="Hi")
    assert reply["prompt_ids"] == expected_ids(folder, [said("user", "Hi")])
    assert "spells <|im_end|>" in refuse(*line, "--prompt", "x<|im_end|>x")


def test_the_tenth_turn_takes_in_only_what_is_new(tmp_path):
    turns = chat(*command(tmp_path, CHATML), "--max-tokens", 3, stdin="Again\n" * 10)
    check_turns(tmp_path, [], turns, ["Again"] * 10)
    assert turns[9]["reused_tokens"] == turns[8]["history_tokens"]


def test_a_stop_string_ends_a_reply_and_is_not_kept(tmp_path):
    line = command(tmp_path, CHATML)
    whole = checksum_model.answer(expected_ids(tmp_path, [said("user", "Hi")]), 6)
    turns = chat(*line, "--stop=?", "--stop", whole[3:], "--max-tokens", 9, stdin="Hi\nMore")
    assert (turns[0]["text"], turns[0]["finish"]) == (whole[:3], "stop_string")
    assert turns[0]["generated_ids"] == list(whole[:3].encode())
    check_turns(tmp_path, [], turns, ["Hi", "More"])


@pytest.mark.parametrize("token", [261, 262], ids=["the template's", "the configuration's"])
def test_a_reply_ends_at_a_stop_token(token, tmp_path):
    turns = chat(*command(tmp_path, FORMS["gemma"]), f"--logit-bias={token}=9", stdin="Hi\nMore")
    assert [(turn["text"], turn["finish"]) for turn in turns] == [("", "stop_token")] * 2
    check_turns(tmp_path, [], turns, ["Hi", "More"])


def test_a_template_in_a_file_of_its_own_as_windows_saves_it(tmp_path):
    form = FORMS["llama 3 with dates"]
    line = command(tmp_path, form)
    expected = expected_ids(tmp_path, [said("user", "Hi")])
    chat_templates.write_folder(tmp_path, form, chat_template="no")
    saved = "\ufeff" + form.template.replace("\n", "\r\n") + "\r\n"
    (tmp_path / "chat_template.jinja").write_bytes(saved.encode())
    assert chat(*line, "--max-tokens", 1, stdin="Hi")[0]["prompt_ids"] == expected


UNKNOWN_TEMPLATES = {
    "another form": "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}",
    "another gap": CHATML.template.replace("}}\n{{", "}}: {{"),
    "no separator": CHATML.template.replace("<|im_end|>\n", "<|im_end|>"),
    "more words": CHATML.template.replace("<|im_end|>", " Please.<|im_end|>"),
    "a filter": CHATML.template.replace("turn.content", "turn.content | upper"),
    **{
        edit: CHATML.template.replace("turn.content", f"turn.content{edit}")
        for edit in ("[:3]", " | reverse", " | trim | e", ".lstrip()")
    },
    "a fixed system turn": "<|im_start|>system\nObey.<|im_end|>\n" + CHATML.template,
    "a begin token in each turn": CHATML.template.replace(
        "<|im_start|>{{", "{{ bos_token }}<|im_start|>{{"
    ),
    "an unclosed block": "{% if x %}" + CHATML.template,
    "an unclosed tag": CHATML.template + "{{ 'a",
    "deep brackets": "{{ " + "(" * 9000 + " }}" + CHATML.template,
    "nothing": "",
}


@pytest.mark.parametrize("template", UNKNOWN_TEMPLATES.values(), ids=UNKNOWN_TEMPLATES)
def test_an_unknown_template_is_refused_before_loading(template, tmp_path):
    line = command(tmp_path, dataclasses.replace(CHATML, template=template))
    assert "none that this command knows" in refuse(*line, env=NO_ADAPTER)


def test_a_system_message_needs_a_place(tmp_path):
    line = command(tmp_path, FORMS["gemma with no system"])
    assert "no place for a system message" in refuse(*line, "--system=Hi", env=NO_ADAPTER)


def test_a_damaged_configuration_is_named(tmp_path):
    line = command(tmp_path, CHATML)
    (tmp_path / "tokenizer_config.json").write_text('{"chat_template": "')
    assert "tokenizer_config.json: it is not a JSON" in refuse(*line, env=NO_ADAPTER)


LONE_FORMS = {
    "ChatML": (tiny_llama.CHATML, [257, *b"user\n Hi", 258, 10, 257, *b"assistant\n"]),
    "Phi-4": (
        (*tiny_llama.CHATML, "<|im_sep|>"),
        [257, *b"user", 259, *b" Hi", 258, 257, *b"assistant", 259],
    ),
    "Llama 3": (
        tiny_llama.LLAMA3,
        [257, 259, *b"user", 260, *b"\n\n Hi", 261, 259, *b"assistant", 260, 10, 10],
    ),
}


@pytest.mark.parametrize(("spellings", "expected"), LONE_FORMS.values(), ids=LONE_FORMS)
def test_a_lone_tokenizer_chooses_the_form_and_begins_once(spellings, expected, tmp_path):
    begin = 257 if spellings == tiny_llama.LLAMA3 else 256
    items = [{"ids": [begin], "type_id": 0}, {"seq": "A", "type_id": 0}]
    opener = {"post_processor": {"type": "TemplateProcessing", "single": items}}
    for fields, opening in ({}, []), (opener, [256] * (begin == 256)):
        generate(tmp_path, tiny_llama.tokenizer_json(spellings) | fields)
        [reply] = chat(*command(tmp_path), "--max-tokens", 1, stdin=" Hi")
        assert reply["prompt_ids"] == opening + expected


@pytest.mark.parametrize(("spellings", "special"), [(["<s>"], True), (tiny_llama.CHATML, False)])
def test_a_lone_tokenizer_without_a_forms_special_tokens(spellings, special, tmp_path):
    line = generate(tmp_path, tiny_llama.tokenizer_json(spellings, special=special))
    assert "neither ChatML's" in refuse(*line, "--chat", env=NO_ADAPTER)


@pytest.mark.parametrize("refused", [b"x" * 2000, b"\xff"], ids=["too long", "not UTF-8"])
def test_a_refused_message_leaves_the_chat_as_it_was(refused, tmp_path):
    line = *command(tmp_path, CHATML), "--max-tokens", 4, "--json"
    done = invoke(*line, stdin=b"\n".join([refused, b"One", refused, b"Two"]))
    assert done.returncode == 1
    assert len([line for line in own_lines(done.stderr) if "software" not in line]) == 2
    check_turns(tmp_path, [], replies(done.stdout), ["One", "Two"])


def test_a_full_context_ends_the_chat(tmp_path):
    line = command(tmp_path, CHATML)
    room = checksum_model.CONTEXT - len(expected_ids(tmp_path, [said("user", "")]))
    [reply] = chat(*line, stdin="x" * (room - 1) + "\nStill there?\n")
    assert reply["finish"] == "context_full"


def test_a_reply_comes_before_the_next_message_is_sent(tmp_path):
    line = [BUILD / "pteron", *command(tmp_path, CHATML), "--max-tokens", "3"]
    expected = checksum_model.answer(expected_ids(tmp_path, [said("user", "Hi")]), 3) + "\n"
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"Hi\n")
        process.stdin.flush()
        assert process.stdout.read(len(expected)).decode() == expected
    assert process.returncode == 0
