"""Real tokenizers. These are downloaded, so only `make conformance` names this file."""

from pathlib import Path

import pytest
from agreement import assert_same_ids, assert_same_text
from huggingface_hub import hf_hub_download
from texts import varied_texts
from transformers import AutoTokenizer

ENCODER_MODELS = [
    "google-t5/t5-small",
    "google/flan-t5-small",
    "facebook/bart-large-cnn",
    "FacebookAI/xlm-roberta-base",
]
# Their tokens can stand in several orders with the same score.
RUNS = [letter * size for letter in ".-=*_!0az" for size in range(1, 40)]


def assert_agrees(path):
    content = Path(path).read_bytes()
    assert_same_ids(content, varied_texts(10_000, seed=1) + RUNS)
    assert_same_text(content, varied_texts(2_000, seed=2))


@pytest.mark.parametrize(
    "model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", *ENCODER_MODELS]
)
def test_a_published_tokenizer_agrees(model):
    assert_agrees(hf_hub_download(model, "tokenizer.json"))


@pytest.mark.parametrize("model", ENCODER_MODELS)
def test_what_transformers_saves_agrees(model, tmp_path):
    AutoTokenizer.from_pretrained(model).save_pretrained(tmp_path)
    assert_agrees(tmp_path / "tokenizer.json")
