"""Files that should hold text, and may be anything else."""

import os
from pathlib import Path

from . import _capi
from ._arguments import checked_path
from ._errors import FileError


def read_text_or_start(path: str | os.PathLike[str]) -> bytes:
    """A file that is plainly no text can be huge, and its start is enough to refuse it."""
    checked_path(path)
    try:
        with Path(path).open("rb") as file:
            start = file.read(_capi.FILE_START_BYTES)
            if b"\0" in start or _capi.library().pteron_file_identify(start, len(start)):
                return start
            return start + file.read()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
