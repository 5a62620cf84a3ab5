"""Random models of real sizes, as `pteron.convert` writes them."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

import pteron
from bench import llama_sizes, weights, wrapped, zoo
from pteron._convert.weights import store_matrices

WHISPER_WORDS = 50_257
WHISPER_SPECIALS = (
    "endoftext",
    "startoftranscript",
    "en",
    "translate",
    "transcribe",
    "notimestamps",
)
WHISPER_VOCABULARY = 51_865
WHISPER_PROMPT = 4


def export_decoder(name: str, format_: Any, folder: Path) -> None:
    model = wrapped.build(name)
    words = _tokenizer(model.config.vocab_size)
    words.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    _convert([model, words], folder, weights=format_, context=llama_sizes.CONTEXT)
    store_matrices(model.float().requires_grad_(False), format_)
    # Rounding to bfloat16 has changed the frequencies, which a checkpoint does not hold.
    model.model.rotary_emb = type(model.model.rotary_emb)(model.config)
    cases = [
        zoo.Case([case.inputs[0], case.inputs[1][:1]], [case.outputs[0][:, -1:]])
        for case in wrapped.eager_cases(model)
    ]
    zoo.write_cases(folder, cases)


def whisper() -> Any:
    """It never ends its text, so each recording gives `zoo.SPOKEN_TOKENS`."""
    ids = {name: WHISPER_WORDS + index for index, name in enumerate(WHISPER_SPECIALS)}
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), ids["endoftext"])
    tokens["decoder_start_token_id"] = ids["startoftranscript"]
    sizes = {"layers": 12, "attention_heads": 12, "ffn_dim": 3072}
    config = transformers.WhisperConfig(
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()},
        **tokens,
        d_model=768,
        vocab_size=WHISPER_VOCABULARY,
    )
    model = transformers.WhisperForConditionalGeneration(config).eval().requires_grad_(False)
    weights.draw_parameters(model)
    model.generation_config = transformers.GenerationConfig(
        **tokens,
        max_length=WHISPER_PROMPT + zoo.SPOKEN_TOKENS,
        is_multilingual=True,
        lang_to_id={"<|en|>": ids["en"]},
        task_to_id={task: ids[task] for task in ("transcribe", "translate")},
        no_timestamps_token_id=ids["notimestamps"],
        suppress_tokens=list(ids.values()),
    )
    return model.half()


def export_whisper(folder: Path) -> None:
    words = _tokenizer(WHISPER_WORDS)
    words.add_tokens([f"<|{name}|>" for name in WHISPER_SPECIALS], special_tokens=True)
    _convert([whisper(), words, transformers.WhisperFeatureExtractor()], folder)


def _tokenizer(size: int) -> Any:
    model = tokenizers.models.WordLevel({f"w{index}": index for index in range(size)}, "w0")
    words = tokenizers.Tokenizer(model)
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words)


def _convert(parts: Sequence[Any], folder: Path, **options: Any) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as checkpoint, torch.no_grad():
        for part in parts:
            part.save_pretrained(checkpoint)
        pteron.convert(checkpoint, folder, **options)
