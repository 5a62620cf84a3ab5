"""Published models, from a name to an answer, against transformers."""

import numpy as np
import skimage.data
import torch
import transformers
from PIL import Image

import pteron
from checkpoints import tones
from harness import cached_folder


def converted(name):
    def write(folder):
        pteron.convert(name, folder / "model", quiet=True)

    return cached_folder(name.replace("/", "-"), write, origin=pteron.convert) / "model"


def original(name, auto_class):
    model = getattr(transformers, auto_class).from_pretrained(name, dtype=torch.float32)
    return model, transformers.AutoProcessor.from_pretrained(name)


def test_smollm2_chats():
    name, asked = "HuggingFaceTB/SmolLM2-135M-Instruct", [{"role": "user", "content": "Hello"}]
    model, words = original(name, "AutoModelForCausalLM")
    prompt = words.apply_chat_template(asked, add_generation_prompt=True, return_tensors="pt")
    said = model.generate(**prompt, max_new_tokens=12)[0, prompt["input_ids"].shape[1] :]
    reply = pteron.load(converted(name)).chat().reply(asked, max_tokens=12)
    assert "".join(reply) == words.decode(said, skip_special_tokens=True)


def test_flan_t5_translates():
    name, text = "google/flan-t5-small", "Translate to German: The house is small."
    model, words = original(name, "AutoModelForSeq2SeqLM")
    said = model.generate(**words(text, return_tensors="pt"), max_new_tokens=20)[0]
    reply = pteron.load(converted(name)).generator().generate(text, max_tokens=20)
    assert "".join(reply) == words.decode(said, skip_special_tokens=True)


def test_whisper_hears_what_transformers_does():
    name, samples = "openai/whisper-tiny", tones(8)
    model, processor = original(name, "AutoModelForSpeechSeq2Seq")
    features = processor(samples, sampling_rate=16000, return_tensors="pt")
    said = model.generate(**features, language="en", task="transcribe")[0]
    heard = pteron.load(converted(name)).transcribe(samples, language="en")
    assert heard.text == processor.decode(said, skip_special_tokens=True).strip()


def test_minilm_embeds():
    from sentence_transformers import SentenceTransformer

    name, texts = "sentence-transformers/all-MiniLM-L6-v2", ["A cat.", "Über 東京!", "word " * 999]
    expected = SentenceTransformer(name, device="cpu").encode(texts)
    np.testing.assert_allclose(pteron.load(converted(name)).embed(texts), expected, atol=1e-5)


def test_vit_names_a_cat():
    name = "google/vit-base-patch16-224"
    _, processor = original(name, "AutoModelForImageClassification")
    model = pteron.load(converted(name))
    (logits,) = model.run(**processor(Image.fromarray(skimage.data.chelsea()), return_tensors="pt"))
    assert model.metadata["labels"][logits.argmax()].endswith("cat")
