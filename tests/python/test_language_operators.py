"""The operators of language models, at sizes that no real model has.

Where the exporter has no pattern for an operator, a case calls it only while it is exported. The
expected values always come from plain PyTorch.
"""

import collections
import importlib

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported, integers
from tolerances import assert_outputs

pytestmark = pytest.mark.usefixtures("limits")


def exporter_ops(namespace):
    """A namespace of `torch.ops`, which is empty until a slow import fills it."""
    modules = {
        "et_vk": "executorch.backends.vulkan.custom_ops_lib",
        "llama": "executorch.extension.llm.custom_ops.custom_ops",
        "torchao": "torchao.quantization.quant_primitives",
    }
    importlib.import_module(modules[namespace])
    return getattr(torch.ops, namespace)


def operator_counts(model):
    counts = collections.Counter()
    for operator in model.methods["forward"].operators:
        counts[operator.name.removesuffix(".default")] += operator.count
    return counts


class FourBitMatrix(nn.Module):
    def __init__(self, rows, columns, group_size):
        super().__init__()
        self.group_size = group_size
        self.levels = nn.Buffer(integers(rows, columns, low=-8, high=8, dtype=torch.int8))
        self.scales = nn.Buffer(torch.rand(rows, columns // group_size) + 0.1)
        self.zeros = nn.Buffer(torch.zeros_like(self.scales, dtype=torch.int8))

    def forward(self):
        if torch.compiler.is_exporting():
            return exporter_ops("torchao").dequantize_affine(
                self.levels, [1, self.group_size], self.scales, self.zeros, torch.int8, -8, 7
            )
        return self.levels * self.scales.repeat_interleave(self.group_size, 1)


class FourBitLinears(Case):
    # Outputs, inputs and group size.
    SIZES = (
        *((4, 8, 8), (36, 40, 8), (20, 72, 24), (132, 96, 96), (12, 20, 4), (28, 36, 12)),
        *((68, 160, 32), (260, 192, 64), (44, 1152, 128), (8, 2304, 256)),
    )
    dynamic_shapes = ({0: Dim("rows", min=1, max=140)},)

    def __init__(self):
        super().__init__()
        self.matrices = nn.ModuleList(FourBitMatrix(*size) for size in self.SIZES)
        self.biases = nn.ParameterList(torch.randn(outputs) * 9 for outputs, _, _ in self.SIZES)

    def examples(self):
        for rows in (140, 1, 2, 3, 7, 16, 33, 129, 1):
            yield (torch.randn(rows, 2304),)

    def forward(self, x):
        return {
            f"{size}": functional.linear(x[:, : size[1]], matrix(), bias if index % 2 else None)
            for index, (size, matrix, bias) in enumerate(
                zip(self.SIZES, self.matrices, self.biases, strict=True)
            )
        }


class FourBitEmbeddings(Case):
    SIZES = ((37, 32, 32), (37, 96, 24), (53, 160, 8), (41, 64, 4))
    dynamic_shapes = ({1: Dim("tokens", min=1, max=45)},)

    def __init__(self):
        super().__init__()
        self.tables = nn.ModuleList(FourBitMatrix(*size) for size in self.SIZES)
        self.high_first = nn.Buffer(integers(37, 48, low=0, high=256, dtype=torch.uint8))
        self.scales = nn.Buffer(torch.rand(37, 6) + 0.1)

    def examples(self):
        yield (integers(2, 45, low=0, high=37),)
        yield (torch.tensor([[0], [36]]),)
        yield (integers(2, 7, low=0, high=37),)

    def forward(self, ids):
        results = {
            f"{size}": functional.embedding(ids, table())
            for size, table in zip(self.SIZES, self.tables, strict=True)
        }
        return results | {"high nibble first": self.older_form(ids)}

    def older_form(self, ids):
        if torch.compiler.is_exporting():
            return exporter_ops("et_vk").embedding_q4gsw(
                self.high_first, self.scales, 16, ids, False
            )
        levels = torch.stack([self.high_first >> 4, self.high_first & 15], -1).flatten(1) - 8.0
        return (levels * self.scales.repeat_interleave(16, 1))[ids]


class RmsNorms(Case):
    WIDTHS = (1, 3, 20, 65, 576, 1030)
    dynamic_shapes = ({1: Dim("tokens", min=1, max=19)},)

    def __init__(self):
        super().__init__()
        self.gains = nn.ParameterList(torch.randn(width) for width in self.WIDTHS)

    def examples(self):
        # At the smallest scale, epsilon outweighs the mean square.
        for tokens, scale in ((19, 1), (1, 100), (6, 1e-3), (2, 0)):
            yield (torch.randn(2, tokens, 1030) * scale,)

    def forward(self, x):
        results = {}
        for width, gain in zip(self.WIDTHS, self.gains, strict=True):
            part = x[..., :width]
            root = torch.rsqrt((part * part).mean(-1, keepdim=True) + 1e-5)
            results[f"width {width}"] = part * root * gain
        return results


def heads_of(x, first, heads, size):
    """[B, S, heads, size] from the channels of `x` that start at `first`."""
    return x[..., first : first + heads * size].unflatten(-1, (heads, size))


def turned_pairs(x, cos, sin):
    pairs = torch.view_as_complex(x.unflatten(-1, (-1, 2)).clone())
    return torch.view_as_real(pairs * torch.complex(cos, sin)).flatten(-2)


def turned_halves(x, cos, sin):
    turned, passed = x[..., : cos.shape[-1]], x[..., cos.shape[-1] :]
    first, second = turned.chunk(2, -1)
    return torch.cat([turned * cos + torch.cat([-second, first], -1) * sin, passed], -1)


class Rotations(Case):
    # Heads of queries and of keys, a head's size, and how much of it the half-split form turns.
    SIZES = ((1, 1, 2, 2), (3, 1, 6, 4), (5, 5, 20, 10), (4, 2, 64, 64))
    dynamic_shapes = ({1: Dim("tokens", min=1, max=11)}, {0: Dim("position", min=0, max=29)})

    def __init__(self):
        super().__init__()
        self.cos = nn.ParameterList(torch.randn(40, size[3]) for size in self.SIZES)
        self.sin = nn.ParameterList(torch.randn(40, size[3]) for size in self.SIZES)

    def examples(self):
        for tokens, position in ((11, 29), (1, 0), (1, 29), (4, 17), (11, 3)):
            yield torch.randn(2, tokens, 300), torch.empty(position)

    def forward(self, x, past):
        position = past.shape[0]
        results = {}
        for size, *tables in zip(self.SIZES, self.cos, self.sin, strict=True):
            q, k = heads_of(x, 0, size[0], size[2]), heads_of(x, 7, size[1], size[2])
            cos, sin = x[0, :, : size[2] // 2], x[1, :, : size[2] // 2]
            results |= {
                f"adjacent {size}": self.adjacent(q, k, cos, sin),
                f"halves {size}": self.halves(q, k, *tables, position),
                f"interleaved {size}": [self.interleaved(x[..., : size[2]], cos, sin)],
            }
        return {f"{name}[{i}]": y for name, ys in results.items() for i, y in enumerate(ys)}

    def adjacent(self, q, k, cos, sin):
        if torch.compiler.is_exporting():
            return exporter_ops("et_vk").apply_rotary_emb(q, k, cos, sin)
        return [turned_pairs(x, cos[:, None], sin[:, None]) for x in (q, k)]

    def halves(self, q, k, cos, sin, position):
        if torch.compiler.is_exporting():
            return exporter_ops("et_vk").apply_rotary_emb_hf(q, k, cos, sin, position)
        rows = slice(position, position + q.shape[1])
        return [turned_halves(x, cos[rows, None], sin[rows, None]) for x in (q, k)]

    def interleaved(self, x, cos, sin):
        if torch.compiler.is_exporting():
            table = torch.stack([cos, sin], -1)
            return exporter_ops("et_vk").apply_rotary_emb_interleaved(x, table)
        return turned_pairs(x, cos, sin)


class AttentionByHead(Case):
    SIZES = ((1, 4), (3, 7), (2, 40))
    dynamic_shapes = (
        {1: Dim("queries", min=1, max=21)},
        {1: Dim("keys", min=1, max=270)},
    )

    def examples(self):
        for queries, keys in ((21, 270), (1, 1), (1, 129), (5, 128), (17, 3), (2, 257)):
            yield torch.randn(2, queries, 90), torch.randn(2, keys, 90)

    def forward(self, x, memory):
        mask = x[:, None, :, :1] * memory[:, None, None, :, 0]
        results = {}
        for heads, size in self.SIZES:
            q, k, v = (
                heads_of(source, first, heads, size).transpose(1, 2)
                for source, first in ((x, 0), (memory, 1), (memory, 9))
            )
            results[f"{heads} of {size}"] = self.attend(q, k, v, None, None)
            results[f"{heads} of {size}, masked and scaled"] = self.attend(q, k, v, mask, 0.7)
        return results

    def attend(self, q, k, v, mask, scale):
        if torch.compiler.is_exporting():
            return exporter_ops("et_vk").sdpa(q, k, v, mask, scale)
        return functional.scaled_dot_product_attention(q, k, v, mask, scale=scale)


class KvCache(nn.Module):
    def __init__(self, context, heads, size):
        super().__init__()
        self.keys = nn.Buffer(torch.zeros(1, context, heads, size))
        self.values = nn.Buffer(torch.zeros(1, context, heads, size))

    def forward(self, q, k, v, position, scale):
        if torch.compiler.is_exporting():
            llama = exporter_ops("llama")
            llama.update_cache(k, self.keys, position)
            llama.update_cache(v, self.values, position)
            return llama.custom_sdpa(q, self.keys, self.values, position, None, 0.0, True, scale)
        end = position + q.shape[1]
        self.keys[:, position:end], self.values[:, position:end] = k, v
        q, k, v = (x.transpose(1, 2) for x in (q, self.keys[:, :end], self.values[:, :end]))
        visible = torch.ones(end - position, end, dtype=torch.bool).tril(position)
        heads = functional.scaled_dot_product_attention(
            q, k, v, visible, scale=scale, enable_gqa=True
        )
        return heads.transpose(1, 2)


class CachedAttention(Case):
    # Heads of queries and of keys, a head's size, and the scale.
    SIZES = ((1, 1, 4, None), (3, 3, 7, 0.9), (6, 2, 20, None), (5, 1, 64, 0.2), (2, 1, 136, None))
    CONTEXT = 300
    dynamic_shapes = ({1: Dim("tokens", min=1, max=70)}, None)

    def __init__(self):
        super().__init__()
        self.caches = nn.ModuleList(KvCache(self.CONTEXT, *size[1:3]) for size in self.SIZES)

    def examples(self):
        # Steps and chunks cross 128 and 256, fill the cache, and then go back over it.
        position = 0
        for tokens in (70, 1, 56, 1, 1, 1, 3, 70, 52, 1, 1, 1, 41, 1):
            yield self.call(tokens, position)
            position += tokens
        yield from (self.call(20, 120), self.call(1, 140), self.call(1, 0), self.call(1, 299))

    def call(self, tokens, position):
        return torch.randn(1, tokens, 400), torch.tensor([position])

    def forward(self, x, start):
        position = start[0].item()
        torch._check(position >= 0)
        results = {}
        for (heads, kv_heads, size, scale), cache in zip(self.SIZES, self.caches, strict=True):
            q, k, v = (
                heads_of(x, first, count, size).contiguous()
                for first, count in ((0, heads), (101, kv_heads), (250, kv_heads))
            )
            results[f"{heads}/{kv_heads} of {size}"] = cache(q, k, v, position, scale)
        return results


OPERATORS = {
    FourBitLinears: {"et_vk.linear_q4gsw": 10},
    FourBitEmbeddings: {"et_vk.embedding_q4gsw": 5},
    RmsNorms: {"et_vk.rms_norm": 6},
    Rotations: {
        "et_vk.apply_rotary_emb": 4,
        "et_vk.apply_rotary_emb_hf": 4,
        "et_vk.apply_rotary_emb_interleaved": 4,
    },
    AttentionByHead: {"et_vk.sdpa": 6},
    CachedAttention: {"sdpa_with_kv_cache": 5},
}


@pytest.mark.parametrize("case", OPERATORS)
def test_vulkan_operators_match_pytorch(case):
    with pteron.load(exported(case(), "vulkan")) as model:
        counts = operator_counts(model)
        assert {name: counts[name] for name in OPERATORS[case]} == OPERATORS[case]
        assert_matches(model, case())


def test_portable_cached_attention_matches_pytorch():
    with pteron.load(exported(CachedAttention())) as model:
        assert_matches(model, CachedAttention())


@pytest.mark.parametrize("bad_id", [37, -1])
def test_an_id_outside_a_table_is_refused(bad_id):
    with pteron.load(exported(FourBitEmbeddings(), "vulkan")) as model:
        with pytest.raises(pteron.ArgumentError, match=str(bad_id)):
            model.run([[0], [bad_id]])
        assert_matches(model, FourBitEmbeddings())


def test_reset_empties_the_cache(load):
    case = CachedAttention()
    model = load(case)
    assert_matches(model, case)
    model.reset()
    assert_matches(model, CachedAttention(), [case.call(2, 200)])


def test_a_new_position_allocates_nothing(load):
    case = CachedAttention()
    model = load(case)
    assert_matches(model, case, [case.call(1, 0)])
    for position in (1, 2, 127, 128, 129, 255, 256, 299):
        assert_matches(model, case, [case.call(1, position)])
        assert model.last_run.allocations == 0, position


@pytest.mark.parametrize(("tokens", "position"), [(1, 300), (5, 296), (1, -1), (1, 2**31 - 1)])
def test_a_position_outside_the_cache_leaves_it_as_it_was(load, tokens, position):
    case = CachedAttention()
    model = load(case)
    assert_matches(model, case, [case.call(70, 0), case.call(9, 290)])
    with pytest.raises(pteron.ArgumentError):
        model.run(*case.call(tokens, position))
    assert_matches(model, case, [case.call(1, 299)])


def test_a_half_cache_only_rounds_keys_and_values(delegate):
    case = CachedAttention()
    path = exported(case, delegate)
    with pteron.load(path, half_cache=True) as half, pteron.load(path) as full:
        for x, start in case.inputs():
            exact_in_half = x.half().float()
            assert_outputs(half.run(exact_in_half, start), case.expected(exact_in_half, start))
        full.run(x, start)
        assert half.last_run.state_bytes < 0.6 * full.last_run.state_bytes
