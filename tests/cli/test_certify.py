import hashlib

import numpy as np
import pytest
import torch
from command import NO_ADAPTER, invoke, own_lines, refuse, report, succeed


@pytest.fixture(scope="module")
def hidden_and_logits(export):
    """One delegate call, whose second output is made from its first."""
    torch.manual_seed(0)
    weights = torch.randn(8, 6)

    def function(x):
        hidden = torch.tanh(x)
        return hidden, hidden @ weights

    return export(function, torch.ones(2, 8), delegate="vulkan")


@pytest.fixture
def run(hidden_and_logits, npy):
    return "run", hidden_and_logits, "-i", npy(np.linspace(-2, 2, 16).reshape(2, 8))


@pytest.fixture
def certificate(hidden_and_logits, tmp_path):
    path = tmp_path / "logits.cert"
    succeed("certify", hidden_and_logits, "--output", 1, "-o", path)
    return path


def test_a_certificate_is_one_line_that_binds_the_file(hidden_and_logits, tmp_path):
    certify = "certify", hidden_and_logits, "--output", 1
    said = succeed(*certify, "-o", tmp_path / "saved", env=NO_ADAPTER)
    assert said == "output1 of forward can be skipped, by the strict proof\n"
    text = (tmp_path / "saved").read_text()
    [line] = text.splitlines()
    assert hashlib.sha256(hidden_and_logits.read_bytes()).hexdigest() in line
    assert succeed(*certify) == text
    claim = {"method": "forward", "output": 1, "proof": "strict", "certificate": line}
    assert report(*certify) == claim


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--output 0", "output 0"), ("--output 2", "output 2"), ("--output 1 -m cube", "cube")],
)
def test_an_unproven_claim_writes_no_file(options, cause, hidden_and_logits, tmp_path):
    path = tmp_path / "unproven"
    assert cause in refuse("certify", hidden_and_logits, *options.split(), "-o", path)
    assert not path.exists()


def test_a_certificate_that_cannot_be_written(hidden_and_logits, tmp_path):
    assert "cannot write" in refuse("certify", hidden_and_logits, "--output", 1, "-o", tmp_path)


def test_a_skipped_output_saves_work_and_writes_no_file(run, certificate, tmp_path):
    normal = report(*run, "-o", tmp_path / "normal")
    skipping = report(*run, "--discard", certificate, "-o", tmp_path / "skipping")
    assert (normal["suppressed"], skipping["suppressed"], skipping["reason"]) == (False, True, None)
    assert skipping["outputs"] == [normal["outputs"][0], {"skipped": True}]
    assert skipping["dispatches"] < normal["dispatches"]
    assert skipping["bytes_read_back"] < normal["bytes_read_back"]
    [kept] = (tmp_path / "skipping").iterdir()
    assert kept.read_bytes() == (tmp_path / "normal" / "output0.npy").read_bytes()


def test_the_earlier_file_of_a_skipped_output_is_removed(run, certificate, tmp_path):
    folder = tmp_path / "results"
    succeed(*run, "-o", folder)
    (folder / "output2.npy").touch()
    succeed(*run, "--discard", certificate, "-o", folder)
    assert {path.name for path in folder.iterdir()} == {"output0.npy", "output2.npy"}


def test_text_reports_a_skipped_output(run, certificate):
    kept = succeed(*run).partition("output1")[0]
    assert succeed(*run, "--discard", certificate) == f"{kept}output1: skipped\n"


def test_a_certificate_survives_crlf(run, certificate):
    certificate.write_bytes(certificate.read_bytes().replace(b"\n", b"\r\n"))
    assert report(*run, "--discard", certificate)["suppressed"]


def test_labels_do_not_fit_a_skipped_output(run, certificate, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("a\nb\nc\nd\ne\nf\n")
    assert "%" in succeed(*run, "--labels", labels)
    assert "has 6 labels" in refuse(*run, "--labels", labels, "--discard", certificate)


def test_liveness_proves_what_strict_cannot(arithmetic, npy, tmp_path):
    certify = "certify", arithmetic, "--output", 0, "-o", tmp_path / "product.cert"
    assert "delegate" in refuse(*certify)
    assert report(*certify, "--proof", "liveness")["proof"] == "liveness"
    inputs = "-i", npy([[1, 2, 3]]), "-i", npy([4, 5, 6])
    skipped, kept = report("run", arithmetic, *inputs, "--discard", certify[-1])["outputs"]
    assert (skipped, kept["values"]) == ({"skipped": True}, [5, 7, 9])


def assert_normal_run(run, certificate):
    done = invoke(*run, "--discard", certificate)
    assert (done.returncode, done.stdout) == (0, succeed(*run))
    answer = report(*run, "--discard", certificate)
    assert not answer["suppressed"]
    told = f"pteron: {certificate} does not hold, so no output was skipped: {answer['reason']}"
    assert own_lines(done.stderr)[-1] == told


@pytest.mark.parametrize("content", [b"", b"yes, skip it\n", b"\xff\0" * 5000])
def test_a_malformed_certificate_gives_a_normal_run(content, run, tmp_path):
    (tmp_path / "malformed").write_bytes(content)
    assert_normal_run(run, tmp_path / "malformed")


def test_a_certificate_for_another_file_gives_a_normal_run(run, arithmetic, tmp_path):
    succeed("certify", arithmetic, "--output", 1, "--proof", "liveness", "-o", tmp_path / "other")
    assert_normal_run(run, tmp_path / "other")


def test_a_certificate_for_another_method_gives_a_normal_run(two_methods, npy, tmp_path):
    path = tmp_path / "square.cert"
    succeed("certify", two_methods, "-m", "square", "--output", 0, "--proof=liveness", "-o", path)
    assert_normal_run(("run", two_methods, "-i", npy([3, 4])), path)
    squared = succeed("run", two_methods, "-m", "square", "-i", npy([3, 4, 5]), "--discard", path)
    assert squared == "output0: skipped\n"


def test_a_certificate_that_is_missing_is_a_failure(run, tmp_path):
    assert "cannot read" in refuse(*run, "--discard", tmp_path / "absent")
