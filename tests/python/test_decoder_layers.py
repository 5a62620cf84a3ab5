"""The layers of language models, as people spell them in plain operators."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported

pytestmark = pytest.mark.usefixtures("limits")

HEADS, KEY_HEADS, WIDTH, CONTEXT, CHUNK = 4, 2, 8, 80, 20
TOKENS = Dim("tokens", min=1, max=CHUNK)
CHUNKS = (5, 1, 1, CHUNK, 1, 17, 3, CHUNK, 1)


def kernels(case, inputs):
    return [each.kernel for each in pteron.profile(exported(case), inputs, runs=1).dispatches]


def negate_a_half(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos.repeat(1, 2) + torch.cat((-second, first), -1) * sin.repeat(1, 2)


def turn_halves(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)


def turn_neighbours(x, cos, sin):
    real, imaginary = x.unflatten(-1, (-1, 2)).unbind(-1)
    turned = real * cos - imaginary * sin, real * sin + imaginary * cos
    return torch.stack(turned, -1).flatten(-2)


def negate_every_other(x, cos, sin):
    across = torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    return x * cos.repeat_interleave(2, -1) + across * sin.repeat_interleave(2, -1)


def turn_a_part(x, cos, sin):
    return torch.cat((negate_a_half(x[..., :4], cos[:, :2], sin[:, :2]), x[..., 4:]), -1)


def put(cache, at, rows):
    cache[:, :, at] = rows


WRITES = {
    "index_copy": lambda cache, at, rows: cache.index_copy_(2, at, rows),
    "index_put": put,
    "scatter": lambda cache, at, rows: cache.scatter_(2, at[:, None].expand_as(rows), rows),
}


class Attention(nn.Module):
    def __init__(self, sees, write="index_copy", rotate=None, cap=None):
        super().__init__()
        self.sees, self.write, self.rotate, self.cap = sees, WRITES[write], rotate, cap
        self.keys, self.values = (
            nn.Buffer(torch.zeros(1, KEY_HEADS, CONTEXT, WIDTH)) for _ in range(2)
        )

    def forward(self, q, k, v, at):
        if self.rotate:
            angles = at[:, None] * torch.linspace(0.01, 1, WIDTH // 2)
            q, k = (self.rotate(x, angles.cos(), angles.sin()) for x in (q, k))
        self.write(self.keys, at, k)
        self.write(self.values, at, v)
        k, v = (
            x[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for x in (self.keys, self.values)
        )
        seen = self.sees(at[:, None], torch.arange(CONTEXT))
        if not self.cap:
            return functional.scaled_dot_product_attention(q, k, v, seen)
        scores = torch.tanh(q @ k.mT / self.cap) * self.cap
        return scores.masked_fill(~seen, -torch.inf).softmax(-1) @ v


def causal(query, key):
    return key <= query


class Spellings(Case):
    """The last four are near misses, which must not be taken for causal."""

    dynamic_shapes = ({2: TOKENS}, None)

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict(
            {
                "a negated half": Attention(causal, rotate=negate_a_half),
                "halves": Attention(lambda q, k: q >= k, "index_put", turn_halves),
                "neighbours": Attention(lambda q, k: k < q + 1, "scatter", turn_neighbours),
                "every other": Attention(lambda q, k: ~(k > q), rotate=negate_every_other),
                "a part, capped": Attention(causal, rotate=turn_a_part, cap=1.5),
                "a window": Attention(lambda q, k: (k <= q) & (k > q - 6)),
                "one ahead": Attention(lambda q, k: k <= q + 1),
                "not its own key": Attention(lambda q, k: k < q),
                "the first ones too": Attention(lambda q, k: (k <= q) | (k < 7)),
                "a window behind": Attention(lambda q, k: (k <= q) & (k <= q - 2)),
            }
        )

    def examples(self):
        for at in torch.arange(sum(CHUNKS)).split(CHUNKS):
            yield torch.randn(1, HEADS + 2 * KEY_HEADS, len(at), WIDTH), at[:1]

    def forward(self, heads, start):
        at = torch.arange(heads.shape[2]) + start[0]
        qkv = heads.split((HEADS, KEY_HEADS, KEY_HEADS), 1)
        return {name: layer(*qkv, at) for name, layer in self.layers.items()}


def test_attention_to_a_cache_however_it_is_spelled():
    with pteron.load(exported(Spellings())) as model:
        assert_matches(model, Spellings())
    step = kernels(Spellings(), Spellings().inputs()[1])
    assert "scatter" not in step
    assert step.count("spans") == 5


class Tables(Case):
    """The last three are near misses, which must stay lookups."""

    dynamic_shapes = ({0: TOKENS}, None, None)

    def __init__(self):
        super().__init__()
        self.table = nn.Buffer(torch.randn(2 * CONTEXT, WIDTH))
        self.cache = nn.Buffer(torch.zeros(CONTEXT, WIDTH))

    def examples(self):
        for at in torch.arange(sum(CHUNKS)).split(CHUNKS):
            yield torch.randn(len(at), WIDTH), at[:1], at[-1:]

    def forward(self, x, start, token):
        at = torch.arange(x.shape[0]) + start[0]
        self.cache.index_copy_(0, at, x)
        rows = {
            "counting": at,
            "ahead": at + 2,
            "even": at + at,
            "back": 99 - at,
            "token": token + 1,
        }
        return {name: x + functional.embedding(ids, self.table) for name, ids in rows.items()} | {
            "cache": self.cache * 2
        }


def test_a_table_is_read_in_place_at_positions_that_count_up():
    case = Tables()
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
    assert kernels(case, case.inputs()[0]).count("gather") == 3


def test_a_chunk_past_the_cache_is_refused_before_it_is_written():
    case = Spellings()
    first, second, *_ = case.inputs()
    with pteron.load(exported(case)) as model:
        assert_matches(model, case, [first])
        with pytest.raises(pteron.ArgumentError):
            model.run(first[0], torch.tensor([CONTEXT - 4]))
        assert_matches(model, case, [second])


class AnyPositions(Case):
    dynamic_shapes = ({2: TOKENS}, {0: TOKENS})

    def __init__(self):
        super().__init__()
        self.layer = Attention(lambda q, k: k <= q % CONTEXT, "index_put")

    def examples(self):
        for at in ([4, 0, 2], [1], [-1], [3, -2], [CONTEXT - 1], [5, 6, 7]):
            yield torch.randn(1, HEADS + 2 * KEY_HEADS, len(at), WIDTH), torch.tensor(at)

    def forward(self, heads, at):
        return {"y": self.layer(*heads.split((HEADS, KEY_HEADS, KEY_HEADS), 1), at)}


def test_positions_in_a_tensor_can_come_in_any_order_and_one_alone_is_a_plain_write():
    case = AnyPositions()
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
        with pytest.raises(pteron.ArgumentError, match="out of range"):
            model.run(case.inputs()[1][0], torch.tensor([CONTEXT]))
    assert {"scatter", "sort"}.isdisjoint(kernels(case, case.inputs()[1]))


class Norm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gains = nn.Parameter(1 + torch.randn(width) / 4)

    def forward(self, x):
        wide = x.float()
        return self.gains * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x)


class Layer(Case):
    """As transformers spells one, with norms on its heads, and gate and up in one matrix."""

    dynamic_shapes = ({1: TOKENS}, None)

    def __init__(self, dtype):
        super().__init__()
        self.before, self.between, self.of_q, self.of_k = (Norm(n) for n in (32, 32, WIDTH, WIDTH))
        self.q, self.k, self.v, self.out, self.gate_and_up = (
            nn.Linear(32, n, bias=False) for n in (32, 16, 16, 32, 96)
        )
        self.down = nn.Linear(48, 32, bias=False)
        self.attention = Attention(causal)
        self.length = nn.Buffer(torch.tensor(0))
        self.to(dtype)

    def extra_repr(self):
        return str(self.q.weight.dtype)

    def examples(self):
        for at in torch.arange(sum(CHUNKS)).split(CHUNKS):
            turns = torch.rand(2, len(at), WIDTH // 2)
            x = torch.cat((torch.randn(1, len(at), 32), turns[:1], turns[1:]), -1)
            yield x.to(self.q.weight), at[:1]

    def forward(self, given, start):
        x, cos, sin = given.split((32, WIDTH // 2, WIDTH // 2), -1)
        self.length.copy_(start[0])
        at = torch.arange(x.shape[1]) + self.length
        self.length += x.shape[1]
        normal = self.before(x)
        q, k, v = (each(normal).unflatten(-1, (-1, WIDTH)) for each in (self.q, self.k, self.v))
        q, k = (turn_halves(y.transpose(1, 2), cos, sin) for y in (self.of_q(q), self.of_k(k)))
        x = x + self.out(self.attention(q, k, v.transpose(1, 2), at).transpose(1, 2).flatten(2))
        gate, up = self.gate_and_up(self.between(x)).chunk(2, -1)
        return {"y": x + self.down(functional.silu(gate) * up)}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_layer_takes_eight_dispatches_a_token(dtype):
    case = Layer(dtype)
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
    assert len(kernels(case, case.inputs()[1])) <= 8


class ShownCasts(Case):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(32, 32)
        self.narrow = nn.Linear(32, 32, bias=False).bfloat16()

    def examples(self):
        yield (torch.randn(3, 32),)

    def forward(self, x):
        whole = functional.rms_norm(x + 1, (32,))
        return {
            "what it lost": self.narrow((whole - whole.bfloat16().float()).bfloat16()),
            "an output": functional.rms_norm(x, (32,)).bfloat16().float() * 2,
            "before a float32 product": self.linear(torch.sigmoid(x).bfloat16().float()),
        }


def test_a_cast_that_float32_could_show_is_kept():
    with pteron.load(exported(ShownCasts())) as model:
        assert_matches(model, ShownCasts())
