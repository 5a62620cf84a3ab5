"""A file from pteron.export gives PyTorch's result, or refuses what it was not traced for."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported, integers


def rows(count):
    return (torch.randn(count),)


class Limited(Case):
    """`examples` must match PyTorch, and each of `refused` must fail with its message."""

    def refused(self):
        raise NotImplementedError


class StaticAxis(Limited):
    dynamic_shapes = ({0: Dim("batch", max=16)},)

    def examples(self):
        return [(torch.randn(batch, 6),) for batch in (4, 16, 1, 0)]

    def refused(self):
        yield (torch.ones(4, 3),), "axis 1 of input 0 has size 3, and the export fixed it at 6"

    def forward(self, x):
        return {"mean": x.sum(1) / x.shape[1]}


class Related(Limited):
    half = Dim("half", min=2, max=6)
    dynamic_shapes = ({0: 2 * half}, {0: half + 1}, {0: 2 * half})

    def examples(self):
        return [(*rows(2 * n), *rows(n + 1), *rows(2 * n)) for n in (4, 2, 6)]

    def refused(self):
        yield (*rows(7), *rows(4), *rows(7)), "axis 0 of input 0 has size 7"
        yield (*rows(8), *rows(4), *rows(8)), "axis 0 of input 1 has size 4, where .* call for 5"
        yield (*rows(8), *rows(5), *rows(1)), "axis 0 of input 2 has size 1, where .* call for 8"
        yield (*rows(2), *rows(2), *rows(2)), r"x\.shape\[0\]/2\) >= 2 does not hold"

    def forward(self, x, y, z):
        return {"means": y.sum() / y.shape[0] + z.sum() / z.shape[0], "sum": x + z}


class Branches(Limited):
    dynamic_shapes = ({0: Dim.DYNAMIC(max=16)},)

    def examples(self):
        return map(rows, (8, 6, 16))

    def refused(self):
        yield rows(4), r"x\.shape\[0\] (>|>=) \d does not hold"
        yield rows(7), r"Mod\(x\.shape\[0\], 2\) == 0 does not hold"
        yield rows(12), r"x\.shape\[0\] != 12 does not hold"

    def forward(self, x):
        count = x.shape[0]
        head = x[:5]
        return {
            "least": x * 2 if count > 4 else x + 100,
            "even": x if count % 2 == 0 else -x,
            "other": x.cos() if count != 12 else x.sin(),
            "head": head.sum() / head.shape[0],
        }


class SizesOfOne(Limited):
    """PyTorch keeps no guard for any of these."""

    dynamic_shapes = tuple({0: Dim(f"size{i}", max=8)} for i in range(4))

    def examples(self):
        for sizes in ((3, 3, 3, 3), (2, 8, 2, 1)):
            yield tuple(torch.zeros(size) + (sizes[1] > 3) for size in sizes)

    def refused(self):
        for which, name in enumerate(("branched", "squeezed", "checked")):
            yield tuple(torch.ones(3 - 2 * (i == which)) for i in range(4)), name
        yield tuple(torch.ones(3 * (i < 3)) for i in range(4)), r"shortcut\.shape\[0\] >=? 1"

    def forward(self, branched, squeezed, checked, shortcut):
        torch._check(checked.shape[0] >= 2)
        return {
            "branch": branched * 2 if branched.shape[0] == 1 else branched * 3,
            "squeeze": squeezed.squeeze() + checked.sum(),
            "shortcut": shortcut.cumsum(0) if shortcut.shape[0] > 1 else shortcut.clone(),
            "empty": shortcut.amax() if shortcut.numel() != 0 else shortcut.sum(),
        }


class OneStep(Limited):
    """At the example's values, of zeros and ones, each branch gives what the other does."""

    dynamic_shapes = tuple({0: Dim(f"size{i}", min=1, max=8)} for i in range(2))

    def __init__(self):
        super().__init__()
        self.register_buffer("carried", torch.zeros(1))

    def examples(self):
        yield torch.ones(4), torch.zeros(4, dtype=torch.int64)

    def refused(self):
        yield (torch.ones(1), integers(4)), r"x\.shape\[0\] != 1"
        yield (torch.ones(4), integers(1)), r"ids\.shape\[0\] > 1"

    def forward(self, x, ids):
        y = x + self.carried if x.shape[0] == 1 else x.cumsum(0)
        self.carried.copy_(y[-1:])
        return {"y": y * 2, "ids": ids * (3 if ids.shape[0] > 1 else 2)}


