"""include/pteron.h, declared to ctypes."""

import ctypes
import functools
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from . import _errors
from ._locate import library_path

MAX_RANK = 8

# The members of each enum, in the header's order.
DTYPES = (
    *("float32", "float16", "bfloat16", "float64"),
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
    "bool",
)
VALUE_KINDS = ("tensor", "number", "string", "none")
ADAPTER_KINDS = ("discrete", "integrated", "other", "software")

_EXCEPTIONS: dict[int, type[_errors.Error]] = {
    1: _errors.ArgumentError,
    2: _errors.FileError,
    3: _errors.FormatError,
    4: _errors.UnsupportedError,
    5: _errors.DeviceError,
    6: _errors.OutOfMemoryError,
}


class Error(ctypes.Structure):
    _fields_ = (("status", c_int), ("message", c_char * 4096))

    def exception(self) -> _errors.Error:
        return _EXCEPTIONS.get(self.status, _errors.Error)(text(self.message))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("dtype", c_int),
        ("rank", ctypes.c_uint32),
        ("shape", ctypes.c_int64 * MAX_RANK),
        ("data", c_void_p),
        ("size", c_size_t),
    )


class Source(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("bytes", c_char_p), ("size", c_size_t))


class Options(ctypes.Structure):
    """The start of every options struct."""

    _fields_ = (("size", c_size_t),)

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class ProgramOptions(Options):
    _fields_ = (("data", POINTER(Source)), ("data_count", c_size_t))  # type: ignore[assignment]


class DeviceOptions(Options):
    _fields_ = (("adapter", c_char_p), ("default_limits", c_bool))  # type: ignore[assignment]


class RunOptions(Options):
    _fields_ = (("method", c_char_p),)  # type: ignore[assignment]


class ValueInfo(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("dtype", c_int),
        ("rank", ctypes.c_uint32),
        ("shape", ctypes.c_int64 * MAX_RANK),
        ("dynamic", c_bool),
    )


class OperatorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("count", c_size_t),
        ("delegated", c_bool),
        ("supported", c_bool),
    )


class MethodInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("inputs", POINTER(ValueInfo)),
        ("input_count", c_size_t),
        ("outputs", POINTER(ValueInfo)),
        ("output_count", c_size_t),
        ("operators", POINTER(OperatorInfo)),
        ("operator_count", c_size_t),
        ("delegate_calls", c_size_t),
        ("weight_bytes", c_uint64),
        ("state_bytes", c_uint64),
    )


class AdapterInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char * 128),
        ("driver", c_char * 128),
        ("backend", c_char * 16),
        ("kind", c_int),
        ("subgroups", c_bool),
        ("float16", c_bool),
        ("timestamps", c_bool),
        ("max_binding_bytes", c_uint64),
    )


class RunReport(ctypes.Structure):
    _fields_ = (
        ("dispatches", c_uint64),
        ("submits", c_uint64),
        ("readbacks", c_uint64),
        ("bytes_uploaded", c_uint64),
        ("bytes_read_back", c_uint64),
        ("allocations", c_uint64),
        ("weight_bytes", c_uint64),
        ("state_bytes", c_uint64),
        ("activation_bytes", c_uint64),
        ("peak_live_bytes", c_uint64),
        ("suppressed", c_bool),
        ("reason", c_char_p),
    )


_STATUS = c_int
_HANDLE = c_void_p
_OUT_HANDLE = POINTER(c_void_p)
_ERROR = POINTER(Error)

# The result, then the parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "pteron_program_open": (_STATUS, POINTER(Source), POINTER(ProgramOptions), _OUT_HANDLE, _ERROR),
    "pteron_program_release": (None, _HANDLE),
    "pteron_program_check": (_STATUS, _HANDLE, _ERROR),
    "pteron_program_warning": (c_char_p, _HANDLE),
    "pteron_program_method_count": (c_size_t, _HANDLE),
    "pteron_program_method": (POINTER(MethodInfo), _HANDLE, c_size_t),
    "pteron_list_adapters": (_STATUS, POINTER(AdapterInfo), c_size_t, POINTER(c_size_t), _ERROR),
    "pteron_device_open": (_STATUS, POINTER(DeviceOptions), _OUT_HANDLE, _ERROR),
    "pteron_device_release": (None, _HANDLE),
    "pteron_device_adapter": (POINTER(AdapterInfo), _HANDLE),
    "pteron_model_load": (_STATUS, _HANDLE, _HANDLE, c_void_p, _OUT_HANDLE, _ERROR),
    "pteron_model_release": (None, _HANDLE),
    "pteron_session_create": (_STATUS, _HANDLE, _OUT_HANDLE, _ERROR),
    "pteron_session_release": (None, _HANDLE),
    "pteron_session_reset": (_STATUS, _HANDLE, _ERROR),
    # Its pointers are untyped because ctypes converts plain addresses fastest.
    "pteron_session_run": (_STATUS, _HANDLE, c_void_p, *(c_void_p, c_size_t) * 2, c_void_p),
    "pteron_session_last_run": (POINTER(RunReport), _HANDLE),
}


@functools.cache
def library() -> ctypes.CDLL:
    """libpteron, loaded at first use so that exporting needs no build."""
    path = library_path()
    try:
        loaded = ctypes.CDLL(str(path))
        for name, (result, *parameters) in _SIGNATURES.items():
            function = getattr(loaded, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        raise _errors.FileError(
            f"cannot load libpteron ({error}); rebuild it, or point PTERON_LIBRARY at a sound copy"
        ) from None
    return loaded


def call(function: Any, *arguments: Any) -> None:
    """Calls a function whose last parameter is an error, and raises that error."""
    error = Error()
    if function(*arguments, error):
        raise error.exception()


def create(function: Any, *arguments: Any) -> int:
    """Calls a function that ends in an out-parameter and an error, and returns the new handle."""
    handle = c_void_p()
    call(function, *arguments, handle)
    assert handle.value is not None
    return handle.value


def text(encoded: bytes | None) -> str:
    return (encoded or b"").decode(errors="replace")
