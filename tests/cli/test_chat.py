import json
import subprocess

import pytest
from command import BUILD, NO_ADAPTER, invoke, own_lines, refuse, succeed
from language import first_prompt, generate, text_of, tiny_llama

END_OF_TEXT = 256


class ChatML:
    SPECIALS, END, OPENING, SEPARATOR = tiny_llama.CHATML, 258, (), b"\n"

    @staticmethod
    def header(role):
        return [257, *f"{role}\n".encode()]


class Llama3:
    SPECIALS, END, OPENING, SEPARATOR = tiny_llama.LLAMA3, 261, (257,), b""

    @staticmethod
    def header(role):
        return [259, *role.encode(), 260, *b"\n\n"]


@pytest.fixture(params=[ChatML, Llama3])
def form(request):
    return request.param


@pytest.fixture
def command(form, tmp_path):
    return *generate(tmp_path, tiny_llama.tokenizer_json(form.SPECIALS)), "--chat"


def turn(form, role, message):
    return [*form.header(role), *message.encode(), form.END, *form.SEPARATOR]


def question(form, message):
    return turn(form, "user", message) + form.header("assistant")


def answer(form, history, count):
    return tiny_llama.greedy(history, count, (form.END, *tiny_llama.STOP_TOKENS))


def replies(stdout):
    return [json.loads(line) for line in stdout.split("\n")[:-1]]


def chat(*arguments, stdin):
    return replies(succeed(*arguments, "--json", stdin=stdin.encode()))


def test_turns_continue_one_history(form, command):
    options = "--system", "Be brief.", "--prompt", "Hello", "--max-tokens", 5
    turns = chat(*command, *options, stdin="Who?\r\n\nWhy?")
    history, lead_in = [], [*form.OPENING, *turn(form, "system", "Be brief.")]
    for message, reply in zip(["Hello", "Who?", "Why?"], turns, strict=True):
        assert reply["prompt_ids"] == lead_in + question(form, message)
        history += reply["prompt_ids"]
        history += (expected := answer(form, history, 5))
        assert (reply["text"], reply["history_tokens"]) == (text_of(expected), len(history))
        lead_in = [*([] if history[-1] == form.END else [form.END]), *form.SEPARATOR]


@pytest.mark.parametrize("ending", ["end of turn", "other stop token", "max tokens"])
def test_a_reply_is_closed_exactly_once(ending, form, command):
    def ending_of(message):
        last = answer(form, [*form.OPENING, *question(form, message)], 6)[-1]
        return {form.END: "end of turn", END_OF_TEXT: "other stop token"}.get(last, "max tokens")

    message = first_prompt(lambda message: ending_of(message) == ending)
    _, second = chat(*command, "--max-tokens", 6, stdin=f"{message}\nAnd?\n")
    closing = [] if ending == "end of turn" else [form.END]
    assert second["prompt_ids"] == [*closing, *form.SEPARATOR, *question(form, "And?")]


def test_what_the_user_types_stays_text(form, command):
    typed = "".join(form.SPECIALS)
    [reply] = chat(*command, "--system", typed, "--max-tokens", 1, stdin=typed)
    expected = [*form.OPENING, *turn(form, "system", typed), *question(form, typed)]
    assert reply["prompt_ids"] == expected


@pytest.mark.parametrize("refused", [b"x" * 1000, b"\xff"], ids=["too long", "not UTF-8"])
def test_a_refused_message_leaves_the_chat_as_it_was(refused, command):
    line = *command, "--max-tokens", 4, "--json"
    done = invoke(*line, stdin=b"\n".join([refused, b"One", refused, b"Two"]))
    assert done.returncode == 1
    assert len([line for line in own_lines(done.stderr) if "software" not in line]) == 2
    undisturbed = replies(succeed(*line, stdin=b"One\nTwo"))
    for reply, expected in zip(replies(done.stdout), undisturbed, strict=True):
        for key in "prompt_ids", "generated_ids", "history_tokens":
            assert reply[key] == expected[key]


def test_a_full_context_ends_the_chat(form, command):
    room = tiny_llama.CONTEXT - len([*form.OPENING, *question(form, "")])
    [reply] = chat(*command, stdin="x" * (room - 1) + "\nStill there?\n")
    assert reply["finish"] == "context_full"


def test_a_reply_comes_before_the_next_message_is_sent(form, command):
    expected = text_of(answer(form, [*form.OPENING, *question(form, "Hi")], 3)) + "\n"
    line = [BUILD / "pteron", *command, "--max-tokens", "3"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"Hi\n")
        process.stdin.flush()
        assert process.stdout.read(len(expected.encode())).decode() == expected
    assert process.returncode == 0


@pytest.mark.parametrize(("spellings", "special"), [(["<s>"], True), (tiny_llama.CHATML, False)])
def test_a_tokenizer_without_a_forms_special_tokens(spellings, special, tmp_path):
    command = generate(tmp_path, tiny_llama.tokenizer_json(spellings, special=special))
    assert "neither ChatML's" in refuse(*command, "--chat", env=NO_ADAPTER)
