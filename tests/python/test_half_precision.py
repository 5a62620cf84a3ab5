"""The option that holds weights in 16-bit floats."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import pteron
from harness import Case, assert_matches, exported
from tolerances import assert_outputs

pytestmark = pytest.mark.usefixtures("limits")


class Layers(Case):
    """The first three have whole quads of outputs, and so are halved."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(6, 36, 3, stride=2, groups=3)
        self.wide = nn.Linear(2100, 20)
        self.tall = nn.Linear(7, 132)
        self.odd = nn.Linear(7, 5)

    def round_weights(self):
        with torch.no_grad():
            for layer in (self.convolution, self.wide, self.tall):
                layer.weight.copy_(layer.weight.half())
        return self

    def examples(self):
        yield (torch.randn(2, 6, 50, 7),)

    def forward(self, x):
        return {
            "convolution": self.convolution(x),
            "wide": self.wide(x.flatten(1)),
            "sums past 65,504": self.tall(x * 1e6),
            "odd": self.odd(x),
        }


class AnySize(Case):
    """Weights that 16 bits hold, but for a factor that each output then loses again."""

    def __init__(self):
        super().__init__()
        self.factors = nn.Buffer(2.0 ** torch.tensor([-100, -40, -20, 0, 10, 17, 60, 100]))
        self.layer = nn.Linear(8, 8, bias=False)
        self.layer.weight.data = self.layer.weight.data.half().float() * self.factors[:, None]

    def examples(self):
        yield (torch.randn(3, 8),)

    def forward(self, x):
        return {"y": self.layer(x) / self.factors}


class Tied(Case):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 64, bias=False)
        self.layer.weight.data = self.layer.weight.data.half().float()
        self.narrow = nn.Linear(64, 64, bias=False).half()

    def examples(self):
        yield (torch.randn(3, 64),)

    def forward(self, x):
        return {"tied": self.layer(self.layer(self.layer(x))), "float16": self.narrow(x.half())}


def test_tied_and_float16_weights_take_two_bytes_each_once():
    with pteron.load(exported(Tied()), half_precision=True) as model:
        assert_matches(model, Tied())
        assert (
            model.last_run.weight_bytes == 2 * 2 * 64 * 64 + 4 * 64
        )  # and a scale for each column


def test_it_only_rounds_the_weights(delegate):
    case = Layers()
    path = exported(case, delegate)
    (inputs,) = case.inputs()
    with pteron.load(path, half_precision=True) as half, pteron.load(path) as full:
        assert_outputs(full.run(*inputs), case.expected(*inputs))
        assert_outputs(half.run(*inputs), case.round_weights().expected(*inputs))
        assert half.last_run.weight_bytes < 0.51 * full.last_run.weight_bytes


def test_weights_of_any_size_keep_their_digits():
    with pteron.load(exported(AnySize()), half_precision=True) as model:
        assert_matches(model, AnySize())


class Cache(Case):
    def __init__(self, start=0.0):
        super().__init__()
        import executorch.extension.llm.custom_ops.custom_ops  # noqa: F401

        self.project = nn.Linear(4, 4)
        self.k, self.v = (nn.Buffer(torch.full((1, 8, 1, 4), start)) for _ in range(2))

    def extra_repr(self):
        return str(self.k.max())

    def examples(self):
        yield torch.ones(1, 1, 1, 4), torch.tensor([[[[65504.0, 1, 2, 3]]]])

    def forward(self, q, v):
        torch.ops.llama.update_cache(self.project(q), self.k, 0)
        torch.ops.llama.update_cache(v, self.v, 0)
        return {"y": torch.ops.llama.custom_sdpa(q, self.k, self.v, 0, None, 0.0, True, None)}


@pytest.mark.parametrize("size", [1.0, 1e-30, 1e-7, 1e5, 1e37])
def test_a_half_cache_holds_values_of_any_size(size):
    q, _ = Cache().inputs()[0]
    v = torch.tensor([[[[-1.9999, 1, 0.3, -0.7]]]]) * size
    with pteron.load(exported(Cache()), half_cache=True) as model:
        (y,) = model.run(q * size**0.5, v)
    torch.testing.assert_close(torch.from_numpy(y), v, rtol=0, atol=1e-3 * size)


class ReadCache(Cache):
    def forward(self, q, v):
        return super().forward(q, v) | {"part": self.v[..., 1:3].flatten() * 2}