class HiddenQuestions(Limited):
    """Only at a batch of 1 does it ask about the length."""

    dynamic_shapes = ({0: Dim.DYNAMIC(min=1, max=4), 1: Dim.DYNAMIC(min=1, max=16)},)

    def examples(self):
        return [(torch.randn(shape),) for shape in ((2, 4), (1, 6), (1, 1), (3, 1), (2, 9))]

    def refused(self):
        yield (torch.ones(1, 8),), r"x\.shape\[0\] != 1"

    def forward(self, x):
        y = x * 2 if x.shape[0] == 1 and x.shape[1] > 6 else x * 3
        return {"y": y.cumsum(1) if x.shape[1] > 1 else y.clone()}


class EmptyInputs(Limited):
    dynamic_shapes = tuple({0: Dim(f"size{i}", max=8)} for i in range(3))

    def examples(self):
        return [(*rows(3), *rows(3), *rows(past)) for past in (3, 0)]

    def refused(self):
        yield (*rows(0), *rows(3), *rows(3)), r"tested\.shape\[0\] >= 1"
        yield (*rows(3), *rows(0), *rows(3)), r"clamped\.shape\[0\] >= 1"

    def forward(self, tested, clamped, past):
        return {
            "tested": tested.mean() if tested.numel() else tested.sum(),
            "clamped": clamped.sum() / max(clamped.shape[0], 1),
            "past": past.sum(),
        }


class SqueezedHits(Limited):
    def examples(self):
        return [(torch.randn(4, 3), torch.tensor(hits)) for hits in ([1, 0, 1, 1], [0, 0, 1, 1])]

    def refused(self):
        yield (torch.ones(4, 3), torch.tensor([0, 1, 0, 0])), r"Ne\(u\d+, 1\)"

    def forward(self, x, hits):
        return {"sum": x[hits.nonzero().squeeze()].sum(0)}


class LayoutQuestions(Limited):
    """PyTorch's guards on strides would refuse the sizes at which a feature map is one wide."""

    dynamic_shapes = (
        {0: Dim.DYNAMIC(max=4), 2: Dim.DYNAMIC(max=16), 3: Dim.DYNAMIC(min=3, max=16)},
    )

    def __init__(self):
        super().__init__()
        self.conv, self.gate = nn.Conv2d(3, 4, 3, stride=2), nn.Linear(4, 4)

    def examples(self):
        for batch, height, width in ((2, 12, 14), (1, 16, 16), (4, 3, 3), (1, 4, 9)):
            yield (torch.randn(batch, 3, height, width),)

    def refused(self):
        yield (torch.ones(1, 3, 8, 2),), r"x\.shape\[3\] >= 3 does not hold"

    def forward(self, x):
        y = self.conv(x)
        y = y * self.gate(y.mean((2, 3)))[:, :, None, None]
        return {"tokens": self.gate(y.flatten(2).transpose(1, 2)), "inner": x[..., 1:-1] * 2}


class Integers(Limited):
    dynamic_shapes = (None, Dim.DYNAMIC, Dim.DYNAMIC)

    def examples(self):
        return [(*rows(4), 3, 8), (*rows(4), 0, 6)]

    def refused(self):
        yield (*rows(4), 3, 5), "unread > 5 does not hold"

    def forward(self, x, factor, unread):
        return {"product": x * factor if unread > 5 else x}


class Fixed(Limited):
    def examples(self):
        yield *rows(2), None, "100% double"

    def refused(self):
        yield (*rows(2), torch.zeros(2), "100% double"), "input 1 was fixed at export"
        yield (*rows(2), 0, "100% double"), "input 1 was fixed at export"
        for other in ("100% single", "100%", "", None, 3):
            yield (*rows(2), None, other), "input 2 was fixed at export as '100% double'"

    def forward(self, x, mask, mode):
        x = x if mask is None else x * mask
        return {"y": x * 2 if mode.endswith("double") else x}


