"""Finds the native library and the command, in a wheel or in a source checkout."""

import os
import sys
from pathlib import Path

from ._errors import FileError

_PACKAGE = Path(__file__).resolve().parent
_CHECKOUT_BUILD = _PACKAGE.parent.parent / "build"


def library_path() -> Path:
    if chosen := os.environ.get("PTERON_LIBRARY"):
        return Path(chosen)
    if sys.platform == "win32":
        return _built("bin", "libpteron.dll")
    return _built("lib", "libpteron.0.dylib" if sys.platform == "darwin" else "libpteron.so.0")


def command_path() -> Path:
    return _built("bin", "pteron.exe" if sys.platform == "win32" else "pteron")


def _built(wheel_folder: str, name: str) -> Path:
    places = (_PACKAGE / wheel_folder, _CHECKOUT_BUILD)
    for place in places:
        if (place / name).is_file():
            return place / name
    raise FileError(
        f"{name} is in neither {places[0]} nor {places[1]}; "
        "install the package with `pip install .`, or run `make` in the checkout"
    )
