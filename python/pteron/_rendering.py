"""The library's lineage, comparisons and profiles, which reach Python as JSON."""

import ctypes
import json
import os
from pathlib import Path
from typing import Any, Literal

from . import _bindings, _capi
from ._arguments import checked_name
from ._program import Source, c_source
from ._writing import replacing

_FORMATS = {
    "lineage": ("json",),
    "comparison": ("json", "html"),
    "profile": _bindings.REPORT_FORMAT_NAMES,
}


class Rendering:
    """A report in each of its formats. It releases the handle, so that reports are plain data."""

    def __init__(self, handle: int, kind: Literal["lineage", "comparison", "profile"]) -> None:
        library = _capi.library()
        render = getattr(library, f"pteron_{kind}_render")
        try:
            self._contents = {form: _rendered(render, handle, form) for form in _FORMATS[kind]}
        finally:
            getattr(library, f"pteron_{kind}_release")(handle)

    def read(self) -> Any:
        return json.loads(self._contents["json"])

    def save(self, form: str, path: str | os.PathLike[str]) -> Path:
        with replacing(path) as file:
            file.write(self._contents[form])
        return Path(path)


def _rendered(render: Any, handle: int, form: str) -> bytes:
    report = _bindings.Report()
    _capi.call(render, handle, _bindings.REPORT_FORMAT_NAMES.index(form), report)
    return ctypes.string_at(report.bytes, report.size)


def subject(method: str, graph: str | None, lineage: Source | None) -> _bindings.Subject:
    return _bindings.Subject(
        checked_name("method", method),
        None if graph is None else checked_name("graph", graph),
        optional_source(lineage),
    )


def optional_source(source: Source | None) -> Any:
    return None if source is None else ctypes.pointer(c_source(source))
