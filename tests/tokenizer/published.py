"""Real tokenizers. These are downloaded, so only `make conformance` names this file."""

from pathlib import Path

import pytest
from agreement import assert_same_ids, assert_same_text
from huggingface_hub import hf_hub_download
from texts import varied_texts


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_a_published_tokenizer_agrees(model):
    content = Path(hf_hub_download(model, "tokenizer.json")).read_bytes()
    assert_same_ids(content, varied_texts(10_000, seed=1))
    assert_same_text(content, varied_texts(2_000, seed=2))
