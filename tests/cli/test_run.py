import resource
import signal
import subprocess

import numpy as np
import pytest
import torch
from command import BUILD, refuse, report, succeed


def test_outputs_are_saved_at_their_live_shapes(arithmetic, npy, tmp_path):
    random = np.random.default_rng(0)
    x, y = random.random((5, 3), np.float32), random.random(3, np.float32)
    folder = tmp_path / "new" / "results"
    succeed("run", arithmetic, "-i", npy(x), "-i", npy(y), "-o", folder)
    assert sorted(path.name for path in folder.iterdir()) == ["output0.npy", "output1.npy"]
    np.testing.assert_allclose(np.load(folder / "output0.npy"), x * y, rtol=1e-6, strict=True)
    np.testing.assert_allclose(np.load(folder / "output1.npy"), x + y, rtol=1e-6, strict=True)


def test_inputs_by_name(arithmetic, npy, tmp_path):
    x, y = np.arange(6, dtype=np.float32).reshape(2, 3), np.float32([2, 3, 4])
    for first in (f"inputs.0={npy(x)}", npy(x)):
        succeed("run", arithmetic, "-i", f"inputs.1={npy(y)}", "-i", first, "-o", tmp_path)
        np.testing.assert_array_equal(np.load(tmp_path / "output1.npy"), x + y)
    twice = ("-i", f"inputs.1={npy(y)}") * 2
    assert "inputs.1 is given twice" in refuse("run", arithmetic, *twice)


def test_a_write_that_fails_leaves_the_old_file(arithmetic, tmp_path):
    old = tmp_path / "certificate"
    old.write_bytes(b"old")

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    # A software adapter cannot work under that limit, and this command needs none.
    command = [BUILD / "pteron", "certify", arithmetic, "--output=0", "--proof=liveness", "-o", old]
    done = subprocess.run(command, preexec_fn=fill_the_disk, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"cannot write {old}: File too large" in done.stderr
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_bytes() == b"old"


def test_a_write_keeps_the_link_and_mode_of_the_old_file(echo, npy, tmp_path):
    private = tmp_path / "private.npy"
    private.touch(0o600)
    (tmp_path / "output0.npy").symlink_to(private)
    succeed("run", echo(4), "-i", npy([1, 2, 3, 4]), "-o", tmp_path)
    assert np.load(private).tolist() == [1, 2, 3, 4]
    assert private.stat().st_mode & 0o777 == 0o600


def test_text_shows_the_first_values(arithmetic, npy):
    x = np.arange(12).reshape(4, 3)
    assert succeed("run", "-i", npy(x), arithmetic, "-i", npy([0.5, 1, -2])) == (
        "output0: float32 [4, 3]\n"
        "  0 1 -4 1.5 4 -10 3 7 -16 4.5 ...\n"
        "output1: float32 [4, 3]\n"
        "  0.5 2 0 3.5 5 3 6.5 8 6 9.5 ...\n"
    )


def test_json_holds_exact_values_unless_they_are_saved(echo, npy, tmp_path):
    values = np.float32([1 / 3, -1e-20, np.nan, -np.inf])
    [output] = report("run", echo(4), "-i", npy(values))["outputs"]
    assert output["values"][2:] == [None, None]
    np.testing.assert_array_equal(np.float32(output["values"][:2]), values[:2])

    [output] = report("run", echo(4), "-i", npy(values), "-o", tmp_path)["outputs"]
    assert output == {"kind": "tensor", "dtype": "float32", "shape": [4]}


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("float16", [-1.5, 2.0**-14, 65504, 0]),
        ("int64", [-(2**31), 2**31 - 1, 0, 7]),
        ("int8", [-128, 127, 0, -1]),
        ("uint8", [255, 128, 0, 1]),
        ("bool", [True, False, False, True]),
    ],
)
def test_dtypes(dtype, values, echo, npy, tmp_path):
    run = ("run", echo(4, dtype=getattr(torch, dtype)), "-i", npy(values, dtype))
    [output] = report(*run)["outputs"]
    assert output["dtype"] == dtype
    assert output["values"] == pytest.approx(values, rel=1e-8)
    succeed(*run, "-o", tmp_path)
    saved = np.load(tmp_path / "output0.npy")
    np.testing.assert_array_equal(saved, np.array(values, dtype), strict=True)


