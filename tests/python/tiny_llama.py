"""A small random Llama in Hugging Face's form: its file, its tokenizers, and PyTorch's logits.

The file comes from examples/chat/export.py. Every weight is exact in 4 bits, so the unquantized
model below is also the quantized one.
"""

import functools
import json
import math
import subprocess
import sys
from pathlib import Path

import safetensors.torch
import torch
from torch.nn import functional

from harness import cached_folder

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "chat" / "export.py"

WIDTH, HIDDEN, GROUP_SIZE = 96, 168, 24
LAYERS, HEADS, KV_HEADS, HEAD_SIZE = 2, 6, 2, 20
VOCABULARY, CONTEXT, CHUNK = 268, 300, 40
EPSILON, ROPE_BASE, ROPE_FACTOR = 1e-5, 50_000, 16

# Ids below 256 are bytes. The special tokens follow them, and the rest is padding.
CHATML = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
LLAMA3 = (
    *("<|end_of_text|>", "<|begin_of_text|>", "<|eom_id|>"),
    *("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),
)
BEGIN_TOKEN, STOP_TOKENS = 257, (256, 258)

CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "head_dim": HEAD_SIZE,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 8192,
    "rms_norm_eps": EPSILON,
    "rope_theta": ROPE_BASE,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": ROPE_FACTOR,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
    "tie_word_embeddings": True,
    "bos_token_id": BEGIN_TOKEN,
    "eos_token_id": STOP_TOKENS[0],
}


def path() -> Path:
    def write(folder):
        result = run_example(write_source(folder / "source"), folder)
        assert result.returncode == 0, result.stderr

    return cached_folder("tiny-llama", write, origin=path, key=EXAMPLE.read_text()) / "model.pte"


def write_source(folder: Path, **changes) -> Path:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [STOP_TOKENS[1]]}))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer_json(CHATML)))
    safetensors.torch.save_file(weights(), folder / "model.safetensors")
    return folder


def run_example(source: Path, destination: Path) -> subprocess.CompletedProcess:
    sizes = [f"--group-size={GROUP_SIZE}", f"--context={CONTEXT}", f"--chunk={CHUNK}"]
    command = [sys.executable, EXAMPLE, source, f"--out={destination}", *sizes]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def tokenizer_json(spellings, *, special=True) -> dict:
    """A byte-level tokenizer with no merges, in which each byte's id is its value."""
    shown = [byte for byte in range(256) if chr(byte).isprintable() and chr(byte) != " "]
    hidden = [byte for byte in range(256) if byte not in shown]
    vocabulary = {chr(byte): byte for byte in shown}
    vocabulary |= {chr(256 + place): byte for place, byte in enumerate(hidden)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": 256 + place, "content": spelling, "special": special, **flags}
            for place, spelling in enumerate(spellings)
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }


@functools.cache
def weights() -> dict[str, torch.Tensor]:
    generator = torch.Generator().manual_seed(0)

    def matrix(rows, columns):
        groups = (rows, columns // GROUP_SIZE)
        levels = torch.randint(-7, 8, (*groups, GROUP_SIZE), generator=generator)
        # The quantizer finds a group's scale from its largest magnitude.
        levels.scatter_(2, torch.randint(GROUP_SIZE, (*groups, 1), generator=generator), -8)
        scales = torch.randint(12, 36, (*groups, 1), generator=generator) / 1024
        return (levels * scales).view(rows, columns)

    def gains():
        return torch.randn(WIDTH, generator=generator) * 1.5

    parts = {"embed_tokens": matrix(VOCABULARY, WIDTH), "norm": gains()}
    for layer in range(LAYERS):
        block = {
            "input_layernorm": gains(),
            "self_attn.q_proj": matrix(HEADS * HEAD_SIZE, WIDTH),
            "self_attn.k_proj": matrix(KV_HEADS * HEAD_SIZE, WIDTH),
            "self_attn.v_proj": matrix(KV_HEADS * HEAD_SIZE, WIDTH),
            "self_attn.o_proj": matrix(WIDTH, HEADS * HEAD_SIZE),
            "post_attention_layernorm": gains(),
            "mlp.gate_proj": matrix(HIDDEN, WIDTH),
            "mlp.up_proj": matrix(HIDDEN, WIDTH),
            "mlp.down_proj": matrix(WIDTH, HIDDEN),
        }
        parts |= {f"layers.{layer}.{name}": weight for name, weight in block.items()}
    return {f"model.{name}.weight": weight for name, weight in parts.items()}


def logits(history) -> torch.Tensor:
    """Those of the token after `history`, [1, VOCABULARY], computed with no cache."""
    x = _weight("embed_tokens")[torch.tensor(list(history))]
    for layer in range(LAYERS):
        x = x + _attention(_norm(x, f"layers.{layer}.input_layernorm"), f"layers.{layer}.self_attn")
        x = x + _mlp(_norm(x, f"layers.{layer}.post_attention_layernorm"), f"layers.{layer}.mlp")
    return _linear(_norm(x[-1:], "norm"), "embed_tokens")


def greedy(history, count, stop_tokens=()) -> list[int]:
    """The likeliest tokens after `history`, up to and with the first of `stop_tokens`."""
    tokens = []
    while len(tokens) < count and not (tokens and tokens[-1] in stop_tokens):
        tokens.append(int(logits([*history, *tokens]).argmax()))
    return tokens


def prompt(length, seed=0) -> list[int]:
    return torch.randint(256, (length,), generator=torch.Generator().manual_seed(seed)).tolist()


def _weight(name):
    return weights()[f"model.{name}.weight"]


def _linear(x, name):
    return functional.linear(x, _weight(name))


def _norm(x, name):
    return functional.rms_norm(x, [WIDTH], _weight(name), EPSILON)


def _mlp(x, name):
    gate = functional.silu(_linear(x, f"{name}.gate_proj"))
    return _linear(gate * _linear(x, f"{name}.up_proj"), f"{name}.down_proj")


def _attention(x, name):
    q, k, v = (
        _linear(x, f"{name}.{part}_proj").view(len(x), -1, HEAD_SIZE).transpose(0, 1)
        for part in "qkv"
    )
    heads = functional.scaled_dot_product_attention(
        _rotated(q), _rotated(k), v, is_causal=True, enable_gqa=True
    )
    return _linear(heads.transpose(0, 1).flatten(1), f"{name}.o_proj")


def _rotated(x):
    frequencies = ROPE_BASE ** -(torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
    unscaled_share = ((8192 * frequencies / (2 * math.pi) - 1) / 3).clamp(0, 1)
    frequencies = torch.lerp(frequencies / ROPE_FACTOR, frequencies, unscaled_share)
    angles = torch.outer(torch.arange(x.shape[1]), frequencies).repeat(1, 2)
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()
