"""Every format of weights stays as narrow as it is stored, and gets every kernel and fusion."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported, integers
from tolerances import assert_outputs

pytestmark = pytest.mark.usefixtures("limits")

WIDTH, HIDDEN, GROUP = 64, 96, 16


class Narrow(nn.Module):
    """Holds its weights in 16 bits, and computes in 32."""

    def __init__(self, outputs, inputs, dtype):
        super().__init__()
        self.weights = nn.Buffer((torch.randn(outputs, inputs) / 8).to(dtype))

    def forward(self, x):
        return functional.linear(x, self.weights.float())


class Affine(nn.Module):
    """Bytes, with a scale and a zero point for each group of each row."""

    def __init__(self, outputs, inputs, group):
        super().__init__()
        groups = inputs // (group or inputs)
        self.levels = nn.Buffer(integers(outputs, inputs, low=-128, high=128, dtype=torch.int8))
        self.scales = nn.Buffer(torch.rand(outputs, groups, 1) / 256)
        self.zero_points = nn.Buffer(integers(outputs, groups, 1).float()) if group else None

    def forward(self, x):
        levels = self.levels.unflatten(1, (self.scales.shape[1], -1)).float()
        if self.zero_points is not None:
            levels = levels - self.zero_points
        return functional.linear(x, (levels * self.scales).flatten(1))


FORMATS = {
    "float32": (4, lambda outputs, inputs: Narrow(outputs, inputs, torch.float32)),
    "float16": (2, lambda outputs, inputs: Narrow(outputs, inputs, torch.float16)),
    "bfloat16": (2, lambda outputs, inputs: Narrow(outputs, inputs, torch.bfloat16)),
    "int8": (1 + 4 / WIDTH, lambda outputs, inputs: Affine(outputs, inputs, None)),
    "int8 in groups": (1 + 8 / GROUP, lambda outputs, inputs: Affine(outputs, inputs, GROUP)),
}


class FeedForward(Case):
    dynamic_shapes = ({1: torch.export.Dim("rows", min=1, max=40)},)

    def __init__(self, name):
        super().__init__()
        self.name, layer = name, FORMATS[name][1]
        self.gate, self.up, self.down = (
            layer(HIDDEN, WIDTH),
            layer(HIDDEN, WIDTH),
            layer(WIDTH, HIDDEN),
        )

    def extra_repr(self):
        return self.name

    def examples(self):
        for rows in (37, 3, 1):
            yield (torch.randn(1, rows, WIDTH),)

    def forward(self, x):
        return {"y": self.down(functional.silu(self.gate(x)) * self.up(x))}


@pytest.mark.parametrize("name", FORMATS)
def test_a_gated_layer_takes_two_dispatches_for_a_token_and_no_wider_weights(name):
    case = FeedForward(name)
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
        assert model.last_run.dispatches == 2
        assert model.last_run.weight_bytes <= FORMATS[name][0] * 3 * WIDTH * HIDDEN + 64


class NarrowConstants(Case):
    DTYPES = (torch.int8, torch.uint8, torch.int16, torch.uint16, torch.float16, torch.bfloat16)

    def __init__(self):
        super().__init__()
        for i, dtype in enumerate(self.DTYPES):
            self.register_buffer(f"table{i}", integers(5, 8, low=-30000, high=30000, dtype=dtype))

    def examples(self):
        yield torch.randn(5, 8), torch.tensor([4, 0, 3])

    def forward(self, x, ids):
        results = {}
        for dtype, table in zip(self.DTYPES, self.buffers(), strict=True):
            results[f"{dtype} by quad"] = table * x
            results[f"{dtype} by element"] = functional.embedding(ids, table).float()
        return results


def test_narrow_constants_are_read_in_place():
    with pteron.load(exported(NarrowConstants())) as model:
        assert_matches(model, NarrowConstants())


class Experts(Case):
    def __init__(self):
        super().__init__()
        self.by_row = nn.Parameter(torch.randn(5, HIDDEN, WIDTH))
        self.by_column = nn.Parameter(torch.randn(5, WIDTH, HIDDEN))

    def examples(self):
        yield torch.randn(3, 1, WIDTH), torch.randn(3, 9, WIDTH), torch.tensor([4.0, 0.0, 4.0])

    def forward(self, token, tokens, choices):
        chosen = choices.long()
        return {
            "a token each": token @ self.by_row[chosen].mT,
            "several": tokens @ self.by_column.index_select(0, chosen),
        }


def test_a_product_reads_the_chosen_experts_in_place():
    case = Experts()
    token, tokens, choices = case.inputs()[0]
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
        assert model.last_run.peak_live_bytes < 4 * WIDTH * HIDDEN
        with pytest.raises(pteron.ArgumentError, match="index is out of range"):
            model.run(token, tokens, choices + 1)
        assert_outputs(model.run(token, tokens, choices), case.expected(token, tokens, choices))