def test_bfloat16_is_saved_as_float32(echo, npy, tmp_path):
    values = np.float32([-1.5, 2.0**100, 0.125, 0])
    succeed("run", echo(4, dtype=torch.bfloat16), "-i", npy(values), "-o", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output0.npy"), values, strict=True)


@pytest.mark.parametrize(
    ("shape", "dtype", "text", "value"),
    [
        ((), torch.float32, "-2.5e1", -25),
        ((1,), torch.float32, "3", 3),
        ((1, 1), torch.int64, "-16777217", -16777217),
        ((1,), torch.bool, "true", True),
        ((1,), torch.bool, "false", False),
    ],
)
def test_a_number_fills_an_input_of_one_element(shape, dtype, text, value, echo):
    [output] = report("run", echo(*shape, dtype=dtype), "-i", text)["outputs"]
    assert (output["shape"], output["values"]) == (list(shape), [value])


def test_an_input_can_come_through_a_pipe(echo, npy, tmp_path):
    values = np.arange(50_000, dtype=np.float32)
    command = [BUILD / "pteron", "run", echo(len(values)), "-i", "/dev/stdin", "-o", tmp_path]
    subprocess.run(command, input=npy(values).read_bytes(), check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "output0.npy"), values)


def test_methods(two_methods, npy):
    assert report("run", two_methods, "-i", npy([3, 4]))["outputs"][0]["values"] == [6, 8]
    squared = report("run", two_methods, "-m", "square", "-i", npy([3, 4, 5]))
    assert (squared["method"], squared["outputs"][0]["values"]) == ("square", [9, 16, 25])
    assert "square" in refuse("run", two_methods, "-m", "cube", "-i", npy([3, 4]))


def test_external_weights(external, npy):
    layer, model, weights = external
    x = torch.tensor([[1.0, -2, 3, 0.5]])
    [output] = report("run", model, "-d", weights, "-i", npy(x.numpy()))["outputs"]
    assert output["values"] == pytest.approx(layer(x)[0].tolist(), abs=1e-5)
    assert ".ptd" in refuse("run", model, "-i", npy(x.numpy()))
    assert "absent.ptd" in refuse("run", model, "-d", "absent.ptd", "-i", npy(x.numpy()))


@pytest.mark.parametrize("count", [0, 1, 3])
def test_wrong_count_of_inputs(count, arithmetic):
    assert f"takes 2 inputs, not {count}" in refuse("run", arithmetic, *["-i", 1] * count)


@pytest.mark.parametrize(("shape", "cause"), [((9, 3), "9"), ((2, 5), "5"), ((3,), "input")])
def test_wrong_shape(shape, cause, arithmetic, npy):
    assert cause in refuse("run", arithmetic, "-i", npy(np.ones(shape)), "-i", npy([1, 2, 3]))


def test_floats_for_token_ids(echo, npy):
    model = echo(1, 1, dtype=torch.int64)
    assert "int64" in refuse("run", model, "-i", npy([[1]]))
    assert "int64" in refuse("run", model, "-i", 0.5)


def test_unreadable_inputs(echo, npy, tmp_path):
    path = tmp_path / "input.npy"
    assert f"cannot read {path}" in refuse("run", echo(4), "-i", path)
    assert f"cannot read {tmp_path}" in refuse("run", echo(4), "-i", tmp_path)
    for content in b"", b"1, 2, 3, 4":
        path.write_bytes(content)
        assert "not a .npy file, a PNG or a JPEG" in refuse("run", echo(4), "-i", path)
    path.write_bytes(npy([1, 2, 3, 4]).read_bytes()[:-1])
    assert str(path) in refuse("run", echo(4), "-i", path)


def test_unwritable_outputs(echo, tmp_path):
    (tmp_path / "file").touch()
    assert "is not a folder" in refuse("run", echo(1), "-i", 1, "-o", tmp_path / "file" / "results")
    (tmp_path / "output0.npy").mkdir()
    assert "cannot write" in refuse("run", echo(1), "-i", 1, "-o", tmp_path)
