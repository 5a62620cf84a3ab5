"""Which of a model's matrices `convert` rounds."""

import pytest
import torch
import transformers

from pteron._convert.weights import store_matrices

MODELS = {
    "more positions than tokens": (
        transformers.GPT2Config(vocab_size=16, n_positions=64, n_embd=32, n_layer=1, n_head=2),
        "wte",
        "wpe",
    ),
    "a router with a layer inside": (
        transformers.SwitchTransformersConfig(
            vocab_size=16, d_model=32, d_ff=32, num_layers=2, num_sparse_encoder_layers=1
        ),
        "shared",
        "encoder.block.1.layer.1.mlp.router.classifier",
    ),
}


@pytest.mark.parametrize(("config", "rounded", "kept"), MODELS.values(), ids=MODELS)
def test_positions_and_routers_are_not_rounded(config, rounded, kept):
    model = transformers.AutoModel.from_config(config)
    before = {name: model.get_submodule(name).weight.clone() for name in (rounded, kept)}
    store_matrices(model, "int4")
    assert not torch.equal(model.get_submodule(rounded).weight, before[rounded])
    assert torch.equal(model.get_submodule(kept).weight, before[kept])
