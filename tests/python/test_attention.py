"""Attention that an exporter spells out, which runs as one kernel where that gives the same."""

import pytest
import torch
from torch.export import Dim
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported


class Attention(Case):
    time = Dim("time", min=1, max=150)
    dynamic_shapes = ({2: time}, {2: time}, {2: time}, {0: time, 1: time})

    def examples(self):
        for time in (150, 1, 7):
            mask = torch.randn(time, time).masked_fill(torch.rand(time, time) < 0.3, -torch.inf)
            mask[time // 2] = -torch.inf
            yield *(torch.randn(2, 3, time, width) for width in (10, 10, 6)), mask

    def forward(self, q, k, v, mask):
        weights = (q.sin() @ k.mT).softmax(-1)
        return {
            "plain": functional.scaled_dot_product_attention(q, k, v),
            "masked": functional.scaled_dot_product_attention(q, k, v, mask, scale=0.2),
            "causal": functional.scaled_dot_product_attention(q, k, v, is_causal=True),
            "by hand": (q @ k.mT / 3).softmax(-1) @ v,
            "over queries": (q.cos() @ k.mT).softmax(-2) @ v,
            "weights": weights,
            "with its weights": weights @ v,
        }


def test_attention_matches_pytorch(check):
    check(Attention())


class Plain(Case):
    def examples(self):
        yield tuple(torch.randn(2, 3, 20, 8) for _ in range(3))

    def forward(self, q, k, v):
        return {"plain": functional.scaled_dot_product_attention(q, k, v)}


@pytest.mark.parametrize("delegate", [None, "vulkan"])
def test_attention_is_one_dispatch(delegate):
    case = Plain()
    model = pteron.load(exported(case, delegate))
    (inputs,) = case.inputs()
    (output,) = model.run(*inputs)
    torch.testing.assert_close(torch.from_numpy(output), case(*inputs)["plain"])
    assert model.last_run.dispatches == 1


class Wide(Plain):
    """It takes the most workgroup memory, and the largest team."""

    def examples(self):
        yield tuple(torch.randn(1, 4, 64, 128) for _ in range(3))

    def forward(self, q, k, v):
        return super().forward(q, k, v) | {"one long row": q.flatten().softmax(0)}


def test_wide_heads_match_pytorch(limits):
    with pteron.load(exported(Wide())) as model:
        assert_matches(model, Wide())


class ShortSentences(Plain):
    """Heads enough to fill a GPU, each with a few more queries than one block holds."""

    def examples(self):
        yield tuple(torch.randn(128, 12, 6, 8) for _ in range(3))


def test_many_heads_of_few_queries_match_pytorch(limits):
    with pteron.load(exported(ShortSentences())) as model:
        assert_matches(model, ShortSentences())
