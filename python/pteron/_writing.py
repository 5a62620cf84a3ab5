"""Files and folders that are written whole or not at all."""

import contextlib
import errno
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

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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


@contextlib.contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden folder, whose files appear at `path` only if the block ends well."""
    checked_path(path)
    target = Path(path)
    try:
        existed = target.exists()
        if existed and (not target.is_dir() or any(target.iterdir())):
            raise FileError(f"{path} exists, and is no empty folder; remove it, or choose another")
        # An empty one stays in its place, since it can be a mount point or someone's directory.
        partial = (target if existed else target.parent) / f".pteron-{secrets.token_hex(8)}"
        partial.mkdir(parents=True)
        try:
            yield partial
            if not existed:
                partial.rename(target)
                return
            for file in sorted(partial.iterdir(), key=lambda file: file.suffix == ".pte"):
                file.rename(target / file.name)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        cause = error.__context__ if isinstance(error, FileError) else error
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM and not error.__cause__:
            fix = "make room, or choose smaller weights or another folder"
            raise FileError(f"cannot write {path}: {cause.strerror}; {fix}") from None
        if isinstance(error, FileError):
            raise
        if _is_elsewhere(error.filename, target):
            raise FileError(f"cannot use {error.filename}: {error.strerror}") from None
        raise FileError(f"cannot write {path}: {error.strerror or error}; choose another") from None


def _is_elsewhere(name: object, target: Path) -> bool:
    """Whether it is a file that the block used, and none on the way to the new folder or in it."""
    if not isinstance(name, str | os.PathLike):
        return False
    file = Path(name)
    return ".pteron-" not in str(file) and not target.is_relative_to(file)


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
