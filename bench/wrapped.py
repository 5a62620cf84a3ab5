"""Language models in bfloat16, with random weights, as transformers' own wrapper exports them."""

from pathlib import Path
from typing import Any

import torch
import transformers
from executorch.exir import EdgeCompileConfig, to_edge
from transformers.initialization import no_init_weights
from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

from bench import llama_sizes as llama
from bench import zoo
from bench.weights import RowPool

CHUNK = 512
TOKENS_PER_CALL = (3, 1)

MODELS: dict[str, dict[str, Any]] = {
    "llama1b": {
        "model_type": "llama",
        "hidden_size": llama.DIM,
        "intermediate_size": llama.HIDDEN,
        "num_hidden_layers": llama.LAYERS,
        "num_attention_heads": llama.HEADS,
        "num_key_value_heads": llama.KV_HEADS,
        "vocab_size": llama.VOCABULARY,
    },
    "qwen3-0.6b": {
        "model_type": "qwen3",
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "head_dim": 128,
        "vocab_size": 151936,
    },
}


def export(name: str, folder: Path) -> None:
    model = build(name)
    with torch.no_grad():
        zoo.write_cases(folder, eager_cases(model), zoo.NARROW_TOLERANCE)
        tokens = torch.export.Dim("tokens", max=CHUNK)
        program = TorchExportableModuleForDecoderOnlyLM(model, 1, llama.CONTEXT).export(
            input_ids=torch.tensor([[1, 2, 3]]),
            cache_position=torch.arange(3),
            dynamic_shapes={"input_ids": {1: tokens}, "cache_position": {0: tokens}},
        )
    edge = to_edge(program, compile_config=EdgeCompileConfig(_check_ir_validity=False))
    with (folder / "model.pte").open("wb") as file:
        edge.to_executorch().write_to_file(file)
    (folder / "stateful").touch()


def build(name: str) -> Any:
    config = transformers.AutoConfig.for_model(**MODELS[name], tie_word_embeddings=True)
    with no_init_weights():
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.tie_weights()
    model.generation_config.cache_implementation = "static"
    generator = torch.Generator().manual_seed(0)
    pool = RowPool(generator, torch.bfloat16)
    for parameter in model.parameters():
        if parameter.ndim == 2:
            parameter.data = pool.matrix(*parameter.shape)
        else:
            parameter.data.copy_(1 + torch.randn(parameter.shape, generator=generator) / 4)
    return model.eval()


def eager_cases(model: Any) -> list[zoo.Case]:
    """The logits are those of one pass, with no cache."""
    generator = torch.Generator().manual_seed(1)
    tokens = torch.randint(model.config.vocab_size, (1, sum(TOKENS_PER_CALL)), generator=generator)
    logits = model(tokens, use_cache=False).logits.float()
    return [
        zoo.Case([tokens[:, at].numpy(), at.numpy()], [logits[:, at].numpy()])
        for at in torch.arange(tokens.shape[1]).split(TOKENS_PER_CALL)
    ]
