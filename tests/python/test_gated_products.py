"""The gate and up projections of a 4-bit feed-forward block, which run as one product."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported
from test_language_operators import FourBitMatrix

pytestmark = pytest.mark.usefixtures("limits")

GATES = {
    "silu": lambda gate, up: functional.silu(gate) * up,
    "gelu, second": lambda gate, up: up * functional.gelu(gate),
    "tanh gelu": lambda gate, up: functional.gelu(gate, approximate="tanh") * up,
    "relu of the later": lambda first, second: first * functional.relu(second),
}
NOT_GATES = {
    "up is read again": lambda gate, up: functional.silu(gate) * up + up,
    "sigmoid of the other": lambda gate, up: gate * torch.sigmoid(up) * up,
}


class Blocks(Case):
    # Outputs, inputs and group size.
    SIZES = ((4, 8, 8), (36, 72, 24), (132, 1152, 128), (20, 20, 4), (68, 64, 32), (12, 96, 16))
    dynamic_shapes = ({0: Dim("rows", min=1, max=70)},)

    def __init__(self):
        super().__init__()
        self.firsts = nn.ModuleList(FourBitMatrix(*size) for size in self.SIZES)
        self.seconds = nn.ModuleList(FourBitMatrix(*size) for size in self.SIZES)

    def examples(self):
        for rows in (70, 1, 3, 5, 1):
            yield (torch.randn(rows, 1152) / 16,)

    def forward(self, x):
        results = {}
        for (name, join), size, first, second in zip(
            (GATES | NOT_GATES).items(), self.SIZES, self.firsts, self.seconds, strict=True
        ):
            part = x[:, : size[1]]
            joined = join(functional.linear(part, first()), functional.linear(part, second()))
            results[name] = joined.cumsum(1)  # Products that end in an output are left apart.
        return results


def test_gated_products_match_pytorch():
    with pteron.load(exported(Blocks(), "vulkan")) as model:
        assert_matches(model, Blocks())


def test_a_gate_takes_no_dispatch_of_its_own_for_one_row():
    case = Blocks()
    with pteron.load(exported(case, "vulkan")) as model:
        assert "et_vk.swiglu.default" in [op.name for op in model.methods["forward"].operators]
        assert_matches(model, case, case.inputs()[1:2])
        # Groups of 4 are too short for the kernel that takes one row.
        products = len(GATES) + 1 + 2 * len(NOT_GATES)
        assert model.last_run.dispatches == products + len(case.SIZES)
