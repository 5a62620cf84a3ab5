"""Turns a Llama-family model on Hugging Face into a 4-bit .pte file and its tokenizer.

pip install ".[export]" -r examples/chat/requirements.txt
python examples/chat/export.py [MODEL]
"""

import argparse
import importlib
import json
import logging
import re
import shlex
import shutil
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# They hold the chat template, and name the special tokens.
BESIDE_TOKENIZER = [
    "chat_template.jinja",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
]
FILES = ["config.json", "tokenizer.json", "model*.safetensors", *BESIDE_TOKENIZER]

# Hugging Face's name for each part, and ExecuTorch's.
PART_NAMES = {
    "embed_tokens": "tok_embeddings",
    "norm": "norm",
    "lm_head": "output",
    "input_layernorm": "attention_norm",
    "self_attn.q_proj": "attention.wq",
    "self_attn.k_proj": "attention.wk",
    "self_attn.v_proj": "attention.wv",
    "self_attn.o_proj": "attention.wo",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.down_proj": "feed_forward.w2",
    "mlp.up_proj": "feed_forward.w3",
}
WEIGHT_NAME = re.compile(r"(?:model\.)?(layers\.\d+\.)?(.+)\.(\w+)")

# ExecuTorch's Llama has these parts of Llama 3's rotary scaling built in.
FIXED_ROPE_SCALING = {"low_freq_factor": 1, "original_max_position_embeddings": 8192}


class Unusable(Exception):
    """The model cannot be had, or is not one that ExecuTorch's Llama can stand for."""


@dataclass(frozen=True)
class Settings:
    group_size: int = 32
    context_length: int = 2048
    chunk_length: int = 512


def fetch(model: str) -> Path:
    """The folder of a model, downloaded first unless `model` names a local one."""
    if Path(model).is_dir():
        return Path(model)
    try:
        return Path(huggingface_hub.snapshot_download(model, allow_patterns=FILES))
    except Exception as error:
        raise Unusable(
            f"cannot download it ({error}); check the name, run `hf auth login` if the model is "
            "gated, or pass a folder that holds it"
        ) from error


def export(source: Path, destination: Path, settings: Settings) -> None:
    """Writes model.pte, tokenizer.json and the files that go with it."""
    tokenizer = _required(source / "tokenizer.json")
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination) as scratch:
        flags = _stage(source, Path(scratch), settings)
        flags += ["--vulkan", "--use_sdpa_with_kv_cache", f"--output_name={scratch}/model.pte"]
        _exporter().export_llama(_llm_config(flags))
        Path(scratch, "model.pte").replace(destination / "model.pte")
    shutil.copyfile(tokenizer, destination / "tokenizer.json")
    for name in BESIDE_TOKENIZER:
        if (source / name).is_file():
            shutil.copyfile(source / name, destination / name)
        else:  # An earlier model's would be taken for this one's.
            (destination / name).unlink(missing_ok=True)


def quantized_module(source: Path, settings: Settings) -> torch.nn.Module:
    """The model that `export` writes, as a module with PyTorch's own attention and cache."""
    with tempfile.TemporaryDirectory() as scratch:
        config = _llm_config(_stage(source, Path(scratch), settings))
        module: torch.nn.Module = _exporter().get_llama_model(config)[0].cpu()
    return module


def _exporter() -> Any:
    """ExecuTorch's script. Importing it is slow, so a model is checked first."""
    return importlib.import_module("executorch.examples.models.llama.export_llama_lib")


def _llm_config(flags: list[str]) -> Any:
    return _exporter().LlmConfig.from_args(_exporter().build_args_parser().parse_args(flags))


def _stage(source: Path, scratch: Path, settings: Settings) -> list[str]:
    """Writes the model in the form that ExecuTorch's script reads, and returns its flags."""
    config = json.loads(_required(source / "config.json").read_text())
    architecture = _architecture(config)
    widths = ("dim", "hidden_dim")
    if any(architecture[width] % settings.group_size for width in widths):
        raise Unusable(
            f"its widths are {' and '.join(str(architecture[width]) for width in widths)}; "
            "choose a --group-size that divides both"
        )
    torch.save(_checkpoint(source, architecture["head_dim"]), scratch / "checkpoint.pth")
    (scratch / "params.json").write_text(json.dumps(architecture))
    context_length = min(settings.context_length, config["max_position_embeddings"])
    return [
        "--model=llama3_1",  # the one class that takes all its settings from params.json
        f"--checkpoint={scratch / 'checkpoint.pth'}",
        f"--params={scratch / 'params.json'}",
        f"--metadata={json.dumps(_token_metadata(source, config))}",
        "--dtype-override=fp32",
        "--quantization_mode=4w",
        f"--group_size={settings.group_size}",
        f"--embedding-quantize=4,{settings.group_size}",
        "--use_kv_cache",
        # The exported bound on a call's tokens is one less than this.
        f"--max_seq_length={min(settings.chunk_length + 1, context_length)}",
        f"--max_context_length={context_length}",
    ]


