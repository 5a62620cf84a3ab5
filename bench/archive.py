"""Packs zoo entries into one small archive, for a machine that has a GPU but no exporter."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

# The weights repeat at long range; a window of 256 MB finds the repeats.
ZSTD = "zstd --long=28"


def pack(root: Path, folders: Sequence[Path], archive: Path) -> None:
    _require_zstd()
    files = [
        path.relative_to(root) for folder in folders for path in folder.rglob("*") if path.is_file()
    ]
    # Files that are alike must fall within one window: all the cases, then each model's exports.
    files.sort(key=lambda path: (path.suffix == ".pte", path))
    archive.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        ["tar", "-c", "-f", archive, "-I", f"{ZSTD} -9 --single-thread", "-C", root, *files],
        check=True,
    )


def unpack(archive: Path, root: Path) -> None:
    _require_zstd()
    root.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-f", archive, "-I", ZSTD, "-C", root], check=True)


def _require_zstd() -> None:
    if shutil.which("zstd") is None:
        raise FileNotFoundError("archives need the zstd program; install it, or put it on PATH")
