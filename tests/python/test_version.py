"""Each package must state its version for itself. CMake reads the header's."""

import json
import re
import tomllib
from pathlib import Path

import pteron

ROOT = Path(__file__).resolve().parents[2]


def test_the_versions_and_licences_agree():
    [version] = re.findall(
        r'#define PTERON_VERSION "(.+)"', (ROOT / "include/pteron.h").read_text()
    )
    python = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    npm = json.loads((ROOT / "web/package.json").read_text())
    lock = json.loads((ROOT / "web/package-lock.json").read_text())
    assert {pteron.__version__, python["version"], npm["version"], lock["version"]} == {version}
    assert python["license"] == npm["license"] == "Apache-2.0"
    assert "Apache License" in (ROOT / "LICENSE").read_text()