def _architecture(config: dict[str, Any]) -> dict[str, Any]:
    if config.get("model_type") != "llama":
        raise Unusable(f"its model_type is {config.get('model_type')!r}; choose a 'llama'")
    if config.get("hidden_act", "silu") != "silu":
        raise Unusable(f"its activation is {config['hidden_act']}, where Llama's is silu")
    heads = config["num_attention_heads"]
    return {
        "dim": config["hidden_size"],
        "hidden_dim": config["intermediate_size"],
        "n_layers": config["num_hidden_layers"],
        "n_heads": heads,
        "n_kv_heads": config.get("num_key_value_heads") or heads,
        "head_dim": config.get("head_dim") or config["hidden_size"] // heads,
        "vocab_size": config["vocab_size"],
        "norm_eps": config["rms_norm_eps"],
        **_rotary_settings(config),
    }


def _rotary_settings(config: dict[str, Any]) -> dict[str, Any]:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    settings = {"rope_theta": float(rope.get("rope_theta") or config.get("rope_theta", 10_000))}
    kind = rope.get("rope_type") or rope.get("type", "default")
    if kind == "default":
        return settings
    if kind != "llama3" or not FIXED_ROPE_SCALING.items() <= rope.items():
        raise Unusable(f"ExecuTorch's Llama lacks its rotary scaling, {rope}")
    return settings | {
        "use_scaled_rope": True,
        "rope_scale_factor": rope["factor"],
        "high_freq_factor": rope["high_freq_factor"],
    }


def _token_metadata(source: Path, config: dict[str, Any]) -> dict[str, Any]:
    """A chat model often lists the token that ends a turn in its generation config alone."""
    generation = source / "generation_config.json"
    configs = [config, json.loads(generation.read_text()) if generation.exists() else {}]
    stops: set[Any] = set()
    for each in configs:
        ids = each.get("eos_token_id")
        stops.update(ids if isinstance(ids, list) else [ids])
    metadata = {"get_bos_id": config.get("bos_token_id"), "get_eos_ids": sorted(stops - {None})}
    return {name: value for name, value in metadata.items() if value not in (None, [])}


def _checkpoint(source: Path, head_size: int) -> dict[str, torch.Tensor]:
    shards = sorted(source.glob("model*.safetensors"))
    if not shards:
        raise Unusable("it has no weights in safetensors form")
    checkpoint = {}
    for shard in shards:
        for name, weight in safetensors.torch.load_file(shard).items():
            if name.endswith("rotary_emb.inv_freq"):  # a table that follows from the config
                continue
            match = WEIGHT_NAME.fullmatch(name)
            if not match or match[2] not in PART_NAMES or match[3] != "weight":
                raise Unusable(f"ExecuTorch's Llama has no place for its {name}")
            if match[2] in ("self_attn.q_proj", "self_attn.k_proj"):
                weight = _with_adjacent_pairs(weight, head_size)
            checkpoint[f"{match[1] or ''}{PART_NAMES[match[2]]}.weight"] = weight.float()
    checkpoint.setdefault("output.weight", checkpoint["tok_embeddings.weight"])
    return checkpoint


def _with_adjacent_pairs(weight: torch.Tensor, head_size: int) -> torch.Tensor:
    """Hugging Face rotates channel i of a head with i + half; Meta's form rotates neighbours."""
    return weight.view(-1, 2, head_size // 2, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def _required(path: Path) -> Path:
    if not path.exists():
        raise Unusable(f"it has no {path.name}")
    return path


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("model", nargs="?", default=DEFAULT_MODEL, help="a name on Hugging Face, or a folder")
    add("--out", type=Path, default=Path("build/chat"), help="the folder to write")
    add("--group-size", type=_positive, default=Settings.group_size, help="weights to a scale")
    add("--context", type=_positive, default=Settings.context_length, help="tokens in the cache")
    add("--chunk", type=_positive, default=Settings.chunk_length, help="tokens in one run")
    arguments = parser.parse_args()
    settings = Settings(arguments.group_size, arguments.context, arguments.chunk)

    # The exporter logs every operator that it meets, and warns of its own deprecated calls.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    try:
        source = fetch(arguments.model)
        print(f"Exporting {arguments.model}, which takes minutes...", file=sys.stderr)
        export(source, arguments.out, settings)
    except (Unusable, OSError) as error:
        sys.exit(f"{arguments.model}: {error}")
    model, tokenizer = (str(arguments.out / name) for name in ("model.pte", "tokenizer.json"))
    command = ["pteron", "generate", model, "--tokenizer", tokenizer, "--chat"]
    print(f"Talk to it with:\n  {shlex.join(command)}")


if __name__ == "__main__":
    main()
