"""SmolLM2, as examples/chat exports it, against the same quantized model in PyTorch.

The model and PyTorch's answer are kept in the zoo. Making them takes a download and some minutes.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from bench import export, zoo

import pteron

SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
QUESTION = "Why is the sky blue?"
PROMPT = (
    f"<|im_start|>system\n{SYSTEM}<|im_end|>\n"
    f"<|im_start|>user\n{QUESTION}<|im_end|>\n"
    "<|im_start|>assistant\n"
)
ANSWER_TOKENS = 64
# Where PyTorch's two best logits are this close, rounding may choose either.
TIE = 1e-3


@dataclass(frozen=True)
class Answer:
    prompt: zoo.Array
    tokens: zoo.Array
    margins: zoo.Array
    """At each step, the best logit less the second best."""

    def assert_same(self, tokens: list[int]) -> None:
        assert len(tokens) == ANSWER_TOKENS
        differences = np.flatnonzero(self.tokens != tokens)
        assert not differences.size or self.margins[differences[0]] <= TIE, differences[0]


def read_tokenizer(folder: Path) -> tokenizers.Tokenizer:
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


def write_model(folder: Path) -> None:
    from examples.chat import export as example

    example.export(example.fetch(example.DEFAULT_MODEL), folder, example.Settings())
    np.savez(folder / "answer.npz", **asdict(pytorchs_answer(folder, PROMPT, ANSWER_TOKENS)))


def pytorchs_answer(folder: Path, text: str, length: int) -> Answer:
    import torch
    from examples.chat import export as example

    module = example.quantized_module(example.fetch(example.DEFAULT_MODEL), example.Settings())
    prompt = read_tokenizer(folder).encode(text).ids
    history, position, margins = list(prompt), 0, []
    for _ in range(length):
        with torch.no_grad():
            logits = module(
                torch.tensor([history[position:]]), {"input_pos": torch.tensor([position])}
            )
        (best, second), (token, _) = (part.tolist() for part in logits[0].topk(2))
        position = len(history)
        history.append(token)
        margins.append(best - second)
    return Answer(*map(np.array, (prompt, history[len(prompt) :], margins)))


@pytest.fixture(scope="module")
def folder() -> Path:
    return export.ensure_folder(zoo.default_root() / "smollm2-vulkan", write_model)


@pytest.fixture(scope="module")
def answer(folder: Path) -> Answer:
    return Answer(**np.load(folder / "answer.npz"))


@pytest.fixture(scope="module")
def model(folder: Path) -> Iterator[pteron.Model]:
    with pteron.load(folder / "model.pte") as model:
        yield model


def test_the_best_logits_are_pytorchs_tokens(model: pteron.Model, answer: Answer) -> None:
    history, position = answer.prompt.tolist(), 0
    for _ in range(ANSWER_TOKENS):
        (logits,) = model.run([history[position:]], [position])
        position = len(history)
        history.append(int(logits.argmax()))
    answer.assert_same(history[len(answer.prompt) :])


def test_the_generator_chooses_pytorchs_tokens(model: pteron.Model, answer: Answer) -> None:
    with model.generator() as generator:
        tokens = generator.generate(
            answer.prompt, max_tokens=ANSWER_TOKENS, ignore_stop_tokens=True
        )
        answer.assert_same(list(tokens))


def test_the_file_names_the_token_that_ends_a_turn(model: pteron.Model, folder: Path) -> None:
    assert model.run(method="get_eos_ids") == [read_tokenizer(folder).token_to_id("<|im_end|>")]


def test_a_chat_follows_the_template(model: pteron.Model, folder: Path, answer: Answer) -> None:
    with model.chat(folder / "tokenizer.json", system=SYSTEM) as chat:
        text = "".join(chat.reply(QUESTION, max_tokens=8))
        assert chat.report.prompt_tokens == len(answer.prompt)
    assert text == read_tokenizer(folder).decode(answer.tokens[:8].tolist())


def test_a_chat_answers_and_remembers(model: pteron.Model, folder: Path) -> None:
    question, follow_up = "What is the capital of France?", "Which river runs through it?"
    with model.chat(folder / "tokenizer.json", system=SYSTEM) as chat:
        first = "".join(chat.reply(question, max_tokens=40))
        assert "Paris" in first and chat.report.finish == "stop_token"
        second = "".join(chat.reply(follow_up, max_tokens=6))
    whole = (
        f"{PROMPT.replace(QUESTION, question)}{first}<|im_end|>\n"
        f"<|im_start|>user\n{follow_up}<|im_end|>\n<|im_start|>assistant\n"
    )
    expected = pytorchs_answer(folder, whole, 6).tokens.tolist()
    assert second == read_tokenizer(folder).decode(expected)


def test_a_much_smaller_tokenizer_is_refused(model: pteron.Model) -> None:
    letters = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1}, []))
    with pytest.raises(pteron.ArgumentError, match="tokenizer has 2 tokens"):
        model.generator(letters)
