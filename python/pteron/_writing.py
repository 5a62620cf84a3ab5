"""Files that are written whole or not at all."""

import contextlib
import io
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ._arguments import checked_path
from ._errors import FileError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[io.BufferedRandom]:
    """A new file, which takes the place of `path` only if the block ends well.

    A pipe, a device, or the file behind stdout or stderr stays, and is sent the contents.
    """
    checked_path(path)
    try:
        stream = _open_stream(Path(path))
        with _sent_to(stream) if stream else _renamed_to(Path(path).resolve()) as file:
            yield file
    except FileError:
        raise  # It is of another file, which the block wrote.
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from None


def _open_stream(path: Path) -> io.BufferedWriter | None:
    if not path.exists():
        return None
    for descriptor, text in ((1, sys.stdout), (2, sys.stderr)):
        if _is_open_as(descriptor, path):
            if text:
                text.flush()
            return os.fdopen(descriptor, "wb", closefd=False)
    return None if path.is_file() else path.open("wb")


def _is_open_as(descriptor: int, path: Path) -> bool:
    try:
        status = os.fstat(descriptor)
    except OSError:
        return False
    # Windows gives every device the number 0.
    return status.st_ino != 0 and os.path.samestat(status, path.stat())


@contextlib.contextmanager
def _sent_to(stream: io.BufferedWriter) -> Iterator[io.BufferedRandom]:
    with stream, tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, stream)


@contextlib.contextmanager
def _renamed_to(target: Path) -> Iterator[io.BufferedRandom]:
    partial = target.with_name(f".pteron-{secrets.token_hex(8)}")
    try:
        with partial.open("x+b") as file:
            yield file
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
