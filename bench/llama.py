"""Llama 3.2 1B's architecture at 4 bits, with random weights, as ExecuTorch's script exports it."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from executorch.examples.models.llama import export_llama_lib
from executorch.extension.llm.export.config.llm_config import LlmConfig
from torch import Tensor

from bench import zoo
from bench.llama_sizes import (
    CONTEXT,
    DIM,
    HEADS,
    HIDDEN,
    KV_DIM,
    KV_HEADS,
    LAYERS,
    NORM_EPSILON,
    ROPE_BASE,
    VOCABULARY,
)
from bench.weights import RowPool

ARCHITECTURE = {
    "dim": DIM,
    "hidden_dim": HIDDEN,
    "n_layers": LAYERS,
    "n_heads": HEADS,
    "n_kv_heads": KV_HEADS,
    "vocab_size": VOCABULARY,
    "norm_eps": NORM_EPSILON,
    "rope_theta": ROPE_BASE,
    "use_scaled_rope": True,
}

GROUP_SIZE = 64
TOKENS_PER_CALL = (512, 1, 1)  # a prefill, then two decode steps

DELEGATES = {
    "vulkan": ("--vulkan", "--quantization_mode=4w", f"--group_size={GROUP_SIZE}"),
    "xnnpack": (
        "--xnnpack",
        "--xnnpack-extended-ops",
        "--quantization_mode=8da4w",
        "--group_size=32",
    ),
}
TOLERANCES = {"vulkan": zoo.TOLERANCE, "xnnpack": zoo.NARROW_TOLERANCE}


def export(folder: Path, delegate: str) -> None:
    """Writes the model and its cases. This takes minutes, and about 12 GB of memory."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        sources = Path(scratch)
        torch.save(_random_checkpoint(), sources / "checkpoint.pth")
        (sources / "params.json").write_text(json.dumps(ARCHITECTURE))

        # Pteron leaves out the rounding of activations, so the cases have only the weights rounded.
        flags = DELEGATES[delegate]
        zoo.write_cases(
            folder,
            _eager_cases(_config(sources, "--quantization_mode=4w", flags[-1])),
            TOLERANCES[delegate],
        )
        destination = ("--output_name", str(folder / "model.pte"))
        export_llama_lib.export_llama(
            _config(sources, *flags, "--use_sdpa_with_kv_cache", *destination)
        )
    (folder / "stateful").touch()


def _config(sources: Path, *flags: str) -> Any:
    arguments = export_llama_lib.build_args_parser().parse_args(
        [
            "--model=llama3_2",
            f"--checkpoint={sources / 'checkpoint.pth'}",
            f"--params={sources / 'params.json'}",
            "--dtype-override=fp32",
            f"--embedding-quantize=4,{GROUP_SIZE}",
            "--use_kv_cache",
            f"--max_seq_length={max(TOKENS_PER_CALL) + 1}",  # the exported bound is one less
            f"--max_context_length={CONTEXT}",
            *flags,
        ]
    )
    config = LlmConfig.from_args(arguments)
    config.quantization.use_hqq = False  # a slow search for scales, wasted on random weights
    return config


def _eager_cases(config: Any) -> list[zoo.Case]:
    """Runs the quantized model with PyTorch's own attention and cache, not ExecuTorch's."""
    model = export_llama_lib.get_llama_model(config)[0].cpu()
    generator = torch.Generator().manual_seed(1)
    cases = []
    position = 0
    for count in TOKENS_PER_CALL:
        tokens = torch.randint(VOCABULARY, (1, count), generator=generator)
        start = torch.tensor([position])
        with torch.no_grad():
            logits = model(tokens, {"input_pos": start})
        cases.append(zoo.Case([tokens.numpy(), start.numpy()], [logits.numpy()]))
        position += count
    return cases


def _random_checkpoint() -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(0)
    matrix = RowPool(generator).matrix

    def gain() -> Tensor:
        return 1 + torch.randn(DIM, generator=generator) / 4

    weights = {
        "tok_embeddings": matrix(VOCABULARY, DIM).mul_(32),  # as large as a layer's contribution
        "norm": gain(),
        "output": matrix(VOCABULARY, DIM),
    }
    for layer in range(LAYERS):
        block = {
            "attention_norm": gain(),
            "attention.wq": matrix(DIM, DIM),
            "attention.wk": matrix(KV_DIM, DIM),
            "attention.wv": matrix(KV_DIM, DIM),
            "attention.wo": matrix(DIM, DIM),
            "ffn_norm": gain(),
            "feed_forward.w1": matrix(HIDDEN, DIM),
            "feed_forward.w2": matrix(DIM, HIDDEN),
            "feed_forward.w3": matrix(HIDDEN, DIM),
        }
        weights |= {f"layers.{layer}.{name}": weight for name, weight in block.items()}
    return {f"{name}.weight": weight for name, weight in weights.items()}
