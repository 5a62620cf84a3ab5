"""The slower cases of the kinds in tests/python/test_reported_faults.py."""

import pytest
import torch
import torch.nn.functional as F

import pteron
import test_reported_faults as reported
from harness import Case, assert_matches, exported, integers

ROWS = 70_000


class ManyRows(Case):
    """Each kernel, with more work than one axis of a dispatch holds."""

    def examples(self):
        yield torch.randn(ROWS, 4, 4), torch.randn(ROWS, 260), torch.randn(3, 4, 3)

    def forward(self, x, long_rows, weights):
        heads = x[:, None]
        return {
            "softmax": long_rows.softmax(1)[:, -1],
            "layer norm": F.layer_norm(long_rows, [260])[:, -1],
            "sum": long_rows.sum(1),
            "argmax": long_rows.argmax(1),
            "cumsum": long_rows.cumsum(1)[:, -1],
            "sort": x.sort(2).values,
            "convolution": F.conv1d(x, weights),
            "depthwise convolution": F.conv1d(x, weights[0, :, None], groups=4),
            "pool": F.max_pool2d(heads, 2),
            "linear": x @ weights[0],
            "attention": F.scaled_dot_product_attention(heads, heads.flip(2), heads * 2),
        }


class ManyElements(Case):
    def examples(self):
        count = 17_000_001
        yield torch.rand(count), integers(count, low=0, high=count, dtype=torch.int32)

    def forward(self, x, index):
        return {
            "gather": x.index_select(0, index),
            "flip": x.flip(0),
            "cat": torch.cat([x[1:], x[:1]]),
        }


class MoreElements(ManyElements):
    """Apart, since all the results of a run share one buffer, of 256 MiB at default limits."""

    def forward(self, x, index):
        return {
            "transpose": x[1:].view(-1, 5).T,
            "comparison": x > 0.5,
            "float16": x.half(),
            "amax": x.amax(),
            "mean": x.mean(),
        }


@pytest.mark.parametrize("case", [ManyRows, ManyElements, MoreElements, reported.Huge])
def test_the_last_element_is_right(check, case):
    check(case())


def test_the_last_axis_as_the_exporter_decomposes_it(check):
    check(reported.LastAxisAtRankOne())


def test_a_large_table_in_a_vulkan_blob(monkeypatch):
    monkeypatch.setenv("PTERON_LIMITS", "default")
    case = reported.LargeTable()
    with pteron.load(exported(case, "vulkan")) as model:
        reported.assert_each_element(model, case)


@pytest.mark.parametrize(
    ("case", "tolerances"),
    [
        (reported.Saturation, {"rtol": 1e-4, "atol": 1e-6}),
        (reported.NegativeBases, {}),
        (reported.HalfFloats, {"rtol": 2**-10, "atol": 2**-24}),
    ],
)
def test_each_element_through_xnnpack(limits, case, tolerances):
    with pteron.load(exported(case(), "xnnpack")) as model:
        reported.assert_each_element(model, case(), **tolerances)


@pytest.mark.parametrize(
    "case", [reported.Empty, reported.Emptied, reported.ManyOperands, reported.LastAxisAtRankOne]
)
def test_shapes_through_xnnpack(limits, case):
    with pteron.load(exported(case(), "xnnpack")) as model:
        assert_matches(model, case())
