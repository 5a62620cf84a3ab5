"""Loads libpteron and calls it. The build makes `_bindings` from the headers."""

import ctypes
import functools
from ctypes import POINTER, c_void_p
from typing import Any

from . import _bindings, _errors
from ._interrupts import POLLER, take_interruption
from ._locate import library_path

_EXCEPTIONS: dict[str, type[_errors.Error]] = {
    "error_argument": _errors.ArgumentError,
    "error_io": _errors.FileError,
    "error_format": _errors.FormatError,
    "error_unsupported": _errors.UnsupportedError,
    "error_device": _errors.DeviceError,
    "error_memory": _errors.OutOfMemoryError,
}
# These are passed as plain addresses or packed bytes, which ctypes converts fastest.
_UNTYPED = (POINTER(_bindings.Tensor), POINTER(_bindings.RunOptions), POINTER(ctypes.c_float))


class Library:
    """libpteron's functions, each given its signature when it is first asked for."""

    def __init__(self) -> None:
        path = library_path()
        try:
            self._loaded = ctypes.CDLL(str(path))
        except OSError as error:
            raise _unusable_library(error) from None

    def __getattr__(self, name: str) -> Any:
        if name not in _bindings.SIGNATURES:
            raise AttributeError(name)
        try:
            function = self._loaded[name]
        except AttributeError as error:
            raise _unusable_library(error) from None
        function.restype, *parameters = _bindings.SIGNATURES[name]
        function.argtypes = [c_void_p if each in _UNTYPED else each for each in parameters]
        setattr(self, name, function)
        return function


def _unusable_library(cause: Exception) -> _errors.FileError:
    return _errors.FileError(
        f"cannot load libpteron ({cause}); rebuild it, or point PTERON_LIBRARY at an intact copy"
    )


@functools.cache
def library() -> Library:
    """libpteron, loaded at first use: exporting does without it."""
    return Library()


def exception_of(error: _bindings.Error) -> BaseException:
    kind = _EXCEPTIONS.get(_bindings.STATUS_NAMES[error.status], _errors.Error)
    return take_interruption() or kind(text(error.message))


def call(function: Any, *arguments: Any) -> None:
    """Calls a function whose last parameter is an error, and raises that error."""
    error = _bindings.Error()
    # A step that runs ahead can be interrupted after the call has its result.
    if function(*arguments, error) or POLLER.caught:
        raise exception_of(error)


def create(function: Any, *arguments: Any) -> int:
    """Calls a function that ends in an out-parameter and an error, and returns the new handle."""
    handle = c_void_p()
    call(function, *arguments, handle)
    assert handle.value is not None
    return handle.value


def text(encoded: bytes | None) -> str:
    return (encoded or b"").decode(errors="replace")
