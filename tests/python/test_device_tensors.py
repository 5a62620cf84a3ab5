"""Results that stay on the GPU, and go into further runs."""

import copy
import gc

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, exported
from tolerances import assert_outputs

ROWS = {0: Dim("rows", max=9)}


class First(Case):
    dynamic_shapes = (ROWS,)

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(6, 5)

    def examples(self):
        for rows in (9, 2):
            yield (torch.randn(rows, 6),)

    def forward(self, x):
        hidden = self.layer(x)
        return {
            "hidden": hidden,
            "best": hidden.argmax(1),
            "positive": hidden > 0,
            "half": hidden.half(),
            "input": x,
            "rows": x.shape[0],
        }


class Second(Case):
    """The host checks the indices, so it must see them."""

    dynamic_shapes = (ROWS, ROWS, ROWS)

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(5, 5)

    def examples(self):
        yield torch.randn(9, 5), torch.zeros(9, dtype=torch.long), torch.rand(9, 5) < 0.5

    def forward(self, hidden, best, positive):
        return {"y": torch.where(positive, hidden, self.table(best))}


@pytest.fixture(scope="module")
def first():
    with pteron.load(exported(First())) as model:
        yield model


@pytest.fixture(scope="module")
def second():
    with pteron.load(exported(Second())) as model:
        yield model


def test_results_stay_as_they_were_through_later_runs(first):
    runs = First().inputs()
    results = [first.run(*inputs, on_device=True) for inputs in runs]
    assert (first.last_run.readbacks, first.last_run.bytes_read_back) == (0, 0)
    for (*tensors, rows), inputs in zip(results, runs, strict=True):
        arrays = [np.asarray(tensor) for tensor in tensors]
        assert [(x.shape, x.dtype) for x in tensors] == [(x.shape, x.dtype) for x in arrays]
        assert_outputs([*arrays, rows], First().expected(*inputs))


def test_another_model_takes_them(first, second):
    for inputs in First().inputs():
        hidden, best, positive, *_ = first.run(*inputs, on_device=True)
        expected = Second().expected(*list(First().expected(*inputs).values())[:3])
        assert_outputs(second.run(hidden, best, positive), expected)
        assert second.last_run.bytes_uploaded == 4 * len(inputs[0])
        assert_outputs(second.run(hidden, positive=np.asarray(positive), best=best), expected)


def test_the_report_counts_an_input_that_is_read_back(first, second):
    hidden, best, positive, *_ = first.run(*First().inputs()[0], on_device=True)
    second.run(hidden, np.asarray(best), positive)
    before = second.last_run
    second.run(hidden, best, positive)
    after = second.last_run
    assert (after.submits, after.readbacks) == (before.submits + 1, before.readbacks + 1)
    assert after.bytes_read_back == before.bytes_read_back + 4 * best.shape[0]


def test_a_model_takes_its_own(first):
    ((x,), _) = First().inputs()
    tensor = first.run(x, on_device=True)[4]
    for _ in range(40):
        tensor = first.run(tensor, on_device=True)[4]
    assert first.last_run.bytes_uploaded == 0
    np.testing.assert_array_equal(tensor, x)


def test_one_outlives_its_model():
    ((x,), _) = First().inputs()
    with pteron.load(exported(First())) as model:
        hidden = model.run(x, on_device=True)[0]
    del model
    gc.collect()
    assert_outputs([np.asarray(hidden)], {"hidden": First().expected(x)["hidden"]})


def test_misuse_is_an_error(first, second, monkeypatch):
    ((x,), _) = First().inputs()
    hidden, best, positive, _, wide, _ = first.run(x, on_device=True)
    with pytest.raises(pteron.ArgumentError, match="input 0 is int64"):
        second.run(best, best, positive)
    with pytest.raises(pteron.ArgumentError, match="input 0 has shape"):
        second.run(wide, best, positive)
    with pytest.raises(pteron.ArgumentError, match="choose one"):
        first.run(x, on_device=True, out=[None] * 6)
    with pytest.raises(pteron.CopyError):
        copy.copy(hidden)

    monkeypatch.setenv("PTERON_LIMITS", "default")
    with pytest.raises(pteron.ArgumentError, match="another device"):
        pteron.load(exported(Second())).run(hidden, best, positive)

    hidden.close()
    with pytest.raises(pteron.ArgumentError, match="closed"):
        second.run(hidden, best, positive)
    with pytest.raises(pteron.ArgumentError, match="closed"):
        np.asarray(hidden)
