"""A tiny random BERT against sentence-transformers."""

import json

import numpy as np
import pytest
import torch

import pteron
from checkpoints import checkpoint, converted

TEXTS = ["a sentence", "", "A longer one, which fills more than a step.", "word " * 500, "x"]


@pytest.fixture(scope="module")
def model():
    with pteron.load(converted("bert")) as model:
        yield model


def encode(texts):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(checkpoint("bert")), device="cpu").encode(texts)


def test_texts_of_any_length_in_any_number(model):
    texts = TEXTS + [f"text {number}" for number in range(300)]
    vectors = model.embed(iter(texts))
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, encode(texts), atol=1e-5)
    np.testing.assert_allclose(model.embed(TEXTS[0]), vectors[0], atol=1e-6)
    assert model.embed([]).shape == (0, 32)


def test_a_long_text_can_be_the_mean_of_its_parts(model):
    parts = ["a" * 38, "b" * 38]
    mean = encode(parts).mean(0)
    vectors = model.embed(["x", "".join(parts)], truncate=False)
    np.testing.assert_allclose(vectors, [encode("x"), mean / np.linalg.norm(mean)], atol=1e-5)


def test_a_tokenizers_tensors_go_in_by_name(model):
    batch = {"attention_mask": np.array([[1, 1, 1, 0]]), "input_ids": np.array([[96, 89, 97, 98]])}
    np.testing.assert_allclose(model.run(**batch)[1], encode(["x"]), atol=1e-5)


@pytest.mark.parametrize(
    "mode", ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
)
def test_each_pooling_is_sentence_transformers(tmp_path, mode):
    from sentence_transformers.sentence_transformer import modules

    from pteron._convert.pooling import Pooling

    steps = [modules.Pooling(8, mode), modules.Dense(8, 4)]
    listed = [{"type": type(step).__name__, "path": str(i)} for i, step in enumerate(steps)]
    (tmp_path / "modules.json").write_text(json.dumps(listed))
    hidden, mask = torch.randn(3, 5, 8), (torch.arange(5) < torch.tensor([[5], [1], [3]])).long()
    features = {"token_embeddings": hidden, "attention_mask": mask}
    for index, step in enumerate(steps):
        (tmp_path / str(index)).mkdir()
        step.save(str(tmp_path / str(index)))
        features = step(features)
    pooled = Pooling(tmp_path, is_causal=False)(hidden, mask)
    torch.testing.assert_close(pooled, features["sentence_embedding"])


def test_what_is_no_text_or_no_encoder(model):
    with pytest.raises(pteron.ArgumentError, match="text 1 is a bytes"):
        model.embed(["a", b"b"])
    with pytest.raises(pteron.ArgumentError, match="cannot embed None"):
        model.embed(None)
    with pytest.raises(pteron.UnsupportedError, match="no embeddings"):
        pteron.load(converted("llama")).embed(["a"])
