"""Paths, names and options that are unusual do what they say, or raise a pteron.Error."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import programs
import pteron
from pteron.runtime import Runtime

FASHION = Path(__file__).resolve().parents[2] / "examples" / "fashion"
MODEL = FASHION / "model.pte"
ARGS = (np.load(FASHION / "ankle_boot.npy"),)


def certificate():
    return pteron.load(MODEL).certify(0, "liveness")


REFUSED = {
    "NUL in a path": (lambda: pteron.load(f"{MODEL}\0.bak"), "NUL"),
    "NUL in a path of weights": (lambda: pteron.load(MODEL, Path("a\0b")), "NUL"),
    "NUL in a path to read": (lambda: pteron.Certificate.load("a\0b"), "NUL"),
    "NUL in a path to write": (lambda: certificate().save("a\0b"), "NUL"),
    "NUL in a method": (lambda: pteron.profile(MODEL, ARGS, method="forward\0x"), "NUL"),
    "NUL in a device": (lambda: pteron.load(MODEL, device="0\0x"), "NUL"),
    "lone surrogate": (lambda: pteron.load("\ud800"), "valid Unicode"),
    "number for a path": (lambda: pteron.Certificate.load(3), "int"),
    "number for weights": (lambda: pteron.load(MODEL, data=3), "int"),
    "fraction of runs": (lambda: pteron.profile(MODEL, ARGS, runs=2.5), "runs is 2.5"),
    "None for runs": (lambda: pteron.profile(MODEL, ARGS, runs=None), "runs is None"),
    "text for a tolerance": (lambda: pteron.compare(MODEL, ARGS, tolerance="1e-3"), "tolerance"),
}


@pytest.mark.parametrize(("call", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_wrong_argument(call, cause):
    with pytest.raises(pteron.ArgumentError, match=cause):
        call()


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_reference_in_memory(kind, tmp_path):
    module, args = torch.nn.Linear(3, 2), (torch.ones(1, 3),)
    path = pteron.export(module, args, tmp_path / "m.pte", lineage=True)
    exported = torch.export.export(module, args)
    contents = pteron.lineage.save_reference(exported, args, tmp_path / "reference").read_bytes()
    assert pteron.compare(path, reference=kind(contents)).first_bad is None


def test_each_way_to_run_a_file_refuses_a_fault_of_the_exporter_unless_it_is_trusted():
    path = programs.sliced_weight()
    [args] = programs.Shift().inputs()
    for call in (pteron.load, Runtime.get().load_program, partial(pteron.compare, args=args)):
        with pytest.raises(pteron.UnsupportedError, match=r"slice.*trust_export"):
            call(path)
        with pytest.warns(RuntimeWarning, match="slice") as caught:
            call(path, trust_export=True)
        assert [warning.filename for warning in caught] == [__file__]


def test_lineage_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "m.pte.lineage").mkdir()
    with pytest.raises(pteron.FileError, match=r"m\.pte\.lineage: Is a directory"):
        pteron.export(torch.nn.ReLU(), (torch.ones(2),), tmp_path / "m.pte", lineage=True)
    assert [path.name for path in tmp_path.iterdir()] == ["m.pte.lineage"]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_redirected_stream_keeps_what_it_holds(stream, tmp_path):
    line = str(certificate())
    script = f"""
import sys, pteron
print("before", file=sys.{stream})
pteron.Certificate.parse({line!r}).save("/dev/{stream}")
print("after", file=sys.{stream})
"""
    environment = os.environ | {"PYTHONPATH": str(Path(pteron.__file__).parents[1])}
    with (tmp_path / "log").open("w") as log:
        subprocess.run([sys.executable, "-c", script], env=environment, check=True, **{stream: log})
    assert (tmp_path / "log").read_text() == f"before\n{line}\nafter\n"


def test_a_wrong_file_is_judged_by_its_start(tmp_path):
    endless = tmp_path / "endless"
    os.mkfifo(endless)
    with endless.open("r+b", buffering=0) as pipe:
        pipe.write(b"GGUF" * 1024)
        assert pteron.Certificate.load(endless).flaw
        pipe.write(b"GGUF" * 1024)
        with pytest.raises(pteron.FormatError, match="is a GGUF model"):
            pteron.load(MODEL).generator(endless)
