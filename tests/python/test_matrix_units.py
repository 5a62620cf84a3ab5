"""Products and attention in halves, forced on matrix units."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported
from test_weight_formats import FeedForward


@pytest.fixture(autouse=True)
def smallest_tiles_in_halves(monkeypatch):
    monkeypatch.setenv("PTERON_TILE", "17,1,9")


class Block(Case):
    """Its activations take the input's size, which no norm resets."""

    def __init__(self, dtype=torch.float32):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(32, 32, bias=False) for _ in range(4))
        self.to(dtype)

    def extra_repr(self):
        return str(self.q.weight.dtype)

    def examples(self):
        yield torch.randn(1, 21, 32).to(self.q.weight), torch.tensor(1.0).to(self.q.weight)

    def forward(self, x, size):
        heads = (
            y.unflatten(-1, (2, 16)).transpose(1, 2)
            for y in (self.q(x / size), self.k(x / size), self.v(x))
        )
        y = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        return {"y": self.out(y).relu()}


def test_half_precision_is_as_exact_as_pytorch_in_float16_at_any_size():
    case = Block()
    ((x, one),) = case.inputs()
    wanted = case.expected(x, one)["y"]
    allowed = 2 * (Block(torch.float16).expected(x.half(), one.half())["y"] - wanted).abs().max()
    with pteron.load(exported(case), half_precision=True) as model:
        assert abs(model.run(x, one)[0] - wanted.numpy()).max() <= allowed
        # What float16 cannot hold has the digits of bfloat16.
        for size in (2.0**-100, 2.0**-20, 2.0**20, 2.0**100):
            (y,) = model.run(x * size, one * size)
            assert abs(y / size - wanted.numpy()).max() <= 2**3 * allowed


@pytest.mark.parametrize(("dtype", "takes_halves"), [(torch.float16, True), (torch.float32, False)])
def test_a_file_in_16_bits_may_use_them_unasked(dtype, takes_halves):
    case = Block(dtype)
    profile = pteron.profile(exported(case), case.inputs()[0])
    on_units = {dispatch.kernel for dispatch in profile.dispatches if "units" in dispatch.kernel}
    assert on_units == ({"matmul_units", "attention_units"} if takes_halves else set())
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)


@pytest.mark.parametrize("name", ["bfloat16", "int8", "int8 in groups"])
def test_they_take_weights_in_any_format(name):
    case = FeedForward(name)
    (x,) = case.inputs()[0]
    wanted = case.expected(x)["y"].numpy()
    with pteron.load(exported(case), half_precision=True) as model:
        assert abs(model.run(x)[0] - wanted).max() < 2**-9 * abs(wanted).max()
    profile = pteron.profile(exported(case), (x,), half_precision=True)
    assert [each.kernel for each in profile.dispatches] == ["matmul_units", "gate", "matmul_units"]
