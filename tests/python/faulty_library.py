"""The library, linked again with a fault."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def link(source: str, wrapped: list[str], folder: Path) -> Path:
    """`source` lies beside this file, and wraps those functions of the core."""
    build = ROOT / "build"
    commands = json.loads((build / "compile_commands.json").read_text())
    objects = [build / each["output"] for each in commands if "pteron_core.dir" in each["output"]]
    library = folder / "libpteron.so"
    for webgpu in build.glob("lib*wgpu*.so"):
        library.with_name(webgpu.name).symlink_to(webgpu)
    flags = ["-shared", "-fPIC", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    flags += [f"-Wl,--wrap={name}" for name in wrapped]
    command = [os.environ.get("CC", "cc"), *flags, Path(__file__).with_name(source), *objects]
    subprocess.run([*command, "-lm", "-o", library], check=True)
    return library
