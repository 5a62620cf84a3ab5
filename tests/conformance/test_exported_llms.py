"""Tiny random models of many families, through ExecuTorch's own script for language models.

The expected values come from the module that the script exports, run in PyTorch.
"""

import copy
import importlib
import json
from pathlib import Path

import pytest
import torch

import pteron
from decoders import CHUNK, CONTEXT, VOCABULARY, prompt
from harness import cached_folder
from tolerances import assert_outputs

WIDTH, HIDDEN, EXPERT_COUNT = 32, 64, 6
PROMPT = prompt(2 * CHUNK + 3)
COMMON = {
    "dim": WIDTH,
    "hidden_dim": HIDDEN,
    "n_layers": 2,
    "n_heads": 4,
    "n_kv_heads": 2,
    "vocab_size": VOCABULARY,
}
NORMED_HEADS = {"use_hf_rope": True, "use_qk_norm": True, "qk_norm_before_rope": True}
ARCHITECTURES = {
    "llama": {},
    "qwen3": NORMED_HEADS | {"head_dim": 16},
    "gemma3": NORMED_HEADS
    | {
        "layer_types": ["sliding_attention", "full_attention"],
        "sliding_window": CHUNK,
        "act_fn": "gelu_approx",
        "rms_norm_add_unit_offset": True,
        "embedding_scale_factor": WIDTH**0.5,
    },
    "phi": {"use_hf_rope": True, "partial_rotary_factor": 0.75},
    "lfm2": NORMED_HEADS | {"layer_types": ["conv", "full_attention"]},
    "qwen3_5": NORMED_HEADS
    | {
        "layer_types": ["linear_attention", "full_attention"],
        "use_q_gate": True,
        "rms_norm_add_unit_offset": True,
        "partial_rotary_factor": 0.5,
        "linear_num_key_heads": 2,
        "linear_key_head_dim": 12,
    },
    "experts": {"moe": True, "num_experts": EXPERT_COUNT},
}

# Settings of the script's `model` section.
CUSTOM = {"use_sdpa_with_kv_cache": True}
FORMS = {
    "plain": {},
    "custom": CUSTOM,
    "token-by-token": CUSTOM | {"enable_dynamic_shape": False},
    "ring": CUSTOM | {"local_global_attention": [CHUNK, 0]},
    "short-ring": CUSTOM | {"local_global_attention": [CHUNK // 2, 0]},  # a chunk would overrun it
    "sinks": CUSTOM | {"use_attention_sink": f"2,{CHUNK}"},
    "quantized-cache": CUSTOM | {"quantize_kv_cache": True},
    "quantized-ring": CUSTOM | {"quantize_kv_cache": True, "local_global_attention": [CHUNK, 0]},
    "fixed-scale-cache": {
        "static_quantize_kv_cache": True,
        "static_quantize_kv_cache_scale": 0.05,
        "enable_dynamic_shape": False,
    },
}
# The script's Vulkan flow fails on windows, quantized caches and experts, and loses LFM2's state.
FILES = [
    *((name, "custom", "xnnpack") for name in ("gemma3", "lfm2", "qwen3_5", "experts")),
    *((name, "custom", "undelegated") for name in ("qwen3", "phi")),
    *((name, "token-by-token", "xnnpack") for name in ("qwen3_5", "experts")),
    *(("llama", form, "xnnpack") for form in ("ring", "quantized-cache")),
    *(("llama", form, "undelegated") for form in ("short-ring", "sinks", "quantized-ring")),
    ("llama", "fixed-scale-cache", "undelegated"),
    ("gemma3", "plain", "xnnpack"),
    *((name, "custom", "vulkan") for name in ("qwen3", "qwen3_5")),
]


def llama_module(name: str):
    return importlib.import_module(f"executorch.examples.models.llama.{name}")


def checkpoint(params: dict) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    arguments = llama_module("model_args").ModelArgs(**params)
    model = llama_module("llama_transformer").construct_transformer(arguments)
    return {
        name: torch.randn_like(weight) * (0.2 if weight.dim() > 1 else 1)
        for name, weight in model.named_parameters()
    }


def configuration(architecture: str, form: str, backend: str, folder: Path):
    params = COMMON | ARCHITECTURES[architecture]
    torch.save(checkpoint(params), folder / "checkpoint.pth")
    (folder / "params.json").write_text(json.dumps(params))
    config = llama_module("export_llama_lib").LlmConfig()
    config.base.checkpoint = str(folder / "checkpoint.pth")
    config.base.params = str(folder / "params.json")
    config.export.max_seq_length, config.export.max_context_length = CHUNK + 1, CONTEXT
    config.export.output_name = str(folder / "model.pte")
    vars(config.model).update(FORMS[form], use_kv_cache=True)
    config.backend.vulkan.enabled = backend == "vulkan"
    config.backend.xnnpack.enabled = config.backend.xnnpack.extended_ops = backend == "xnnpack"
    return config


def calls(form: str) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Chunks and steps that fill the context, and so go round a ring."""
    is_dynamic = FORMS[form].get("enable_dynamic_shape", True)
    lengths = [5, 1, 1, CHUNK, 1, 2, CHUNK, 5, 1] if is_dynamic else 1
    tokens = torch.tensor([prompt(CONTEXT)])
    return [(tokens[:, at], at[:1]) for at in torch.arange(CONTEXT).split(lengths)]


def greedy(step, given: list[int], count: int) -> list[int]:
    tokens = list(given)
    for position in range(len(given) + count - 1):
        logits = step(torch.tensor([[tokens[position]]]), torch.tensor([position]))
        if position + 1 == len(tokens):
            tokens.append(int(logits.argmax()))
    return tokens[len(given) :]


def exported(architecture: str, form: str, backend: str) -> Path:
    """The folder of the file, and of what PyTorch gives."""

    @torch.no_grad()
    def write(folder):
        script = llama_module("export_llama_lib")
        config = configuration(architecture, form, backend, folder)

        def fresh_model():
            module = script.get_llama_model(copy.deepcopy(config))[0].cpu()
            return lambda tokens, position: module(tokens, {"input_pos": position})

        step = fresh_model()
        logits = [step(*call) for call in calls(form)]
        tokens = greedy(fresh_model(), PROMPT, CONTEXT - len(PROMPT) - 1)
        torch.save((logits, tokens), folder / "expected.pt")
        script.export_llama(config)

    return cached_folder(f"{architecture}-{form}-{backend}", write, origin=exported)


@pytest.mark.parametrize(("architecture", "form", "backend"), FILES)
def test_logits_and_greedy_tokens_are_pytorchs(architecture, form, backend):
    folder = exported(architecture, form, backend)
    logits, tokens = torch.load(folder / "expected.pt")
    with pteron.load(folder / "model.pte") as model:
        for call, expected in zip(calls(form), logits, strict=True):
            assert_outputs(model.run(*call), {"logits": expected}, f" at {int(call[1])}")
        if architecture == "experts":  # No step copies the two matrices that a token chooses.
            assert model.last_run.peak_live_bytes < 2 * 4 * WIDTH * HIDDEN
        with model.generator() as generator:
            made = generator.generate(PROMPT, max_tokens=len(tokens), ignore_stop_tokens=True)
            assert list(made) == tokens
