"""Language models that ExecuTorch's Llama script lowers to XNNPACK. The zoo keeps them."""

import functools
import importlib
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from bench import zoo
from bench.export import ensure_folder
from examples.chat import export as example
from test_chat_model import ANSWER_TOKENS, PROMPT, Answer, read_tokenizer

import pteron
import tiny_llama

XNNPACK = ["--xnnpack", "--xnnpack-extended-ops"]
CUSTOM_ATTENTION = ["--use_sdpa_with_kv_cache"]
TINY_FORMS = {
    "custom-attention": XNNPACK + CUSTOM_ATTENTION,
    "plain-attention": XNNPACK,
    "token-by-token": [*XNNPACK, "--disable_dynamic_shape"],
    "undelegated": CUSTOM_ATTENTION,
}
SMOLLM2_FORMS = {
    "float": XNNPACK + CUSTOM_ATTENTION,
    "8da4w": [*XNNPACK, *CUSTOM_ATTENTION, "--quantization_mode=8da4w", "--embedding-quantize=8,0"],
}


def configuration(source: Path, scratch: str, settings: example.Settings, flags: list[str]):
    """That of examples/chat, with `flags` in place of its quantization."""
    usual = example._stage(source, Path(scratch), settings)
    config = example._llm_config([flag for flag in usual if "quantiz" not in flag] + flags)
    config.quantization.use_hqq = False  # It would take minutes.
    return config


def write_model(source: Path, settings: example.Settings, flags: list[str], folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        flags = [*flags, f"--output_name={folder}/model.pte"]
        example._exporter().export_llama(configuration(source, scratch, settings, flags))


@pytest.mark.parametrize("form", TINY_FORMS)
def test_a_tiny_llama_generates_pytorchs_tokens(form: str, tmp_path: Path) -> None:
    source = tiny_llama.write_source(tmp_path / "source")
    settings = example.Settings(tiny_llama.GROUP_SIZE, tiny_llama.CONTEXT, tiny_llama.CHUNK)
    write = functools.partial(write_model, source, settings, TINY_FORMS[form])
    folder = ensure_folder(zoo.default_root() / f"tiny-llama-{form}", write)
    prompt = tiny_llama.prompt(tiny_llama.CHUNK + 5)
    with pteron.load(folder / "model.pte") as model, model.generator() as generator:
        tokens = list(generator.generate(prompt, max_tokens=20, ignore_stop_tokens=True))
    assert tokens == tiny_llama.greedy(prompt, 20)


def smollm2(form: str) -> Path:
    def write(folder: Path) -> None:
        source = example.fetch(example.DEFAULT_MODEL)
        write_model(source, example.Settings(), SMOLLM2_FORMS[form], folder)

    return ensure_folder(zoo.default_root() / f"smollm2-xnnpack-{form}", write) / "model.pte"


def steps(prompt, tokens) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """The inputs that lead to each of `tokens`: the whole prompt, then one token at a time."""
    later = ((token, len(prompt) + at) for at, token in enumerate(tokens[:-1]))
    return [(torch.tensor(prompt)[None], torch.tensor([0]))] + [
        (torch.tensor([[token]]), torch.tensor([position])) for token, position in later
    ]


@torch.no_grad()
def write_float_answer(folder: Path) -> None:
    source = example.fetch(example.DEFAULT_MODEL)
    with tempfile.TemporaryDirectory() as scratch:
        config = configuration(source, scratch, example.Settings(), [])
        module = example._exporter().get_llama_model(config)[0].cpu()
    prompt, tokens, logits = read_tokenizer(source).encode(PROMPT).ids, [], []
    for _ in range(ANSWER_TOKENS):
        ids, position = steps(prompt, [*tokens, None])[-1]
        logits.append(module(ids, {"input_pos": position})[0])
        tokens.append(int(logits[-1].argmax()))
    best, second = torch.stack(logits).topk(2).values.T
    np.savez(folder / "answer.npz", prompt=prompt, tokens=tokens, margins=best - second)
    np.save(folder / "logits.npy", torch.stack(logits))


@pytest.fixture(scope="module")
def reference() -> Path:
    return ensure_folder(zoo.default_root() / "smollm2-float-answer", write_float_answer)


def test_smollm2_generates_pytorchs_tokens(reference: Path) -> None:
    answer = Answer(**np.load(reference / "answer.npz"))
    with pteron.load(smollm2("float")) as model, model.generator() as generator:
        tokens = generator.generate(
            answer.prompt, max_tokens=ANSWER_TOKENS, ignore_stop_tokens=True
        )
        answer.assert_same(list(tokens))


def test_8da4w_is_as_accurate_as_on_the_cpu(reference: Path) -> None:
    from executorch.runtime import Runtime

    for kernels in ("extension.llm.custom_ops.custom_ops", "kernels.quantized"):
        importlib.import_module(f"executorch.{kernels}")
    answer = Answer(**np.load(reference / "answer.npz"))
    exact = np.load(reference / "logits.npy")
    inputs = steps(answer.prompt.tolist(), answer.tokens.tolist())
    on_cpu = Runtime.get().load_program(smollm2("8da4w")).load_method("forward")
    theirs = np.concatenate([on_cpu.execute(step)[0].clone() for step in inputs])
    with pteron.load(smollm2("8da4w")) as model:
        ours = np.concatenate([model.run(*step)[0] for step in inputs])
        print(f"{model.last_run.dispatches} dispatches for a token")
    ratio = np.linalg.norm(ours - exact) / np.linalg.norm(theirs - exact)
    print(f"{ratio:.2f} times the CPU's error")
    assert ratio <= 1.5


def test_8da4w_answers_a_question() -> None:
    tokenizer = example.fetch(example.DEFAULT_MODEL) / "tokenizer.json"
    with pteron.load(smollm2("8da4w")) as model, model.chat(tokenizer) as chat:
        assert "Paris" in "".join(chat.reply("What is the capital of France?", max_tokens=40))
