"""What each release offered is still there, and the files that it wrote still open.

A folder holds one release's `interface.txt`, and what that release wrote for `model` below.
"""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from interface import facts

import pteron
from pteron._locate import command_path

HERE = Path(__file__).resolve().parent
X = torch.linspace(-2, 2, 8).reshape(2, 4)
TANH_LINE = 10

pytestmark = pytest.mark.parametrize(
    "release", sorted(HERE.glob("*.*.*/")), ids=lambda folder: folder.name
)


def model(x):
    hidden = torch.tanh(x @ torch.linspace(-1, 1, 12).reshape(4, 3))
    return hidden, hidden.softmax(-1)


def test_no_name_or_layout_has_changed(release):
    offered = set((release / "interface.txt").read_text().splitlines())
    assert offered - facts(HERE.parents[1]) == set()


def test_its_program_runs_and_its_certificate_holds(release):
    with pteron.load(release / "model.pte") as loaded:
        np.testing.assert_allclose(loaded.run(X), torch.stack(model(X)), rtol=1e-5)
        with loaded.discarding(pteron.Certificate.load(release / "model.cert")):
            hidden, chances = loaded.run(X)
        assert (chances, loaded.last_run.suppressed) == (None, True)
        np.testing.assert_allclose(hidden, model(X)[0], rtol=1e-5)


def test_its_lineage_and_its_reference_open(release):
    report = pteron.compare(release / "model.pte", reference=release / "model.reference")
    assert (report.first_bad, report.uncompared) == (None, 0)
    assert [value.node for value in report.values] == ["matmul", "tanh", "softmax"]
    dispatches = pteron.profile(release / "model.pte", (X,)).dispatches_of("tanh")
    assert dispatches[0].lines == (TANH_LINE,)


def test_the_command_takes_them(release, tmp_path):
    np.save(tmp_path / "x.npy", X)
    program = release / "model.pte"
    for words, shown in (
        (["compare", program, "--reference", release / "model.reference"], "model.py:10"),
        (
            ["run", program, "-i", tmp_path / "x.npy", "--discard", release / "model.cert"],
            "skipped",
        ),
    ):
        assert shown in subprocess.check_output([command_path(), *words], text=True)
