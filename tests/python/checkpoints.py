"""Tiny random models as Hugging Face holds them, and the folders that `pteron.convert` makes."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

import decoders
import pteron
from harness import cached_folder

CONTEXT = 64
LANGUAGES = ("en", "de", "fr")
WINDOW_SECONDS = 2
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "initializer_range": 0.2,
}


def tokenizer(specials, frame=None, **named):
    """A token for each printable character, so that every text that a model makes is whole."""
    import tokenizers
    import transformers
    from tokenizers import decoders, models, pre_tokenizers, processors

    alphabet = ["Ġ", "Ċ", *map(chr, range(33, 127))]
    made = tokenizers.Tokenizer(models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    made.add_special_tokens(specials)
    if frame:
        framing = [(token, made.token_to_id(token)) for token in frame.split() if token != "$A"]
        made.post_processor = processors.TemplateProcessing(frame, special_tokens=framing)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=made, **named)


def model_of(auto_class, model_type, **settings):
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **settings)
    model = getattr(transformers, auto_class).from_config(config).eval()
    with torch.no_grad():
        for vector in (each for each in model.parameters() if each.dim() == 1):
            vector += torch.randn_like(vector) / 8  # gains and biases start out doing nothing
    return model


def write_llama(folder):
    words = tokenizer(["<|im_start|>", "<|im_end|>"], eos_token="<|im_end|>")
    words.chat_template = CHAT_TEMPLATE
    settings = SIZES | {"vocab_size": len(words), "max_position_embeddings": 8192}
    tokens = {"bos_token_id": None, "eos_token_id": words.eos_token_id}
    model = model_of("AutoModelForCausalLM", "llama", **settings, **tokens, num_key_value_heads=1)
    return model.bfloat16(), words


def write_t5(folder):
    words = tokenizer(["<pad>", "</s>"], "$A </s>", eos_token="</s>", pad_token="<pad>")
    model = model_of(
        "AutoModelForSeq2SeqLM",
        "t5",
        **{"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 2},
        vocab_size=len(words),
        initializer_factor=2.0,
        decoder_start_token_id=words.pad_token_id,
        pad_token_id=words.pad_token_id,
        eos_token_id=words.eos_token_id,
    )
    return model, words


def write_whisper(folder):
    import transformers

    names = (
        "endoftext",
        "startoftranscript",
        *LANGUAGES,
        "translate",
        "transcribe",
        "notimestamps",
    )
    words = tokenizer([f"<|{name}|>" for name in names], eos_token="<|endoftext|>")
    ids = {name: words.convert_tokens_to_ids(f"<|{name}|>") for name in names}
    words.add_tokens([f"<|{step / 50:.2f}|>" for step in range(50 * WINDOW_SECONDS + 1)])
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), ids["endoftext"])
    tokens["decoder_start_token_id"] = ids["startoftranscript"]
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 48}
    model = model_of(
        "AutoModelForSpeechSeq2Seq",
        "whisper",
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()},
        **tokens,
        d_model=32,
        init_std=0.4,
        vocab_size=len(words),
        max_source_positions=50 * WINDOW_SECONDS,
        max_target_positions=24,
    )
    model.generation_config = transformers.GenerationConfig(
        **tokens,
        max_length=24,
        is_multilingual=True,
        lang_to_id={f"<|{code}|>": ids[code] for code in LANGUAGES},
        task_to_id={task: ids[task] for task in ("transcribe", "translate")},
        no_timestamps_token_id=ids["notimestamps"],
        max_initial_timestamp_index=10,
        suppress_tokens=[3, 4, 5, *list(ids.values())[1:-1]],
        begin_suppress_tokens=[*range(48), ids["endoftext"]],
    )
    return model, words, transformers.WhisperFeatureExtractor(chunk_length=WINDOW_SECONDS)


def write_bert(folder):
    words = tokenizer(["[CLS]", "[SEP]", "[PAD]"], "[CLS] $A [SEP]", pad_token="[PAD]")
    steps = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    files = {
        "modules.json": [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for i, (kind, path) in enumerate(steps.items())
        ],
        "1_Pooling/config.json": {"word_embedding_dimension": 32, "pooling_mode_mean_tokens": True},
        "sentence_bert_config.json": {"max_seq_length": 40, "do_lower_case": False},
    }
    (folder / "1_Pooling").mkdir()
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))
    settings = SIZES | {"vocab_size": len(words), "max_position_embeddings": CONTEXT}
    return model_of("AutoModel", "bert", **settings, pad_token_id=words.pad_token_id), words


def write_vit(folder):
    import transformers

    labels = dict(enumerate(("boot", "coat", "dress", "sandal", "shirt")))
    settings = SIZES | {"image_size": 32, "patch_size": 8, "id2label": labels}
    processor = transformers.ViTImageProcessor(
        size={"height": 32, "width": 32}, image_mean=[0.4, 0.5, 0.6], image_std=[0.2, 0.3, 0.25]
    )
    return model_of("AutoModelForImageClassification", "vit", **settings), processor


WRITERS = {
    "llama": write_llama,
    "t5": write_t5,
    "whisper": write_whisper,
    "bert": write_bert,
    "vit": write_vit,
}


def checkpoint(name: str) -> Path:
    """One of `WRITERS`, or a family of `decoders`, which has no tokenizer."""

    def write(folder):
        for part in WRITERS[name](folder) if name in WRITERS else [decoders.decoder(name)]:
            part.save_pretrained(folder)

    key = version("transformers") + Path(decoders.__file__).read_text()
    return cached_folder(f"checkpoint-{name}", write, origin=checkpoint, key=key)


def converted(name: str, weights: str = "exact", context: int | None = None) -> Path:
    source = checkpoint(name)
    converter = sorted((Path(pteron.__file__).parent / "_convert").glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in converter)).hexdigest()

    def write(folder):
        pteron.convert(source, folder / name, weights=weights, context=context, quiet=True)

    label = f"converted-{name}-{weights}"
    return cached_folder(label, write, origin=converted, key=f"{source} {context} {digest}") / name


def original(name: str, auto_class: str):
    import transformers

    return getattr(transformers, auto_class).from_pretrained(checkpoint(name), dtype=torch.float32)


def original_tokenizer(name: str):
    import transformers

    return transformers.PreTrainedTokenizerFast.from_pretrained(checkpoint(name))


def tones(seconds: float, rate: int = 16000, seed: int = 0) -> np.ndarray:
    """Notes that swell and fade, and are the same at any rate."""
    time = np.arange(round(seconds * rate)) / rate
    notes = np.random.default_rng(seed).uniform((100, 0.1, 0), (3000, 1.5, 6), (24, 3))
    waves = (
        np.sin(2 * np.pi * pitch * time) * np.sin(swell * time + phase) ** 8
        for pitch, swell, phase in notes
    )
    return (sum(waves) / 24).astype(np.float32)


def transformers_transcript(samples: np.ndarray, **options) -> tuple[str, list]:
    """Its text, and the start, end and tokens of each segment that has any text."""
    import transformers

    is_long = len(samples) > 16000 * WINDOW_SECONDS
    whole = {"truncation": False, "padding": "longest", "return_attention_mask": True}
    extract = transformers.AutoFeatureExtractor.from_pretrained(checkpoint("whisper"))
    features = extract(
        samples, sampling_rate=16000, return_tensors="pt", **whole if is_long else {}
    )
    model = original("whisper", "AutoModelForSpeechSeq2Seq")
    result = model.generate(**features, task="transcribe", return_segments=True, **options)
    end, duration = model.generation_config.no_timestamps_token_id, len(samples) / 16000
    segments = [
        (
            min(float(each["start"]), duration),
            min(float(each["end"]), duration),
            [token for token in each["tokens"].tolist() if token <= end],
        )
        for each in result["segments"][0]
    ]
    tokens = [token for _, _, own in segments for token in own]
    text = original_tokenizer("whisper").decode(tokens, skip_special_tokens=True).strip()
    return text, [segment for segment in segments if segment[2]]