def test_a_half_cache_can_be_read_by_element():
    q, v = ReadCache().inputs()[0][0], torch.tensor([[[[4, -3, 2, 1]]]]) * 2.0**40
    with pteron.load(exported(ReadCache()), half_cache=True) as model:
        assert_matches(model, ReadCache(), [(q, v)])
        assert model.last_run.state_bytes == 2 * 2 * 32


def test_a_half_cache_takes_no_infinity_or_nan_for_a_number():
    q, _ = Cache().inputs()[0]
    v = torch.tensor([[[[torch.nan, -torch.inf, 3, torch.inf]]]])
    with pteron.load(exported(Cache()), half_cache=True) as model:
        for shift in range(4):
            (y,) = model.run(q, v.roll(shift))
            assert torch.from_numpy(y).nan_to_num(0, 0, 0).equal(v.roll(shift).nan_to_num(0, 0, 0))


class Attending(Case):
    """Attends to the whole cache, so what that started as shows. Its values are of one `size`."""

    def __init__(self, dtype=torch.float32, size=1.0, starts_empty=False):
        super().__init__()
        self.size = size
        self.project = nn.Linear(8, 8, dtype=dtype)
        self.k = nn.Buffer(torch.zeros(1, 2, 4, 8, dtype=dtype))
        self.v = nn.Buffer((torch.randn(1, 2, 4, 8) * (0 if starts_empty else size)).to(dtype))

    def extra_repr(self):
        return f"{self.v.dtype} {self.size} {self.v.any()}"

    def examples(self):
        for position in range(3):
            yield torch.randn(1, 2, 1, 8).to(self.k.dtype), torch.tensor([position])

    def forward(self, x, position):
        q = self.project(x)
        self.k.index_copy_(2, position, q)
        self.v.index_copy_(2, position, q * self.size)
        return {"y": nn.functional.scaled_dot_product_attention(q, self.k, self.v)}

    def refill(self, x):
        self.k.copy_(self.project(x))
        self.v.copy_(x * self.size)
        return x.sum()

    def bump(self, x):
        self.v[..., 1:2] = x[..., :1]
        return x.sum()


def assert_attends(model, case, error):
    for inputs in case.inputs():
        want = case(*inputs)["y"].float().numpy(force=True)
        np.testing.assert_allclose(model.run(*inputs)[0], want, rtol=0, atol=error * case.size)


@pytest.mark.parametrize(
    ("dtype", "size", "starts_empty"),
    [
        (torch.float16, 1.0, True),
        (torch.bfloat16, 1.0, True),
        (torch.bfloat16, 1e30, False),
        *((torch.float32, size, False) for size in (1.0, 1e-30, 1e-5, 1e5)),
    ],
)
def test_a_cache_is_halved_whatever_it_starts_as(dtype, size, starts_empty):
    case, is_float32 = Attending(dtype, size, starts_empty), dtype == torch.float32
    with pteron.load(exported(case), half_cache=is_float32) as model:
        for _ in range(2):
            assert_attends(model, copy.deepcopy(case), 2e-3 if is_float32 else 2e-2)
            assert model.last_run.state_bytes == 2 * (case.k.numel() + case.v.numel())
            model.reset()


@pytest.mark.parametrize(("other", "bytes_of_a_value"), [("refill", 2), ("bump", 4)])
def test_methods_agree_on_how_a_cache_is_held(other, bytes_of_a_value, tmp_path):
    case, x = Attending(), torch.randn(1, 2, 4, 8)
    path = pteron.export(case, {other: (x,), "forward": case.inputs()[0]}, tmp_path / "model.pte")
    with pteron.load(path, half_cache=True) as model, torch.no_grad():
        for _ in range(2):
            assert_attends(model, case, 2e-3)
            model.run(x, method=other)
            getattr(case, other)(x)
        assert model.last_run.state_bytes == (2 + bytes_of_a_value) * case.k.numel()


class Broadcast(Case):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.randn(4, 64, 64).half().float())

    def examples(self):
        yield (torch.randn(32, 4, 1, 64),)

    def forward(self, x):
        return {"y": x @ self.weights}


def test_a_broadcast_weight_is_stored_once():
    with pteron.load(exported(Broadcast()), half_precision=True) as model:
        assert_matches(model, Broadcast())
        assert model.last_run.weight_bytes <= 4 * Broadcast().weights.numel()
