"""Whole torchvision models against PyTorch eager.

The zoo is at $PTERON_ZOO, and whatever it lacks is exported on first use. Choose entries with
pytest's -k, such as `-k "b1 and vulkan"`.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from bench import export, zoo

import pteron


@dataclass(frozen=True)
class Run:
    case: zoo.Case
    outputs: list[zoo.Array]
    report: pteron.RunReport


@dataclass(frozen=True)
class History:
    """Every case in order on one instance, then the last case again."""

    runs: list[Run]
    repeat: Run


@pytest.fixture(scope="module", params=zoo.entries(), ids=lambda entry: entry.name)
def history(request: pytest.FixtureRequest) -> History:
    folder = export.ensure(zoo.default_root(), request.param)
    cases = zoo.read_cases(folder)
    with pteron.load(folder / "model.pte") as model:
        runs = [Run(case, model.run(*case.inputs), model.last_run) for case in [*cases, cases[-1]]]
    return History(runs[:-1], runs[-1])


def test_outputs_agree_with_pytorch(history: History) -> None:
    errors = [zoo.relative_error(run.outputs, run.case.outputs) for run in history.runs]
    assert all(error <= zoo.TOLERANCE for error in errors), f"errors by case: {errors}"


def test_warm_run_gives_the_same_bits(history: History) -> None:
    for again, before in zip(history.repeat.outputs, history.runs[-1].outputs, strict=True):
        np.testing.assert_array_equal(again, before)


def test_warm_run_allocates_nothing(history: History) -> None:
    assert history.repeat.report.allocations == 0


def test_run_waits_for_the_gpu_once(history: History) -> None:
    assert history.repeat.report.readbacks == 1


def test_activations_take_at_most_twice_their_live_peak(history: History) -> None:
    # The last case has the largest shape, so memory kept from an earlier one is no excuse.
    report = history.repeat.report
    assert 0 < report.activation_bytes <= 2 * report.peak_live_bytes
