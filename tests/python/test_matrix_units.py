"""Products and attention in halves, forced on matrix units."""

import os

import pytest
import torch
from torch import nn
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported
from pteron._capi import library
from test_weight_formats import FeedForward


@pytest.fixture(autouse=True)
def smallest_tiles_in_halves(monkeypatch):
    monkeypatch.setenv("PTERON_TILE", "17,1,9")


def has_units(model):
    """They need Pteron's own WebGPU library, and subgroups, which only PTERON_LIMITS takes away."""
    assert model.device.subgroups != bool(os.environ.get("PTERON_LIMITS"))
    return model.device.subgroups and not library().pteron_webgpu_is_stock()


class Block(Case):
    """Its activations take the input's size, which no norm resets."""

    def __init__(self, dtype=torch.float32):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(48, 48, bias=False) for _ in range(4))
        self.to(dtype)

    def extra_repr(self):
        return str(self.q.weight.dtype)

    def examples(self):
        yield torch.randn(1, 21, 48).to(self.q.weight), torch.tensor(1.0).to(self.q.weight)

    def forward(self, x, size):
        heads = (
            y.unflatten(-1, (2, 24)).transpose(1, 2)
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
    with pteron.load(exported(case)) as model:
        uses_units = takes_halves and has_units(model)
        assert on_units == ({"matmul_units", "attention_units"} if uses_units else set())
        assert_matches(model, case)


@pytest.mark.parametrize("name", ["bfloat16", "int8", "int8 in groups"])
def test_they_take_weights_in_any_format(name):
    case = FeedForward(name)
    (x,) = case.inputs()[0]
    wanted = case.expected(x)["y"].numpy()
    with pteron.load(exported(case), half_precision=True) as model:
        assert abs(model.run(x)[0] - wanted).max() < 2**-9 * abs(wanted).max()
    profile = pteron.profile(exported(case), (x,), half_precision=True)
    kernels = [each.kernel for each in profile.dispatches]
    assert (kernels == ["matmul_units", "gate", "matmul_units"]) == has_units(model)


class Uneven(Case):
    """Each output's largest terms are zero, and what is left of it is far smaller."""

    def __init__(self, rows):
        super().__init__()
        self.rows = rows
        self.wide, self.blind, self.tiny = (nn.Linear(32, 8, bias=False) for _ in range(3))
        self.wide.weight.data[:, 0] *= 1e8
        self.blind.weight.data[:, :4] = 0
        self.tiny.weight.data *= 1e-9

    def extra_repr(self):
        return str(self.rows)

    def examples(self):
        x, y = torch.randn(2, self.rows, 32)
        x[:, 0] = 0
        y[:, :4] = 1e9
        yield x, y

    def forward(self, x, y):
        return {
            "of the weights": self.wide(x),
            "of a temporary": self.blind(y * 1e-9),
            "near the largest float": self.tiny(x * 5e37),
        }


@pytest.mark.parametrize("rows", [1, 19])
@pytest.mark.parametrize("tile", ["17,1,9", "1,1,1", "22,1,1"])
def test_half_precision_keeps_terms_of_very_unequal_sizes(rows, tile, monkeypatch):
    monkeypatch.setenv("PTERON_TILE", tile)
    case = Uneven(rows)
    (inputs,) = case.inputs()
    with pteron.load(exported(case), half_precision=True) as model:
        outputs = model.run(*inputs)
    for y, (name, wanted) in zip(outputs, case.expected(*inputs).items(), strict=True):
        assert abs(y - wanted.numpy()).max() < 2**-7 * wanted.abs().max(), name


class Angles(Case):
    def __init__(self):
        super().__init__()
        self.frequencies = nn.Buffer(1e4 ** -torch.linspace(0, 1, 16)[None])

    def examples(self):
        yield (torch.arange(3001.0, 3041)[:, None],)

    def forward(self, positions):
        return {"y": positions @ self.frequencies}


def test_half_precision_leaves_the_angles_of_rotary_positions_whole():
    with pteron.load(exported(Angles()), half_precision=True) as model:
        assert_matches(model, Angles())


class Mixed(Case):
    """Only `narrow` is in 16 bits."""

    def __init__(self):
        super().__init__()
        self.narrow = nn.Linear(16, 16).half()

    def examples(self):
        yield (torch.randn(1, 1, 24, 16) * 5,)

    def forward(self, x):
        return {
            "narrow": self.narrow(x.half()),
            "attention": functional.scaled_dot_product_attention(x / 4, x.flip(2), x),
        }


def test_float32_attention_stays_so_beside_a_product_in_16_bits():
    with pteron.load(exported(Mixed())) as model:
        assert_matches(model, Mixed())
