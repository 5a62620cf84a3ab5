"""The distribution's own lavapipe. Debian 12's ends loops early, and must not be believed."""

import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.export import Dim
from torch.nn import functional

from harness import Case, exported
from tolerances import difference

ROOT = Path(__file__).resolve().parents[2]
DRIVERS = Path("/usr/share/vulkan/icd.d")
LONG = 70_000


class LongLoops(Case):
    dynamic_shapes = ({1: Dim("length", min=2, max=4 * LONG)},)

    def examples(self):
        yield (torch.rand(16, 4 * LONG),)


class Product(LongLoops):
    def forward(self, x):
        return {"y": x @ x.T}


class Scatter(LongLoops):
    def forward(self, x):
        return {"y": torch.zeros(1).scatter_add(0, (x[0] > 2).long(), (x[0] > 0.5).float())}


class Pool(Case):
    def examples(self):
        yield (torch.rand(1, 1, 300, 300),)

    def forward(self, x):
        return {"y": functional.avg_pool2d(x, 299, stride=1)}


def run_there(case, x, folder):
    subprocess.run([ROOT / "scripts/install-system", "lavapipe"], check=True)
    (driver,) = {*DRIVERS.glob("lvp_icd.json"), *DRIVERS.glob(f"lvp_icd.{platform.machine()}.json")}
    np.save(folder / "x.npy", x.numpy())
    command = [ROOT / "build/pteron", "run", exported(case), "-i", folder / "x.npy", "-o", folder]
    env = os.environ | dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(driver))
    return subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("case", [Product(), Scatter(), Pool()], ids=repr)
def test_a_long_loop_is_right_or_refused(case, tmp_path):
    (x,) = case.inputs()[0]
    result = run_there(case, x, tmp_path)
    if result.returncode:
        assert "silently ends loops after 65" in result.stderr
    else:
        assert not difference(np.load(tmp_path / "output0.npy"), case.expected(x)["y"])


def test_a_short_loop_runs(tmp_path):
    x = torch.rand(16, 4000)
    assert run_there(Product(), x, tmp_path).returncode == 0
    assert not difference(np.load(tmp_path / "output0.npy"), x @ x.T)
