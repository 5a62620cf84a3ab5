"""Mutable buffers, sessions, and programs that must ask the GPU which way to go."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported


class Accumulator(Case):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.total = nn.Buffer(torch.randn(2, 4))
        self.calls = nn.Buffer(torch.tensor(10))
        self.previous = nn.Buffer(torch.ones(2, 4))

    def examples(self):
        for _ in range(3):
            yield (torch.randn(2, 4),)

    def forward(self, x):
        change = x - self.previous
        before = self.total * 2
        self.previous.copy_(x)
        self.total.add_(self.linear(x))
        self.calls.add_(1)
        return {
            "change": change,
            "before the update": before,
            "after the update": self.total / self.calls,
            "calls": self.calls + 0,
        }


class Swap(Case):
    """Each write reads what the other overwrites."""

    def __init__(self):
        super().__init__()
        self.first = nn.Buffer(torch.randn(3, 3))
        self.second = nn.Buffer(torch.randn(3, 3))

    def examples(self):
        for _ in range(4):
            yield (torch.randn(3, 3),)

    def forward(self, x):
        first, second = self.second.t() + x, self.first.t() * 0.5
        self.first.copy_(first)
        self.second.copy_(second)
        return {"difference": first - second}


class DelayLine(Case):
    def __init__(self):
        super().__init__()
        self.oldest, self.middle, self.newest = (nn.Buffer(torch.randn(3)) for _ in range(3))

    def examples(self):
        for _ in range(5):
            yield (torch.randn(3),)

    def forward(self, x):
        delayed = self.oldest * 2
        self.oldest.copy_(self.middle)
        self.middle.copy_(self.newest.detach())
        self.newest.copy_(x)
        return {"delayed": delayed}


class Window(Case):
    """State that is shifted onto itself, fed by an input of dynamic size."""

    dynamic_shapes = ({0: Dim("rows", min=1, max=6)},)

    def __init__(self):
        super().__init__()
        self.history = nn.Buffer(torch.randn(4, 5))

    def examples(self):
        for rows in (6, 2, 1, 6, 6):
            yield (torch.randn(rows, 5),)

    def forward(self, x):
        self.history.copy_(torch.cat([x.mean(0, keepdim=True), self.history[:-1]]))
        return {"scores": x @ self.history.t()}


class Branches(Case):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def examples(self):
        for offset in (3, -3, -3, 3):
            yield (torch.randn(3, 4) + offset,)

    def forward(self, x):
        chosen = torch.cond(x.sum() > 0, lambda x: self.linear(x).relu(), torch.cos, (x * 2,))
        return {"chosen": chosen, "used again": chosen + x}


class Nonzero(Case):
    def examples(self):
        for offset in (0, -9, 9, -1):  # Some, none, all, few.
            yield (torch.randn(3, 5, 40) + offset,)

    def forward(self, x):
        return {"rank 3": (x > 0).nonzero(), "floats": x[0, 0].relu().nonzero()}


class Detector(Case):
    """A branch, a size that depends on data, and state that depends on both."""

    def __init__(self):
        super().__init__()
        self.threshold = nn.Buffer(torch.tensor([0.25]))

    def examples(self):
        for offset in (1, -1, 0.5, -2, 2, 0):
            yield (torch.randn(12) + offset,)

    def forward(self, x):
        scores = torch.cond(x.mean() > self.threshold, lambda x: x * 0.5, torch.neg, (x,))
        places = (scores > self.threshold).nonzero()
        found = scores[places[:, 0]]
        self.threshold.add_(found.sum() * 0.02)
        return {"places": places, "found": found * 2, "threshold": self.threshold + 0}


@pytest.mark.parametrize(
    "case", [Accumulator, Swap, DelayLine, Window, Branches, Nonzero, Detector]
)
def test_matches_pytorch_run_after_run(check, case):
    check(case())


@pytest.mark.parametrize("case", [Accumulator, Detector])
def test_reset_restores_the_initial_state(load, case):
    model = load(case())
    for _ in range(2):
        assert_matches(model, case())
        model.reset()


def test_sessions_keep_separate_state(load):
    first_twin, second_twin = Accumulator(), Accumulator()
    first = load(first_twin)
    assert_matches(first, first_twin)
    second = first.session()
    for inputs in first_twin.inputs():
        assert_matches(second, second_twin, [inputs])
        assert_matches(first, first_twin, [inputs])
    first.reset()
    assert_matches(second, second_twin)


def test_a_session_outlives_its_model(load):
    model = load(Accumulator())
    session = model.session()
    model.close()
    assert_matches(session, Accumulator())


def test_state_stays_on_the_gpu(load):
    case = Accumulator()
    model = load(case)
    assert_matches(model, case)
    report = model.last_run
    assert (report.submits, report.readbacks, report.allocations) == (1, 1, 0)
    assert report.state_bytes >= case.total.nbytes + case.previous.nbytes


class WideTotals(Case):
    def __init__(self):
        super().__init__()
        self.sums = nn.Buffer(torch.zeros(100, dtype=torch.float64))
        self.counts = nn.Buffer(torch.zeros(100, dtype=torch.int64))

    def examples(self):
        yield (torch.randn(100, dtype=torch.float64),)

    def forward(self, x):
        return {"sums": self.sums.add_(x) * 2, "counts": self.counts.add_(x > 0) * 2}


def test_a_method_tells_how_much_state_a_session_holds():
    case = WideTotals()
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
        held = case.sums.nbytes + case.counts.nbytes
        assert model.methods["forward"].state_bytes == model.last_run.state_bytes == held


class Tally(Case):
    def __init__(self, start=5.0):
        super().__init__()
        self.total = nn.Buffer(torch.full((3,), start))

    def extra_repr(self):
        return str(self.total)

    def examples(self):
        yield torch.randn(4), torch.tensor([1])

    def forward(self, x, index):
        return {"total": self.total.add_(x[index * 2]) + 0}


def test_after_a_failed_run_state_is_as_it_was_or_refused(limits):
    case = Tally()
    with pteron.load(exported(case)) as model:
        with pytest.raises(pteron.ArgumentError, match="has rank 0"):
            model.run(torch.ones(4), 1)
        assert_matches(model, case)
        with pytest.raises(pteron.ArgumentError, match="index is out of range"):
            model.run(torch.ones(4), [9])
        with pytest.raises(pteron.ArgumentError, match="reset the state first"):
            model.run(*case.inputs()[0])
        assert_matches(model.session(), Tally())
        model.reset()
        assert_matches(model, Tally())


@pytest.mark.parametrize("keeps_time", [False, True])
def test_a_file_that_is_overwritten_in_place_does_not_leak_in(tmp_path, keeps_time):
    path = Path(shutil.copy2(exported(Tally()), tmp_path))
    other, before = exported(Tally(100.0)), path.stat()
    with pteron.load(path) as model:
        certificate = model.certify(0, "liveness")
        shutil.copyfile(other, path)
        if keeps_time:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert_matches(model.session(), Tally())
        model.reset()
        assert_matches(model, Tally())
        with pytest.raises(pteron.FileError, match="was overwritten"):
            str(certificate)


@pytest.mark.parametrize("change", ["replace", "move", "protect"])
def test_a_file_that_keeps_its_bytes_still_gives_certificates(tmp_path, change):
    path = Path(shutil.copy(exported(Tally()), tmp_path))
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    with pteron.load(path) as model:
        if change == "replace":
            Path(shutil.copy(exported(Tally(100.0)), tmp_path / "new")).replace(path)
        elif change == "move":
            path.rename(tmp_path / "moved")
        else:
            path.chmod(0o400)
        assert digest in str(model.certify(0, "liveness"))
