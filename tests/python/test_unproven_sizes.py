"""A file from ExecuTorch's own exporter does not say which axes are dynamic."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pteron
import stock_export
from harness import cached_folder
from tolerances import difference

# Each is exported from [batch, 6] with only the batch dynamic, and is wrong at a width of 3.
BUILT_IN = {
    "mean": lambda x: x.sum(1) / x.shape[1],
    "scale": lambda x: x * x.shape[1] ** -0.5,
    "odd_formula": lambda x: x.sum(1) * (0.3 / x.shape[1]),
    "branch": lambda x: x.sum(1) * 2.5 if x.shape[1] > 4 else x.sum(1),
    "half": lambda x: x[:, : x.shape[1] // 2].exp(),
    "view": lambda x: x.reshape(-1, 1, x.shape[1]).exp(),
    "pad": lambda x: F.pad(x, (0, 16 - x.shape[1])),
    "topk": lambda x: x.topk(x.shape[1] // 3)[0].sum(1),
    "arange": lambda x: x.amax() * torch.arange(x.shape[1]),
}

BATCH, SIDE = Dim.DYNAMIC(max=16), Dim.DYNAMIC(min=8, max=28)
# The function, its dynamic shapes, the example's shapes, and others at which it is right.
FREE = {
    "width_never_used": (lambda x: x.exp().sum(1), [{0: BATCH}], [(4, 6)], [(3, 2)]),
    "width_read": (
        lambda x: x.sum(1) / x.shape[1] * 6,
        [{0: BATCH, 1: Dim("width", max=6)}],
        [(4, 6)],
        [(2, 3)],
    ),
    "image": (
        lambda x: F.hardswish(F.max_pool2d(x, 4)).mean((2, 3)) * 0.3,
        [{0: BATCH, 2: SIDE, 3: SIDE}],
        [(2, 3, 24, 28)],
        [(1, 3, 12, 9)],
    ),
    "cropped_image": (
        lambda x: F.max_pool2d(x / 27, 2)[..., 2:-2, 2:-2].exp(),
        [{2: Dim.DYNAMIC(min=12, max=28), 3: Dim.DYNAMIC(min=12, max=28)}],
        [(1, 3, 24, 28)],
        [(1, 3, 14, 18)],
    ),
    "twins": (
        lambda x, y: x.sum() / x.shape[0] + y.sum() / y.shape[0],
        [{0: Dim("rows", max=16)}] * 2,
        [(4,), (4,)],
        [(7,), (7,)],
    ),
}


def means(x, y):
    return x.sum() / x.shape[0] + y.sum(1) / y.shape[1]


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def traced(function, dims, shapes):
    inputs = tuple(map(torch.ones, shapes))
    return torch.export.export(Function(function), inputs, dynamic_shapes=(tuple(dims),))


@pytest.fixture(scope="module", params=[None, "vulkan", "xnnpack"])
def path(request):
    def write(folder):
        from executorch.exir import to_edge_transform_and_lower

        methods = {name: traced(f, [{0: BATCH}], [(4, 6)]) for name, f in BUILT_IN.items()}
        methods |= {name: traced(*case[:3]) for name, case in FREE.items()}
        methods["false_twins"] = traced(
            means, [{0: BATCH}, {0: Dim("few", max=5)}], [(4,), (3, 16)]
        )
        flow = stock_export.StockCase()
        flow.backend = request.param
        with stock_export.partitioners(flow) as partitioners:
            edge = to_edge_transform_and_lower(methods, partitioner=partitioners)
        (folder / "model.pte").write_bytes(edge.to_executorch().buffer)

    return cached_folder(f"unproven-{request.param}", write, origin=Function) / "model.pte"


def assert_right(model, name, function, shapes):
    inputs = tuple(map(torch.randn, shapes))
    assert difference(model.run(*inputs, method=name)[0], function(*inputs)) is None, name


def test_a_size_that_may_be_built_in_is_refused(path):
    with pteron.load(path) as model:
        for name, function in BUILT_IN.items():
            assert_right(model, name, function, [(3, 6)])
            with pytest.raises(pteron.ArgumentError, match="axis 1 of input 0 is 3, and the file"):
                model.run(torch.ones(4, 3), method=name)


def test_a_size_that_cannot_be_is_taken(path):
    with pteron.load(path) as model:
        for name, (function, _, _, shapes) in FREE.items():
            assert_right(model, name, function, shapes)


def test_sizes_that_the_export_may_have_made_equal_must_be(path):
    with pteron.load(path) as model, pytest.raises(pteron.ArgumentError, match="another input's"):
        model.run(torch.ones(7), torch.ones(5), method="twins")


def test_a_static_axis_with_another_input_s_bound_is_no_twin(path):
    with pteron.load(path) as model, pytest.raises(pteron.ArgumentError, match="built in"):
        model.run(torch.ones(5), torch.ones(3, 5), method="false_twins")


def test_the_caller_can_vouch_for_the_export(path):
    with pteron.load(path, trust_export=True) as model:
        (result,) = model.run(np.ones((2, 5), np.float32), method="branch")
    assert difference(result, BUILT_IN["branch"](torch.ones(2, 5))) is None
