import os
import subprocess
from pathlib import Path

import executorch
import pytest

pytest.register_assert_rewrite("harness")

import quick_exports  # noqa: E402, F401
from in_executorch import LIBRARY  # noqa: E402


@pytest.fixture(scope="session")
def built(tmp_path_factory) -> Path:
    """The example and the tests' programs, built as an application would be."""
    prefix, folder = tmp_path_factory.mktemp("prefix"), tmp_path_factory.mktemp("build")
    search = f"-DCMAKE_PREFIX_PATH={prefix};{executorch.__path__[0]}"
    for command in (
        ("--install", LIBRARY.parent, "--prefix", prefix),
        ("-S", Path(__file__).parent, "-B", folder, search),
        ("--build", folder, "--parallel", os.cpu_count()),
    ):
        subprocess.run(["cmake", *map(str, command)], check=True)
    return folder