class Checks(Limited):
    dynamic_shapes = ({0: Dim.DYNAMIC(max=9)}, None, None)

    def examples(self):
        for count, kept in ((6, 2), (9, 9), (2, 1)):
            yield torch.rand(count) + 1, torch.tensor(kept), integers(3, low=0, high=4)

    def refused(self):
        x, classes = torch.ones(6), torch.tensor([0, 1, 3])
        for kept in (0, 3, 7):
            yield (x, torch.tensor(kept), classes), "assertion failed.*own check failed"
        yield (x, torch.tensor(2), classes + 1), "smaller than num_classes.*own check failed"
        yield (x, torch.tensor(2), classes - 1), "non-negative.*own check failed"
        yield (-x, torch.tensor(2), classes), "100% positive: the model's own check failed"
        yield (x, torch.tensor(2), classes * 0), "an assertion: the model's own check failed"
        yield (x * 50, torch.tensor(2), classes), "assertion failed.*own check failed"

    def forward(self, x, kept, classes):
        count = kept.item()
        torch._check((count >= 1) & (count != 3))
        torch._check(count <= x.shape[0])
        torch._assert_async(x.amin() > 0, "100% positive")
        torch._assert_async(classes.any())
        torch._check(x.sum().long().item() < 100)
        return {"mean": x[:count].sum() / count, "one hot": F.one_hot(classes, 4)}


class LastPosition(Limited):
    dynamic_shapes = ({0: Dim("tokens", min=1, max=8)}, None)

    def examples(self):
        return [(*rows(count), torch.tensor(at)) for count, at in ((3, 2), (1, 19), (8, 12))]

    def refused(self):
        for count, at in ((2, 19), (1, 20), (1, -1)):
            yield (*rows(count), torch.tensor(at)), "own check failed"

    def forward(self, x, start):
        position = start.item()
        torch._check(position >= 0)
        torch._check(position + x.shape[0] <= 20)
        return {"y": x * position}


class CheckInBranch(Limited):
    def examples(self):
        return [(torch.ones(2), torch.tensor(1)), (-torch.ones(2), torch.tensor(9))]

    def refused(self):
        yield (torch.ones(2), torch.tensor(9)), "own check failed"

    def forward(self, x, label):
        def encoded(x, label):
            return x * F.one_hot(label, 2)

        return {"y": torch.cond(x.sum() > 0, encoded, lambda x, label: x * label, (x, label))}


CASES = [StaticAxis, Related, Branches, SizesOfOne, LayoutQuestions, Integers, Fixed, CheckInBranch]
CASES += [OneStep, HiddenQuestions, EmptyInputs, SqueezedHits, LastPosition]


@pytest.mark.parametrize(
    ("case", "flow"),
    [*((case, None) for case in CASES), *((Checks, flow) for flow in (None, "vulkan", "xnnpack"))],
)
def test_a_run_stays_inside_the_export(case, flow):
    case = case()
    with pteron.load(exported(case, flow)) as model:
        assert list(model.methods) == ["forward"]
        for inputs, message in case.refused():
            with pytest.raises(pteron.ArgumentError, match=message):
                model.run(*inputs)
        assert_matches(model, case)


def test_trust_lifts_no_check_of_a_fixed_input():
    with pteron.load(exported(Fixed()), trust_export=True) as model:
        for inputs, message in Fixed().refused():
            with pytest.raises(pteron.ArgumentError, match=message):
                model.run(*inputs)
        assert_matches(model, Fixed())


def test_trust_lets_a_file_with_no_signature_take_the_string_that_it_lost():
    from executorch.exir import to_edge

    case = Fixed()
    file = to_edge(torch.export.export(case, case.inputs()[0])).to_executorch().buffer
    with pteron.load(file) as model, pytest.raises(pteron.ArgumentError, match="input 2 was fixed"):
        model.run(*case.inputs()[0])
    with pteron.load(file, trust_export=True) as model:
        assert_matches(model, case)


def test_executorch_runs_a_signed_file_with_assertions():
    from executorch.runtime import Runtime

    case = Checks()
    method = Runtime.get().load_program(exported(case)).load_method("forward")
    inputs = case.inputs()[0]
    for got, want in zip(method.execute(inputs), case.expected(*inputs).values(), strict=True):
        torch.testing.assert_close(got, want)


def test_a_signature_of_a_later_version_says_to_update(tmp_path, monkeypatch):
    monkeypatch.setattr("pteron._signature.VERSION", 2)
    path = pteron.export(nn.ReLU(), rows(2), tmp_path / "model.pte", ({0: Dim("size", max=4)},))
    with pytest.raises(pteron.UnsupportedError, match=r"signature has version 2.*update Pteron"):
        pteron.load(path)


def test_assertions_run_when_the_outputs_are_skipped():
    with (
        pteron.load(exported(Checks())) as model,
        model.discarding(model.certify(1, "liveness")),
        pytest.raises(pteron.ArgumentError, match="num_classes"),
    ):
        model.run(np.ones(6, np.float32), 2, [0, 1, 4])
