import os
import pty
import re
import subprocess

import pytest
from command import BUILD, FASHION, NO_ADAPTER, invoke, own_lines, refuse, report
from language import checksum_model, first_prompt, generate, text_of, tiny_llama

PROMPT = "Once upon a time, in a land of naïve 🦊, there was"
STOPS = tiny_llama.STOP_TOKENS


@pytest.fixture
def command(tmp_path):
    return generate(tmp_path)


def greedy(prompt, count):
    return tiny_llama.greedy(prompt.encode(), count, STOPS)


def test_greedy_text_is_pytorchs(command):
    expected = greedy(PROMPT, 24)
    done = invoke(*command, "--prompt", PROMPT, "--max-tokens", 24)
    assert (done.returncode, done.stdout) == (0, text_of(expected) + "\n")
    rate = r"at \d+\.\d tokens/s"
    summary = f"pteron: prefill 53 tokens {rate}; decode 24 tokens {rate}; ended at --max-tokens"
    assert re.fullmatch(summary, own_lines(done.stderr)[-1])


def test_json_has_the_text_the_ids_and_the_rates(command):
    answer = report(*command, "--prompt", PROMPT, "--max-tokens", 8)
    assert answer["prompt_ids"] == list(PROMPT.encode())
    assert answer["generated_ids"] == greedy(PROMPT, 8)
    assert (answer["text"], answer["finish"]) == (text_of(answer["generated_ids"]), "max_tokens")
    assert [answer[f"{part}_tokens"] for part in ("prompt", "generated", "history")] == [53, 8, 61]
    rates = [answer["prefill_tokens_per_second"], answer["decode_tokens_per_second"]]
    assert rates == pytest.approx(
        [
            53e3 / answer["prefill_ms"],
            7e3 / answer["decode_ms"],
        ],
        1e-3,
    )


def test_one_token_has_no_decode_rate(command):
    line = *command, "--prompt", "a", "--max-tokens", 1
    assert report(*line)["decode_tokens_per_second"] is None
    assert "; decode 1 token; ended" in invoke(*line).stderr


def test_a_stop_token_ends_the_text(command):
    prompt = first_prompt(lambda prompt: greedy(prompt, 6)[-1] in STOPS)
    answer = report(*command, "--prompt", prompt)
    assert (answer["finish"], answer["generated_ids"]) == ("stop_token", greedy(prompt, 6)[:-1])


def test_a_full_context_ends_the_text_and_says_so(command):
    done = invoke(*command, "--prompt", "x" * (tiny_llama.CONTEXT - 2))
    assert done.returncode == 0
    assert own_lines(done.stderr)[-1].endswith("ended because the context is full")


def test_a_token_that_is_padding_has_no_text(command):
    first_padding = 256 + len(tiny_llama.CHATML)
    prompt = first_prompt(lambda prompt: max(greedy(prompt, 3)) >= first_padding)
    assert report(*command, "--prompt", prompt, "--max-tokens", 3)["text"] == text_of(
        greedy(prompt, 3)
    )


def test_sampling_follows_its_options(command):
    def sample(*options):
        return report(*command, "--prompt", PROMPT, "--max-tokens", 12, *options)["generated_ids"]

    hot = "--temperature", 3
    assert sample(*hot, "--seed", 2**64 - 1) == sample(*hot, "--seed", 2**64 - 1) != sample(*hot)
    assert sample(*hot, "--top-k", 1) == sample(*hot, "--top-p", 1e-6) == greedy(PROMPT, 12)
    assert sample(*hot, "--min-p", 1) == greedy(PROMPT, 12)
    assert sample(*hot) != sample(*hot)
    favoured = "--logit-bias=1=900", "--logit-bias=2=800", "--logit-bias=3=-inf"
    assert sample(*favoured, "--repetition-penalty", 2)[:3] == [1, 2, 1]


