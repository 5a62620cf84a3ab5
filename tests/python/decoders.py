"""Tiny random decoders of transformers, exported through its own wrapper."""

from importlib.metadata import version
from pathlib import Path

import torch

import pteron
from harness import cached_folder
from tolerances import assert_outputs

VOCABULARY, CONTEXT, CHUNK, WINDOW = 96, 48, 16, 6
WIDTH, HIDDEN = 32, 48
EXPERT_BYTES = 4 * WIDTH * HIDDEN  # of its smallest matrix, which no step may copy

COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 64,
    "initializer_range": 0.2,
    "tie_word_embeddings": False,  # or a random model repeats its last token
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": None,
}
SLIDING = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 6, "num_experts_per_tok": 2}
BATCHED = {"experts_implementation": "batched_mm"}

# The model type of each, and what it adds to the common settings.
FAMILIES = {
    "llama": ("llama", {}),
    "qwen3": ("qwen3", {}),
    "gemma3": ("gemma3_text", SLIDING),
    "phi3": ("phi3", {}),
    "mistral": ("mistral", {"sliding_window": WINDOW}),
    "gemma2": ("gemma2", SLIDING | {"attn_logit_softcapping": 0.5, "attn_implementation": "eager"}),
    "gpt2": ("gpt2", {"num_key_value_heads": 4}),
    "granite": ("granite", {"residual_multiplier": 0.5, "attention_multiplier": 0.3}),
    "olmo2": ("olmo2", {}),
    "mixtral": ("mixtral", EXPERTS),
    "mixtral-batched": ("mixtral", EXPERTS | BATCHED),
    "gpt-oss": ("gpt_oss", SLIDING | EXPERTS),
    "gpt-oss-batched": ("gpt_oss", SLIDING | EXPERTS | BATCHED),
}


def decoder(family: str) -> torch.nn.Module:
    import transformers

    torch.manual_seed(0)
    model_type, settings = FAMILIES[family]
    config = transformers.AutoConfig.for_model(model_type, **COMMON | settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.generation_config.cache_implementation = "static"
    with torch.no_grad():
        for vector in (each for each in model.parameters() if each.dim() == 1):
            vector += torch.randn_like(vector) / 4  # gains and biases start out doing nothing
    return model


class ByPosition(torch.nn.Module):
    """The wrapper takes its inputs by name."""

    def __init__(self, wrapper):
        super().__init__()
        self.model = wrapper.model

    def forward(self, tokens, positions):
        return self.model(input_ids=tokens, cache_position=positions)


def export_by_stock(wrapper, inputs, shapes, path: Path, delegate) -> None:
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

    names = ("input_ids", "cache_position")
    with torch.no_grad():
        program = wrapper.export(
            **dict(zip(names, inputs, strict=True)),
            dynamic_shapes=dict(zip(names, shapes, strict=True)),
        )
    partitioners = {"xnnpack": XnnpackPartitioner, "vulkan": VulkanPartitioner}
    edge = to_edge_transform_and_lower(
        program,
        partitioner=[partitioners[delegate]()] if delegate else None,
        constant_methods={"get_max_context_len": CONTEXT},
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    path.write_bytes(edge.to_executorch().buffer)


def export_by_pteron(wrapper, inputs, shapes, path: Path, delegate) -> None:
    pteron.export(ByPosition(wrapper), inputs, path, shapes, delegate=delegate)


EXPORTERS = {"stock": export_by_stock, "pteron": export_by_pteron}


def exported(family: str, exporter: str, delegate: str | None) -> Path:
    def write(folder):
        from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

        wrapper = TorchExportableModuleForDecoderOnlyLM(decoder(family), 1, CONTEXT)
        tokens = torch.export.Dim("tokens", min=1, max=CHUNK)
        inputs = torch.tensor([[1, 2, 3]]), torch.arange(3)
        shapes = {1: tokens}, {0: tokens}
        EXPORTERS[exporter](wrapper, inputs, shapes, folder / "model.pte", delegate)

    name = f"{family}-{exporter}-{delegate or 'undelegated'}"
    return cached_folder(name, write, origin=exported, key=version("transformers")) / "model.pte"


def prompt(length: int) -> list[int]:
    generator = torch.Generator().manual_seed(length)
    return torch.randint(1, VOCABULARY, (length,), generator=generator).tolist()


@torch.no_grad()
def assert_logits(model: pteron.Model, reference) -> None:
    """Chunks and steps fill the cache, and must give what one pass without a cache does."""
    tokens = torch.tensor([prompt(CONTEXT)])
    expected = reference(tokens, use_cache=False).logits
    for positions in torch.arange(CONTEXT).split([5, 1, 1, CHUNK, 1, 2, CHUNK, 5, 1]):
        outputs = model.run(tokens[:, positions], positions)
        assert_outputs(outputs, {"logits": expected[:, positions]}, f" at {positions.tolist()}")


@torch.no_grad()
def assert_greedy_tokens(model: pteron.Model, reference) -> None:
    given = prompt(CHUNK + 3)
    expected = []
    while len(expected) < 2 * WINDOW:
        logits = reference(torch.tensor([given + expected]), use_cache=False).logits
        expected.append(int(logits[0, -1].argmax()))
    with model.generator() as generator:
        assert list(generator.generate(given, max_tokens=len(expected))) == expected
