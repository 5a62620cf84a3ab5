"""Files that should hold text, and may be anything else."""

import json
import os
from pathlib import Path
from typing import Any

from . import _bindings, _capi
from ._arguments import checked_path
from ._errors import FileError, FormatError


def read_text_or_start(path: str | os.PathLike[str]) -> bytes:
    """A file that is plainly no text can be huge, and its start is enough to refuse it."""
    checked_path(path)
    try:
        with Path(path).open("rb") as file:
            start = file.read(_bindings.FILE_START_BYTES)
            if b"\0" in start or _capi.library().pteron_file_identify(start, len(start)):
                return start
            return start + file.read()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    try:
        text = read_text_or_start(path).decode("utf-8-sig")
        if "\0" not in text:
            return text
    except UnicodeDecodeError:
        pass
    raise FormatError(f"{path} is not text in UTF-8; fetch the file again")


def read_json(path: Path, absent: Any = None) -> Any:
    if not os.path.lexists(path):
        return absent
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is not JSON ({error}); fetch the file again") from None


def read_json_object(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    fields = read_json(path, {})
    if not isinstance(fields, dict):
        raise FormatError(f"{path} is not a JSON object; fetch the file again")
    return fields
