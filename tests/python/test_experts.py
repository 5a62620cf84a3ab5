"""However a mixture of experts is spelled, it reads only the chosen matrices, where they lie."""

import pytest
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported, integers

pytestmark = pytest.mark.usefixtures("limits")

EXPERTS, SLOTS, WIDTH, HIDDEN, GROUP = 5, 3, 192, 160, 32


class Spellings(Case):
    dynamic_shapes = ({0: Dim("tokens", min=1, max=9)},)

    def __init__(self):
        super().__init__()
        self.rows = nn.Buffer(torch.randn(EXPERTS, HIDDEN, WIDTH))
        self.columns = nn.Buffer(torch.randn(EXPERTS, WIDTH, HIDDEN))
        self.square = nn.Buffer(torch.randn(EXPERTS, WIDTH, WIDTH))
        self.bytes = nn.Buffer(integers(EXPERTS, HIDDEN, WIDTH, dtype=torch.int8))
        self.levels = nn.Buffer(integers(EXPERTS, HIDDEN, WIDTH // GROUP, GROUP, dtype=torch.int8))
        self.scales = nn.Buffer(torch.rand(EXPERTS, HIDDEN, WIDTH // GROUP, 1))

    def examples(self):
        for tokens in (9, 4, 1):
            yield (torch.randn(tokens, WIDTH),)

    def forward(self, x):
        chosen = x[:, :EXPERTS].topk(SLOTS).indices
        listed, repeated = chosen.flatten(), x.repeat_interleave(SLOTS, 0)
        by_slot = x[:, None] * x[:, :SLOTS, None]
        dequantized = (self.levels.float() * self.scales).flatten(2)
        return {
            "on the left": torch.bmm(self.rows[listed], repeated[..., None]),
            "on the right": torch.bmm(repeated[:, None], self.columns[listed]),
            "transposed": torch.einsum("ti,taio->tao", x, self.rows[chosen].mT),
            "side by side": torch.einsum("ti,taio->tao", x, self.columns[chosen]),
            "square": torch.einsum("ti,taoi->tao", x, self.square[chosen]),
            "square, transposed": torch.einsum("ti,taio->tao", x, self.square[chosen]),
            "a row each": torch.einsum("tai,taio->tao", by_slot, self.columns[chosen]),
            "broadcast": x[:, None, None] @ self.columns[chosen],
            "bytes": torch.einsum("ti,taoi->tao", x, self.bytes[chosen].float()),
            "groups": torch.bmm(dequantized[listed], repeated[..., None]),
        }


class OneToken(Spellings):
    """Einsum moves an axis of size 1 about."""

    dynamic_shapes = None

    def examples(self):
        yield (torch.randn(1, WIDTH),)


@pytest.mark.parametrize("case", [Spellings(), OneToken()], ids=["dynamic", "one token"])
def test_no_spelling_copies_or_widens_a_matrix(case):
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
        assert model.last_run.peak_live_bytes < 4 * WIDTH * HIDDEN
        both_ways = case.square.nbytes
        assert model.last_run.weight_bytes <= sum(b.nbytes for b in case.buffers()) + both_ways


class Scrambled(Case):
    """Views that have the shape of chosen matrices, and are something else."""

    def __init__(self):
        super().__init__()
        self.matrices = nn.Buffer(torch.randn(EXPERTS, 4, 4))
        self.oblong = nn.Buffer(torch.randn(EXPERTS, 4, 6))

    def examples(self):
        yield torch.randn(4, 2, 6), torch.tensor([3, 0, 4, 3])

    def forward(self, x, chosen):
        picked = self.matrices[chosen]
        return {
            "across experts": x[..., :4] @ picked.transpose(0, 1),
            "in blocks": x[..., :4] @ picked.view(4, 2, 2, 4).transpose(1, 2).reshape(4, 4, 4),
            "reshaped": x @ self.oblong[chosen].view(4, 6, 4),
        }


def test_other_views_of_a_lookup_are_not_taken_for_experts(load):
    assert_matches(load(Scrambled()), Scrambled())


class Grouped(Case):
    dynamic_shapes = ({0: Dim("rows", min=1, max=20)},)

    def __init__(self):
        super().__init__()
        self.rows = nn.Buffer(torch.randn(EXPERTS, HIDDEN, WIDTH, dtype=torch.bfloat16))

    def examples(self):
        for rows in (20, 3, 1):
            yield (torch.randn(rows, WIDTH),)

    def forward(self, x):
        counts = x[:, :EXPERTS].argmax(1).float().histc(EXPERTS, 0, EXPERTS - 1)
        ends = counts.cumsum(0, dtype=torch.int32)
        return {
            "products": nn.functional.grouped_mm(x.bfloat16(), self.rows.mT, offs=ends),
            "histogram": x.histc(7, -1, 1.5),
        }


def test_grouped_products_are_exported_as_lookups():
    with pteron.load(exported(Grouped())) as model:
        assert_matches(model, Grouped())
        assert model.last_run.peak_live_bytes < 2 * WIDTH * HIDDEN
