"""`cmake --install` gives a library that C programs can find, and that exports only its API."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from newcomer import ROOT, TOOLS, Newcomer

TROUSERS = "class 1\n"
MINGW = "x86_64-w64-mingw32"


def declared(*headers: str) -> set[str]:
    text = "".join((ROOT / "include" / header).read_text() for header in headers)
    return set(re.findall(r"^PTERON_API [^(;]*?(\w+)\(", text, re.MULTILINE))


CORE_API = declared("pteron.h", "pteron_debug.h", "pteron_generate.h", "pteron_transcribe.h")
TOKENIZER_API = declared("pteron_tokenizer.h")


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = Newcomer(tmp_path_factory.mktemp("cmake"))
    shutil.copytree(ROOT / "examples" / "c", user.home / "example")
    return user


@pytest.fixture(scope="module")
def prefix(user) -> Path:
    """Python has no wgpu here, so the build fetches it."""
    return user.cmake_install(f"-DPython_EXECUTABLE={user.bin / 'python'}")


@pytest.fixture(scope="module")
def libraries(prefix) -> Path:
    [library] = prefix.glob("lib*/**/libpteron.so")
    return library.parent


def test_the_command(user, prefix):
    flags = ("-i", "fashion/ankle_boot.png", "--labels", "fashion/labels.txt", "--top", 1)
    assert "Ankle boot" in user.run(prefix / "bin" / "pteron", "run", "fashion/model.pte", *flags)


def test_find_package(user, prefix):
    user.run(TOOLS / "cmake", "-S", "example", "-B", "found", f"-DCMAKE_PREFIX_PATH={prefix}")
    user.run(TOOLS / "cmake", "--build", "found")
    assert user.run("found/classify", "fashion/model.pte") == TROUSERS


def test_pkg_config(user, prefix, libraries):
    def pkg_config(*question):
        return user.run("pkg-config", *question, PKG_CONFIG_PATH=libraries / "pkgconfig")

    flags = shlex.split(pkg_config("--cflags", "--libs", "pteron", "pteron_tokenizer"))
    user.run("cc", "example/classify.c", *flags, "-o", "classify")
    assert user.run("./classify", "fashion/model.pte") == TROUSERS
    version = user.run(prefix / "bin" / "pteron", "--version")
    assert version == f"pteron {pkg_config('--modversion', 'pteron')}"


@pytest.mark.parametrize(
    ("name", "api"), [("pteron", CORE_API), ("pteron_tokenizer", TOKENIZER_API)]
)
def test_only_the_api_is_exported(name, api, user, libraries):
    listed = user.run("nm", "--dynamic", "--defined-only", libraries / f"lib{name}.so")
    assert {line.split()[-1] for line in listed.splitlines()} == api
    assert all(symbol.startswith("pteron_") for symbol in api)


def test_a_build_for_windows(tmp_path):
    user = Newcomer(tmp_path)
    [wgpu] = set(re.findall(r"wgpu==[\d.]+", (ROOT / "pyproject.toml").read_text()))
    for_windows = ("--platform", "win_amd64", "--only-binary", ":all:", "--no-deps")
    user.pip_install(*for_windows, "--target", "windows", wgpu)
    toolchain = ("--toolchain", ROOT / "cmake" / "mingw.cmake")
    webgpu = f"-DPTERON_WEBGPU_DIR={tmp_path / 'windows' / 'wgpu' / 'resources'}"
    prefix = user.cmake_install(*toolchain, webgpu, "-DPTERON_WERROR=ON")

    programs = {path.name for path in (prefix / "bin").iterdir()}
    assert programs == {"pteron.exe", "libpteron.dll", "libwgpu_native.dll"}
    tables = user.run(
        f"{MINGW}-objdump", "-p", prefix / "bin/libpteron.dll", prefix / "bin/pteron.exe"
    )
    exported = tables.partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
    assert set(re.findall(r"(\w+)$", exported, re.MULTILINE)) - {"Name"} == CORE_API
    needed = set(re.findall(r"DLL Name: (lib\S+)", tables))
    assert needed == {"libpteron.dll"}  # And so none of the compiler's.

    found = (*toolchain, f"-DCMAKE_FIND_ROOT_PATH={prefix}", f"-DCMAKE_PREFIX_PATH={prefix}")
    user.run(TOOLS / "cmake", "-S", ROOT / "examples" / "c", "-B", "found", *found)
    user.run(TOOLS / "cmake", "--build", "found")
    assert (tmp_path / "found" / "classify.exe").is_file()
