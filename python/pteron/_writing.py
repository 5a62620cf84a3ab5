"""Files that are written whole or not at all."""

import contextlib
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from ._errors import FileError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[io.BufferedRandom | io.BufferedWriter]:
    """A new file, which takes the place of `path` only if the block ends well."""
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        partial = target.with_name(f".pteron-{secrets.token_hex(8)}")
        try:
            with partial.open("x+b") as file:
                yield file
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None
