"""Operators of the Vulkan backend that its partitioner seldom or no longer produces.

Here they are exported as kernel calls, which reach the same rows of the tables.
"""

import importlib
import operator
from functools import partial

import pytest
import torch

from harness import Case, integers

et_vk = torch.ops.et_vk
ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": torch.div}
FUSED_IN_RELEASE_1 = {
    "conv_with_binary_{}": (
        "Tensor x, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation,"
        " bool transposed, int[] output_padding, int groups, Tensor other",
        lambda join, *args: join(torch.convolution(*args[:9]), args[9]),
    ),
    "clamp_with_binary_{}": (
        "Tensor x, Scalar? low, Scalar? high, Tensor other",
        lambda join, x, low, high, other: join(x.clamp(low, high), other),
    ),
    "binary_{}_with_clamp": (
        "Tensor x, Tensor other, Scalar? low, Scalar? high",
        lambda join, x, other, low, high: join(x, other).clamp(low, high),
    ),
}
TRAINING = ("fused_ce", "linear_dW", "linear_q4gsw_backward", "q4gsw_requant", "grid_priors")


def parameters(op):
    return ", ".join(f"{each.type} {each.name}" for each in op._schema.arguments)


def adamw_step_on_copies(weights, mean, square, *rest):
    return et_vk.adamw_step.default(weights.clone(), mean.clone(), square.clone(), *rest)


@pytest.fixture(scope="module", autouse=True)
def exportable():
    """Gives each operator an overload with an out variant, which is what a kernel call needs."""
    importlib.import_module("executorch.backends.vulkan.custom_ops_lib")
    library = torch.library.Library("et_vk", "FRAGMENT")

    def define(name, arguments, function, results=1):
        outs = [f"Tensor({letter}!)" for letter in "abc"[:results]]
        named = ", ".join(f"{out} out{i}" for i, out in enumerate(outs))
        library.define(f"{name}.call({arguments}) -> ({', '.join(['Tensor'] * results)})")
        library.define(f"{name}.call_out({arguments}, *, {named}) -> ({', '.join(outs)})")
        library.impl(f"{name}.call", function, "CompositeExplicitAutograd")

    for pattern, (arguments, function) in FUSED_IN_RELEASE_1.items():
        for name, join in ARITHMETIC.items():
            define(pattern.format(name), arguments, partial(function, join))
    for name in TRAINING:
        op = getattr(et_vk, name).default
        define(name, parameters(op), op, len(op._schema.returns))
    define("adamw_step", parameters(et_vk.adamw_step.default), adamw_step_on_copies, 3)
    return library


@pytest.fixture
def delegate():
    return None


class FusedInRelease1(Case):
    def examples(self):
        yield torch.randn(1, 4, 5, 6), torch.randn(4, 2, 3, 3), torch.rand(4, 5, 6) + 0.5

    def forward(self, x, weight, other):
        convolution = x, weight, other[:, 0, 0], [1, 1], [1, 1], [1, 1], False, [0, 0], 2
        arguments = {
            "conv_with_binary_{}": (*convolution, other),
            "clamp_with_binary_{}": (x, -0.5, None, other),
            "binary_{}_with_clamp": (x, other, -0.5, 0.75),
        }
        return {
            pattern.format(name): getattr(et_vk, pattern.format(name)).call(*args)
            for pattern, args in arguments.items()
            for name in ARITHMETIC
        }


class Training(Case):
    def __init__(self):
        super().__init__()
        self.register_buffer("packed", integers(12, 16, low=0, high=256, dtype=torch.uint8))
        self.register_buffer("scales", torch.rand(4, 12) * (torch.rand(4, 12) > 0.2))

    def examples(self):
        labels = torch.tensor([3, -100, 0, 11, 3], dtype=torch.int32)
        yield torch.randn(5, 12), labels, torch.randn(5, 32), 3 * torch.randn(12, 32)

    def forward(self, logits, labels, x, latent):
        loss, dy = et_vk.fused_ce.call(logits, labels, 4.0)
        return {
            "loss": loss,
            "gradient": dy,
            "of the weights": et_vk.linear_dW.call(dy, x),
            "of the input": et_vk.linear_q4gsw_backward.call(dy, self.packed, self.scales, 8),
            "requantized": et_vk.q4gsw_requant.call(latent, self.scales, 8),
            "priors": et_vk.grid_priors.call(x.view(1, 2, 5, 16), 8, 0.5),
        }


class Optimizer(Case):
    def __init__(self):
        super().__init__()
        for name in ("weights", "mean", "square"):
            self.register_buffer(name, torch.rand(3, 8))

    def examples(self):
        for _ in range(3):
            yield (torch.randn(3, 8),)

    def forward(self, gradient, overload="call"):
        settings = 0.1, 0.9, 0.99, 1e-3, 0.2, 0.3, 0.05
        step = getattr(et_vk.adamw_step, overload)
        updated = step(self.weights, self.mean, self.square, gradient, *settings)
        return dict(zip(("weights", "mean", "square"), updated, strict=True))

    def expected(self, gradient):
        """The operator works in place, which is a form that the exporter cannot trace."""
        return self(gradient, "default")


@pytest.mark.parametrize("case", [FusedInRelease1, Training, Optimizer])
def test_matches_pytorch(check, case):
    check(case())