def test_a_half_cache_takes_half_the_memory(command):
    line = *command, "--prompt", PROMPT, "--max-tokens", 2
    full, half = report(*line), report(*line, "--half-cache")
    assert half["cache_bytes"] == pytest.approx(full["cache_bytes"] / 2, rel=0.02)
    assert half["generated_ids"] == full["generated_ids"]


@pytest.mark.parametrize("prompt", ["hi<|eot_id|>", "<|begin_of_text|>hi<|eot_id|>"])
def test_a_prompt_has_special_tokens_and_begins_once(prompt, tmp_path):
    items = [{"ids": [257], "type_id": 0}, {"seq": "A", "type_id": 0}, {"ids": [256], "type_id": 0}]
    tokenizer = tiny_llama.tokenizer_json(tiny_llama.LLAMA3)
    tokenizer["post_processor"] = {"type": "TemplateProcessing", "single": items}
    answer = report(*generate(tmp_path, tokenizer), "--prompt", prompt, "--max-tokens", 1)
    assert answer["prompt_ids"] == [257, *b"hi", 261]


def test_a_terminal_gets_control_characters_escaped(command):
    prompt = first_prompt(lambda prompt: greedy(prompt, 1)[0] in range(0x0E, 0x20))
    screen, terminal = pty.openpty()
    line = [BUILD / "pteron", *command, "--prompt", prompt, "--max-tokens", "1"]
    subprocess.run(line, stdout=terminal, check=True)
    shown = b""
    while not shown.endswith(b"\n"):
        shown += os.read(screen, 1024)
    os.close(screen)
    os.close(terminal)
    assert shown == b"\\x%02x\r\n" % greedy(prompt, 1)[0]


def test_a_prompt_longer_than_the_context(command):
    message = refuse(*command, "--prompt", "x" * 1000)
    assert "1000" in message
    assert str(tiny_llama.CONTEXT) in message


@pytest.mark.parametrize(
    ("prompt", "cause"), [(b"", "is empty"), (b"a\xff", "not UTF-8 at byte 1")]
)
def test_a_bad_prompt_is_refused_before_loading(prompt, cause, command):
    assert cause in refuse(*command, "--prompt", os.fsdecode(prompt), env=NO_ADAPTER)


def test_a_tokenizer_with_more_tokens_than_the_model(tmp_path):
    def line(added, prompt):
        tokenizer = tiny_llama.tokenizer_json([f"<{number}>" for number in range(added)])
        return *generate(tmp_path, tokenizer), "--max-tokens", 2, "--prompt", prompt

    assert report(*line(13, "a"))["generated_ids"] == greedy("a", 2)
    assert "268 is outside the vocabulary" in refuse(*line(13, "<12>"))
    assert "the tokenizer has 316 tokens and the model 268" in refuse(*line(60, "a"))


def test_the_tokenizers_stop_token_serves_if_the_file_names_none(tmp_path):
    _, _, *tokenizer = generate(tmp_path)
    line = "generate", checksum_model.path(), *tokenizer, "--prompt=a", "--max-tokens=2"
    assert report(*line, "--logit-bias=256=9")["finish"] == "stop_token"
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "<|im_start|>"}')
    assert report(*line, "--logit-bias=256=9")["finish"] == "max_tokens"
    assert report(*line, "--logit-bias=257=9")["finish"] == "stop_token"


def test_a_tokenizer_with_a_feature_that_we_lack(tmp_path):
    tokenizer = tiny_llama.tokenizer_json([]) | {"normalizer": {"type": "Lowercase"}}
    assert "Lowercase" in refuse(*generate(tmp_path, tokenizer), "--prompt", "a", env=NO_ADAPTER)


def test_a_model_that_is_no_language_model(command):
    _, _, *tokenizer = command
    assert "language model" in refuse("generate", FASHION / "model.pte", *tokenizer, "--prompt=a")


def test_a_build_without_the_tokenizer_says_what_to_install(command, bare_program):
    assert "libpcre2-dev" in refuse(*command, "--prompt", "a", program=bare_program)
