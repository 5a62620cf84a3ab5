"""Programs that link the installed library, and ExecuTorch's."""

import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import programs
import pteron
from harness import Case, exported
from test_certificates import Heads
from test_dynamic_shapes import Images
from tolerances import assert_outputs


def attempt(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def write_inputs(case, tmp_path):
    folders = [tmp_path / f"call{i}" for i in range(len(case.inputs()))]
    for folder, inputs in zip(folders, case.inputs(), strict=True):
        folder.mkdir()
        for i, x in enumerate(inputs):
            np.save(folder / f"input{i}.npy", x.numpy())
    return folders


def check_example(built, case, tmp_path, *files):
    folders = write_inputs(case, tmp_path)
    done = attempt(built / "example" / "run", *files, *folders)
    assert done.returncode == 0, done.stderr
    for folder, inputs in zip(folders, case.inputs(), strict=True):
        results = [np.load(folder / f"result{i}.npy") for i, _ in enumerate(folder.glob("result*"))]
        assert_outputs(results, case.expected(*inputs))


def test_the_example_at_every_shape(built, tmp_path):
    check_example(built, Images(), tmp_path, exported(Images(), "vulkan"))


def test_weights_in_several_files(built, tmp_path):
    path, data = programs.external_weights("vulkan")
    assert len(data) > 1
    check_example(built, programs.Encoder(), tmp_path, path, *data)


def test_a_missing_file_of_weights_is_an_error(built, tmp_path):
    path, data = programs.external_weights("vulkan")
    others = [file for file in data if "vulkan" not in file.name]
    done = attempt(built / "example" / "run", path, *others, tmp_path)
    assert done.returncode == 1
    assert "pass every .ptd" in done.stderr and "InvalidExternalData" in done.stderr


def host(built, *arguments):
    done = attempt(built / "host", *arguments)
    assert done.returncode == 0, done.stderr
    return [line.partition(": ")[::2] for line in done.stdout.splitlines()]


def sums(line):
    return [None if word == "untouched" else float(word) for word in line.split()]


def expected_sums(case, skipped=None):
    example = case.inputs()[0][0]
    ramp = (torch.arange(example.numel()) % 17 / 100).view(example.shape)
    return [
        None if i == skipped else pytest.approx(float(y.abs().sum()), rel=1e-4)
        for i, y in enumerate(case.expected(ramp).values())
    ]


def certificate(path, output, proof):
    with pteron.load(path) as model:
        return str(model.certify(output, proof))


def test_threads_share_the_device(built):
    lines = host(built, "threads", exported(Heads(), "vulkan"))
    assert [sums(line) for _, line in lines] == [expected_sums(Heads())] * 20


@pytest.mark.parametrize("proof", ["strict", "liveness"])
def test_a_scope_skips_one_output_of_one_method_on_one_thread(built, proof):
    path = exported(Heads(), "vulkan")
    text = certificate(path, Heads.LOGITS, proof)
    lines = dict(host(built, "discard", path, path, text, Heads.LOGITS))
    assert (lines["suppressed"], lines["reason"]) == ("1", "")
    for name in ("inside", "outer again"):
        assert sums(lines[name]) == expected_sums(Heads(), Heads.LOGITS)
    for name in ("after", "nested", "other thread", "other module", "after a throw"):
        assert sums(lines[name]) == expected_sums(Heads())


class ReadLater(Case):
    """The Vulkan partitioner leaves cumsum to ExecuTorch."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(6, 4)

    def examples(self):
        yield (torch.randn(3, 6),)

    def forward(self, x):
        read, viewed = self.linear(x), x.sin()
        return {
            "read": read,
            "viewed": viewed,
            "free": x.cos(),
            "sums": read.cumsum(0),
            "sums of a view": viewed.view(-1).cumsum(0),
        }


def test_an_output_beside_portable_operators_is_skipped(built):
    path = exported(ReadLater(), "vulkan")
    lines = dict(host(built, "discard", path, path, certificate(path, 2, "liveness"), 2))
    assert sums(lines["inside"]) == expected_sums(ReadLater(), 2)


@pytest.mark.parametrize(
    ("case", "certified", "claimed", "output", "given", "reason"),
    [
        (ReadLater, ReadLater, ReadLater, 0, 0, "ExecuTorch may read it"),
        (ReadLater, ReadLater, ReadLater, 3, 3, "ExecuTorch may read it"),
        (Heads, ReadLater, Heads, 2, 2, "another file"),
        (Heads, ReadLater, ReadLater, 2, 2, "another file|no delegate made"),
        (Heads, Heads, Heads, 1, 2, "no delegate made"),
    ],
)
def test_a_claim_that_does_not_hold_leaves_a_normal_run(
    built, case, certified, claimed, output, given, reason
):
    text = certificate(exported(certified(), "vulkan"), output, "liveness")
    paths = exported(case(), "vulkan"), exported(claimed(), "vulkan")
    lines = dict(host(built, "discard", *paths, text, given))
    assert sums(lines["inside"]) == expected_sums(case())
    assert lines["suppressed"] == "0"
    assert any(part in lines["reason"] for part in reason.split("|"))


def test_skipping_a_viewed_output_leaves_its_readers_right(built):
    path = exported(ReadLater(), "vulkan")
    lines = dict(host(built, "discard", path, path, certificate(path, 1, "liveness"), 1))
    assert sums(lines["inside"])[2:] == expected_sums(ReadLater())[2:]
