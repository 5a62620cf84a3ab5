"""`compare` and `profile` on tiny Hugging Face models."""

import functools

import pytest
import torch
import transformers
from torch.export import Dim

import pteron
from harness import cached_folder

WIDTH, HEADS, INNER = 32, 2, 48
SIZES = {
    "vocab_size": 50,
    "hidden_size": WIDTH,
    "num_hidden_layers": 1,
    "num_attention_heads": HEADS,
    "intermediate_size": INNER,
}


def module(name):
    torch.manual_seed(0)
    if name == "bert":
        return transformers.BertModel(transformers.BertConfig(**SIZES))
    if name == "llama":
        config = transformers.LlamaConfig(**SIZES, num_key_value_heads=1, use_cache=False)
        return transformers.LlamaForCausalLM(config)
    config = transformers.WhisperConfig(
        d_model=WIDTH,
        encoder_layers=1,
        encoder_attention_heads=HEADS,
        encoder_ffn_dim=INNER,
        num_mel_bins=8,
        max_source_positions=6,
    )
    return transformers.models.whisper.modeling_whisper.WhisperEncoder(config)


def batch(name, rows=3, length=7):
    generator = torch.Generator().manual_seed(length)
    if name == "whisper":
        return {"input_features": torch.randn(2, 8, 12, generator=generator)}
    ids = torch.randint(50, (rows, length), generator=generator)
    mask = torch.ones_like(ids)
    mask[-1, -2:] = 0
    types = {"token_type_ids": ids % 2} if name == "bert" else {}
    return transformers.BatchEncoding({"input_ids": ids, **types, "attention_mask": mask})


def exported(name):
    def write(folder):
        example = batch(name, 2, 5)
        axes = {0: Dim("rows", max=4), 1: Dim("length", max=16)}
        shapes = None if name == "whisper" else dict.fromkeys(example, axes)
        pteron.export(module(name), (), folder / "model.pte", shapes, kwargs=example, lineage=True)

    key = transformers.__version__
    return cached_folder(f"debug-{name}", write, origin=module, key=key) / "model.pte"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["bert", "llama", "whisper"])
def test_every_operator_that_computes_is_compared(name):
    report = pteron.compare(exported(name), kwargs=batch(name), reference=module(name))
    assert report.first_bad is None
    compared = {(value.instruction, value.node_id) for value in report.values}
    assert len(compared) == report.operators - report.uncompared
    left = {
        op.op
        for op in pteron.lineage.trace(exported(name)).operators
        if (op.instruction, op.node_id) not in compared
    }
    sizes = {"aten.sym_size.int", "executorch_prim.mul.Scalar"}
    assert left <= sizes | {"view", "aten.unsqueeze_copy.out", "aten.expand_copy.out"}
    assert report.uncompared <= 4  # Views that the operator after them reads straight through.


@pytest.mark.parametrize(
    ("name", "layer", "call"),
    [
        ("bert", "encoder.layer.0.attention.output.dense", "self.dense("),
        ("llama", "model.layers.0.self_attn.k_proj", "self.k_proj("),
    ],
)
def test_changed_weight_is_found_at_its_line(name, layer, call):
    changed = module(name)
    with torch.no_grad():
        changed.get_submodule(layer).weight *= 1.5
    report = pteron.compare(exported(name), tuple(batch(name).values()), reference=changed)
    assert report.first_bad.module == layer
    assert call in report.first_bad.sources[0].text
    assert report.rerun.bad


@functools.cache
def profile(name):
    return pteron.profile(exported(name), kwargs=batch(name), runs=1)


@pytest.mark.parametrize("name", ["bert", "llama"])
def test_attention_is_charged_to_its_product_and_line(name):
    [dispatch] = [d for d in profile(name).dispatches if d.kernel.startswith("attention")]
    main = dispatch.operators[0]
    assert (main.op, main.nodes) == ("aten::bmm.out", ("scaled_dot_product_attention",))
    assert "scaled_dot_product_attention(" in main.sources[0].text
    assert dispatch.input_shapes[0] == dispatch.shape == (3, 7, HEADS, WIDTH // HEADS)


def test_norms_and_merged_products_are_charged_to_their_work():
    charged = {(d.kernel, d.operators[0].op) for d in profile("llama").dispatches}
    assert {op for kernel, op in charged if kernel == "normalize"} == {"aten::mean.out"}
    assert {op for kernel, op in charged if kernel.startswith("mat")} <= {
        "aten::mm.out",
        "aten::bmm.out",
    }


def test_dispatch_has_the_shapes_of_its_layer():
    layer = module("bert").encoder.layer[0].intermediate.dense
    [dispatch] = profile("bert").dispatches_of("gelu")
    assert dispatch.input_shapes[:2] == ((3 * 7, WIDTH), layer.weight.T.shape)
    assert dispatch.shape == layer(torch.ones(3 * 7, WIDTH)).shape
