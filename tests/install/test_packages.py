"""Each way of installing the Python package gives a package and a command that run a model."""

import re
import shutil
import zipfile

import pytest
from newcomer import Newcomer

USE_PACKAGE = """
import importlib.metadata, pathlib, numpy as np, pteron
expected = np.load("fashion/expected.npy")
[logits] = pteron.load("fashion/model.pte").run(np.load("fashion/ankle_boot.npy"))
np.testing.assert_allclose(logits, expected, atol=1e-3)
np.testing.assert_allclose(np.load("results/output0.npy"), expected, atol=1e-3)
assert pathlib.Path(pteron.__file__).with_name("py.typed").exists()
print("pteron", importlib.metadata.version("pteron"))
"""
MODEL = "fashion/model.pte"
ON_EVERY_LINUX = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s)\.so")


def assert_runs_a_model(user: Newcomer, picture="ankle_boot.png"):
    flags = ("--labels", "fashion/labels.txt", "--top", 1, "-o", "results")
    command = user.bin / "pteron"
    assert "Ankle boot" in user.run(command, "run", MODEL, "-i", f"fashion/{picture}", *flags)
    assert user.run(user.bin / "python", "-c", USE_PACKAGE) == user.run(command, "--version")


def complaint_about_labels_as_a_tokenizer(user: Newcomer) -> str:
    flags = ("--tokenizer", "fashion/labels.txt", "--prompt", "a")
    return user.attempt(user.bin / "pteron", "generate", MODEL, *flags).stderr


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """An sdist, and the wheel that is built from it, as `make dist` leaves them."""
    builder = Newcomer(tmp_path_factory.mktemp("builder"))
    builder.pip_install("build")
    clone = builder.clone()
    builder.run(builder.bin / "python", "-m", "build", "--outdir", "dist", clone)
    shutil.rmtree(clone)
    return builder.home / "dist"


def test_a_wheel(dist, tmp_path):
    [wheel] = dist.glob("*-py3-none-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert any(name.endswith("/licenses/LICENSE") for name in names)
    licensed = re.findall(r"^pteron/licenses/(\w+)/.", "\n".join(names), re.MULTILINE)
    assert set(licensed) == {"crates", "stb", "exif", "pcre2", "utf8proc", "jansson"}
    assert "pteron/licenses/crates/crates.txt" in names
    assert any(re.match(r"pteron/licenses/crates/wgpu-[\d.]+/LICENSE", name) for name in names)
    assert not any("wgpu_native" in name for name in names)
    user = Newcomer(tmp_path)
    user.pip_install("--only-binary", ":all:", wheel)
    assert_runs_a_model(user)
    assert "wgpu-native" not in user.run(user.bin / "pteron", "devices")
    assert list((tmp_path / "cache").iterdir())
    assert "neither a tokenizer.json" in complaint_about_labels_as_a_tokenizer(user)

    [package] = tmp_path.glob("venv/lib/python*/site-packages/pteron")
    loaded = user.run("ldd", package / "bin" / "pteron", package / "lib" / "libpteron_wgpu.so")
    found = dict(re.findall(r"(\S+) => (\S+)", loaded))
    assert {"libpteron.so.0", "libpteron_tokenizer.so.0"} < found.keys()
    borrowed = [name for name, path in found.items() if not path.startswith(str(package))]
    assert [name for name in borrowed if not ON_EVERY_LINUX.match(name)] == []


def test_an_sdist_where_there_is_only_a_compiler(dist, tmp_path):
    [sdist] = dist.glob("*.tar.gz")
    user = Newcomer(tmp_path)
    # CMake then looks for headers only under a root that holds none.
    hidden = f"-DCMAKE_FIND_ROOT_PATH={tmp_path / 'nothing'}"
    user.environment["CMAKE_ARGS"] = f"{hidden} -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"
    user.environment["CMAKE_ARGS"] += f" -DPTERON_CARGO={tmp_path / 'no-cargo'}"
    user.pip_install(sdist)
    assert "neither matrix units nor" in user.run(user.bin / "pteron", "devices")
    assert list(tmp_path.glob("venv/lib/python*/site-packages/pteron/licenses/wgpu/*"))
    assert_runs_a_model(user, "ankle_boot.npy")
    assert "libjansson-dev" in complaint_about_labels_as_a_tokenizer(user)


def test_a_git_url(tmp_path):
    user = Newcomer(tmp_path)
    clone = user.clone()
    user.pip_install(f"git+{clone.as_uri()}")
    shutil.rmtree(clone)
    assert_runs_a_model(user)
