"""The folders that `pteron convert` makes, each with what the original model gives."""

import json
from pathlib import Path

import numpy as np
import soundfile
import torch
import transformers
from PIL import Image
from sentence_transformers import SentenceTransformer

import checkpoints

RATE = 16000
NEW_TOKENS = 8


def continuation(model, **inputs) -> list[int]:
    """Greedy, with any stop token left out."""
    made = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)[0].tolist()
    skipped = 1 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
    return [token for token in made[skipped:] if token != model.generation_config.eos_token_id]


def exchange(model, words, prompt: str, ids: list[int]) -> dict:
    tokens = continuation(model, input_ids=torch.tensor([ids]))
    text = words.decode(tokens, skip_special_tokens=True)
    return {"prompt": prompt, "ids": ids, "tokens": tokens, "text": text}


def llama(folder: Path) -> dict:
    model = checkpoints.original("llama", "AutoModelForCausalLM")
    words = checkpoints.original_tokenizer("llama")

    def plain(prompt: str) -> dict:
        return exchange(model, words, prompt, words.encode(prompt))

    def chat(question: str, *earlier: dict) -> dict:
        messages = [*earlier, {"role": "user", "content": question}]
        turn = words.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        return exchange(model, words, question, words.encode(turn))

    return {
        "plain": plain("Once upon"),
        "story": plain("Once upon a time"),
        "chat": chat("Why?"),
        "brief": chat("Why is the sky blue?", {"role": "system", "content": "Be brief."}),
    }


def t5(folder: Path) -> list[dict]:
    model = checkpoints.original("t5", "AutoModelForSeq2SeqLM")
    words = checkpoints.original_tokenizer("t5")
    prompts = ("translate: The house is wonderful.", "Why?")
    return [exchange(model, words, prompt, words.encode(prompt)) for prompt in prompts]


def transcript(samples: np.ndarray, **options) -> dict:
    text, segments = checkpoints.transformers_transcript(samples, **options)
    words = checkpoints.original_tokenizer("whisper")
    spelled = [words.decode(own, skip_special_tokens=True).strip() for _, _, own in segments]
    return {
        "text": text,
        "segments": [
            {"start": start, "end": end, "text": said, "tokens": own}
            for (start, end, own), said in zip(segments, spelled, strict=True)
        ],
        "duration": len(samples) / RATE,
    }


def untimed_transcript(model, words, features, duration: float, language: str = "") -> dict:
    """Whisper's own `generate` would cut at the timestamps that a random model says unasked."""
    language = language or words.decode(model.detect_language(features))
    prompt = words.encode(f"<|startoftranscript|>{language}<|transcribe|><|notimestamps|>")
    made = transformers.GenerationMixin.generate(
        model, features, decoder_input_ids=torch.tensor([prompt])
    )
    tokens = [token for token in made[0].tolist() if token < words.eos_token_id]
    text = words.decode(tokens).strip()
    return {
        "text": text,
        "segments": [{"start": 0, "end": duration, "text": text, "tokens": tokens}],
        "language": language.strip("<|>"),
        "duration": duration,
    }


def write_recordings(folder: Path, long: np.ndarray) -> None:
    """The first holds exactly these samples, as the mean of its two channels."""
    soundfile.write(folder / "long.wav", np.stack([2 * long, 0 * long], 1), RATE, "FLOAT")
    soundfile.write(folder / "silent.wav", np.zeros(RATE), RATE)
    soundfile.write(folder / "empty.wav", np.zeros(0), RATE)
    soundfile.write(folder / "endless.flac", np.tile(long, 8), RATE)
    for form in ("flac", "mp3", "ogg"):
        soundfile.write(folder / f"short.{form}", checkpoints.tones(1.5, 44100), 44100)


def whisper(folder: Path) -> dict:
    """The short clip fills its window, since transformers would go on to transcribe padding."""
    long, short = checkpoints.tones(7), checkpoints.tones(checkpoints.WINDOW_SECONDS, seed=1)
    model = checkpoints.original("whisper", "AutoModelForSpeechSeq2Seq")
    words = checkpoints.original_tokenizer("whisper")
    extract = transformers.AutoFeatureExtractor.from_pretrained(checkpoints.checkpoint("whisper"))
    features = extract(short, sampling_rate=RATE, return_tensors="pt").input_features
    for name, array in {"long": long, "short": short, "features": features.numpy()}.items():
        np.save(folder / f"{name}.npy", np.ascontiguousarray(array))
    write_recordings(folder, long)

    ids = [model.config.decoder_start_token_id]
    for _ in range(4):
        ids.append(int(model(features, None, torch.tensor([ids])).logits[0, -1].argmax()))
    return {
        "long": transcript(long, return_timestamps=True),
        "short": untimed_transcript(model, words, features, len(short) / RATE),
        "english": untimed_transcript(model, words, features, len(short) / RATE, "<|en|>"),
        "timed": transcript(short, return_timestamps=True, language="fr") | {"language": "fr"},
        "afterFeatures": ids,
    }


def bert(folder: Path) -> dict:
    """The model takes 38 characters, so the last text has a whole part and one of 10."""
    model = SentenceTransformer(str(checkpoints.checkpoint("bert")), device="cpu")
    long = "A text that is longer than the model can take in"
    texts = ["A cat.", "", "Two dogs run through a field.", "No", long]
    joined = np.average(model.encode([long[:38], long[38:]]), axis=0, weights=[40, 12])
    return {
        "texts": texts,
        "vectors": model.encode(texts).tolist(),
        "pair": model.encode(["A cat.", "Two dogs."]).tolist(),
        "joined": (joined / np.linalg.norm(joined)).tolist(),
    }


def vit(folder: Path) -> dict:
    noise = np.random.default_rng(0).integers(256, size=(18, 30, 3), dtype=np.uint8)
    picture = Image.fromarray(noise).resize((150, 90), Image.Resampling.NEAREST)
    picture.save(folder / "picture.png")
    prepare = transformers.AutoImageProcessor.from_pretrained(checkpoints.checkpoint("vit"))
    model = checkpoints.original("vit", "AutoModelForImageClassification")
    chances = model(**prepare(picture, return_tensors="pt")).logits[0].softmax(0).tolist()
    return {model.config.id2label[index]: chance for index, chance in enumerate(chances)}


def write_folders(root: Path) -> None:
    for expect in (llama, t5, whisper, bert, vit):
        folder = root / f"converted-{expect.__name__}"
        folder.mkdir(parents=True)
        for file in checkpoints.converted(expect.__name__).iterdir():
            (folder / file.name).symlink_to(file)
        (folder / "expected.json").write_text(json.dumps(expect(folder)))
