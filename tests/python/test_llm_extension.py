"""The operators of ExecuTorch's LLM extension that keep other caches than a plain one."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported, integers
from test_language_operators import exporter_ops, heads_of

pytestmark = pytest.mark.usefixtures("limits")


def delta_rule(q, k, v, decay, rate, state):
    sharers = q.shape[1] // k.shape[1]
    decay = decay if decay.dim() == 4 else decay[..., None]
    outputs = []
    for t in range(q.shape[2]):
        state = state * decay[:, :, t, :, None]
        error = v[:, :, t, None] - k[:, :, t, None] @ state
        state = state + k[:, :, t, :, None] * rate[:, :, t, None, None] * error
        outputs.append(q[:, :, t, None] @ state.repeat_interleave(sharers, 1))
    return torch.cat(outputs, 2), state


class DeltaRules(Case):
    # Heads of queries and of keys, the sizes of a key and a value, and whether channels decay.
    SIZES = ((1, 1, 1, 1, False), (6, 2, 5, 7, True), (3, 3, 24, 8, False), (2, 1, 134, 18, True))
    dynamic_shapes = ({1: Dim("tokens", min=1, max=700)},)

    def __init__(self):
        super().__init__()
        for index, (_, heads, depth, width, _) in enumerate(self.SIZES):
            self.register_buffer(f"state{index}", torch.randn(2, heads, depth, width))

    def examples(self):
        for tokens in (9, 1, 700, 2, 1):
            yield (torch.randn(2, tokens, 300),)

    def forward(self, x):
        results = {}
        for size, state in zip(self.SIZES, self.buffers(), strict=True):
            heads, shared, depth, width, is_channelwise = size
            q, k, v, gates = (
                heads_of(x, *part).transpose(1, 2)
                for part in (
                    (0, heads, depth),
                    (3, shared, depth),
                    (50, shared, width),
                    (140, shared, depth + 1),
                )
            )
            decay = (gates[..., 1:] if is_channelwise else gates[..., 1]).add(3).sigmoid()
            inputs = q, functional.normalize(k, dim=-1), v, decay, gates[..., 0].sigmoid(), state
            results[f"{size}"], last = self.rule(is_channelwise)(*inputs)
            results[f"{size}, state"] = last
            state.copy_(last)
        return results

    def rule(self, is_channelwise):
        if not torch.compiler.is_exporting():
            return delta_rule
        llama = exporter_ops("llama")
        return llama.channelwise_gated_delta_rule if is_channelwise else llama.gated_delta_rule


class Rings(Case):
    dynamic_shapes = ({1: (tokens := Dim("tokens", min=1, max=6))}, {1: tokens})

    def __init__(self):
        super().__init__()
        self.floats = nn.Buffer(torch.randn(2, 7, 3, 5))
        self.bytes = nn.Buffer(integers(2, 7, 3, 5, dtype=torch.int8))

    def examples(self):
        for slots in ([[5, 6, 0], [0, 1, 2]], [[1], [6]], [[2, 3, 2, 4], [6, 5, 4, 6]]):
            yield torch.randn(2, len(slots[0]), 3, 5), torch.tensor(slots)

    def forward(self, rows, slots):
        self.write(rows, self.floats, slots)
        self.write((rows * 20).to(torch.int8), self.bytes, slots)
        return {"floats": self.floats * 1, "bytes": self.bytes * 1}

    def write(self, rows, cache, slots):
        if torch.compiler.is_exporting():
            exporter_ops("llama").update_cache_with_indices(rows, cache, 0, slots)
            return
        for time in range(rows.shape[1]):
            cache[torch.arange(2), slots[:, time]] = rows[:, time]


class QuantizedAttention(Case):
    dynamic_shapes = ({1: Dim("tokens", min=1, max=20)}, None, None)

    def examples(self):
        for tokens, position in ((20, 3), (1, 0), (1, 29), (4, 17)):
            yield torch.randn(2, tokens, 4, 14), torch.randn(2, 30, 4, 14), torch.tensor([position])

    def forward(self, x, memory, start):
        position = start[0].item()
        torch._check(position >= 0)
        parts = [self.quantized(each) for each in (x, memory[:, :, :2], memory[:, :, 2:])]
        by_head = [[each.transpose(1, 2).contiguous() for each in part] for part in parts]
        mask = x[0, :, 0, :1] * memory[0, :, 0, 0]
        return {
            "causal": self.attend(parts, position, None, None, False),
            "masked and scaled": self.attend(parts, 0, mask, 0.7, False),
            "by head": self.attend(by_head, position, None, None, True),
        }

    def quantized(self, x):
        """Levels, zero points and scales."""
        integers = (x[..., 1:] * 20).to(torch.int8)
        return integers[..., 1:].contiguous(), integers[..., :1].contiguous(), x[..., :1] / 50

    def attend(self, parts, position, mask, scale, is_by_head):
        if torch.compiler.is_exporting():
            levels = [part[0] for part in parts]
            grids = [each for part in parts for each in part[1:]]
            return exporter_ops("llama").custom_quantized_sdpa(
                *levels, position, mask, 0.0, mask is None, scale, *grids, is_by_head
            )
        axis = 1 if is_by_head else 2
        q, k, v = (((x.float() - zero) * step).transpose(1, axis) for x, zero, step in parts)
        if mask is None:
            mask = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool).tril(position)
        heads = functional.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True)
        return heads.transpose(1, axis)


@pytest.mark.parametrize("case", [DeltaRules, Rings, QuantizedAttention])
def test_operators_match_pytorch(case):
    with pteron.load(exported(case())) as model:
        assert_matches(model, case())


def test_the_delta_rule_takes_no_more_dispatches_for_more_tokens():
    with pteron.load(exported(DeltaRules())) as model:
        model.run(torch.randn(2, 3, 300))
        for_few = model.last_run.dispatches
        model.run(torch.randn(2, 90, 300))
        assert model.last_run.dispatches == for_few


@pytest.mark.parametrize("slot", [7, -1])
def test_a_slot_outside_a_ring_leaves_it_as_it_was(slot):
    with pteron.load(exported(Rings())) as model:
        with pytest.raises(pteron.ArgumentError, match=f"index {slot} is out of range"):
            model.run(torch.randn(2, 1, 3, 5), [[0], [slot]])
        assert_matches(model, Rings())
