"""The headers of include/, declared to ctypes."""

import ctypes
import functools
from ctypes import (
    POINTER,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from typing import Any

from . import _errors
from ._interrupts import IS_INTERRUPTED, POLLER, take_interruption
from ._locate import library_path

MAX_RANK = 8
FILE_START_BYTES = 512

# The members of each enum, in the header's order.
DTYPES = (
    *("float32", "float16", "bfloat16", "float64"),
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
    "bool",
)
VALUE_KINDS = ("tensor", "number", "string", "none")
ADAPTER_KINDS = ("discrete", "integrated", "other", "software")
REPORT_FORMATS = ("json", "html", "trace", "etdump")
PROOFS = ("strict", "liveness")
FINISHES = (None, "stop_token", "max_tokens", "context_full", "cancelled", "stop_string")

_EXCEPTIONS: dict[int, type[_errors.Error]] = {
    1: _errors.ArgumentError,
    2: _errors.FileError,
    3: _errors.FormatError,
    4: _errors.UnsupportedError,
    5: _errors.DeviceError,
    6: _errors.OutOfMemoryError,
}


class Error(ctypes.Structure):
    _fields_ = (
        ("status", c_int),
        ("message", c_char * 4096),
        ("blames_operator", c_bool),
        ("culprit", c_int32 * 2),
    )

    def exception(self) -> BaseException:
        if interruption := take_interruption():
            return interruption
        return _EXCEPTIONS.get(self.status, _errors.Error)(text(self.message))


class FileKind(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("mend", c_char_p))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("dtype", c_int),
        ("rank", ctypes.c_uint32),
        ("shape", c_int64 * MAX_RANK),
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
    _fields_ = (  # type: ignore[assignment]
        ("data", POINTER(Source)),
        ("data_count", c_size_t),
        ("trust_export", c_bool),
    )


class DeviceOptions(Options):
    _fields_ = (  # type: ignore[assignment]
        ("adapter", c_char_p),
        ("default_limits", c_bool),
        ("is_interrupted", type(IS_INTERRUPTED)),
        ("context", ctypes.py_object),
    )


class ModelOptions(Options):
    _fields_ = (  # type: ignore[assignment]
        ("on_progress", c_void_p),
        ("context", c_void_p),
        ("half_cache", c_bool),
        ("half_precision", c_bool),
        ("float64_as_float32", c_bool),
    )


class RunOptions(Options):
    _fields_ = (  # type: ignore[assignment]
        ("method", c_char_p),
        ("on_dispatch_time", c_void_p),
        ("context", c_void_p),
        ("discard", c_void_p),
        ("device_inputs", c_void_p),
        ("device_outputs", c_void_p),
    )


class GeneratorOptions(Options):
    _fields_ = (  # type: ignore[assignment]
        ("keep_all_logits", c_bool),
        ("tokenizer_size", c_int64),
        ("tokenizer_stop_tokens", POINTER(c_int32)),
        ("tokenizer_stop_token_count", c_size_t),
    )


class LogitBias(ctypes.Structure):
    _fields_ = (("token", c_int32), ("bias", c_double))


class SamplingOptions(Options):
    _fields_ = (  # type: ignore[assignment]
        ("max_tokens", c_int64),
        ("temperature", c_double),
        ("top_k", c_int64),
        ("top_p", c_double),
        ("seed", c_uint64),
        ("stop_tokens", POINTER(c_int32)),
        ("stop_token_count", c_size_t),
        ("ignore_stop_tokens", c_bool),
        ("min_p", c_double),
        ("repetition_penalty", c_double),
        ("logit_biases", POINTER(LogitBias)),
        ("logit_bias_count", c_size_t),
        ("stop_strings", POINTER(c_char_p)),
        ("stop_string_count", c_size_t),
        ("has_seed", c_bool),
        ("replace_history", c_bool),
    )


class Subject(ctypes.Structure):
    _fields_ = (("method", c_char_p), ("graph", c_char_p), ("lineage", POINTER(Source)))


class LineageOptions(Options):
    _fields_ = (("subject", Subject),)  # type: ignore[assignment]


class CompareOptions(Options):
    _fields_ = (  # type: ignore[assignment]
        ("subject", Subject),
        ("reference", POINTER(Source)),
        ("tolerance", c_double),
    )


class ProfileOptions(Options):
    _fields_ = (("subject", Subject), ("runs", c_size_t))  # type: ignore[assignment]


class Report(ctypes.Structure):
    _fields_ = (("bytes", c_void_p), ("size", c_size_t))


class ValueInfo(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("dtype", c_int),
        ("rank", ctypes.c_uint32),
        ("shape", c_int64 * MAX_RANK),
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
        ("examples", POINTER(Tensor)),
        ("input_names", POINTER(c_char_p)),
        ("output_names", POINTER(c_char_p)),
        ("constants", POINTER(Tensor)),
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
        ("suppressed_output", c_size_t),
    )


class CertificateInfo(ctypes.Structure):
    _fields_ = (("method", c_char_p), ("output", c_size_t), ("proof", c_int), ("flaw", c_char_p))


class LanguageInfo(ctypes.Structure):
    _fields_ = (
        ("context_length", c_int64),
        ("chunk_length", c_int64),
        ("vocabulary_size", c_int64),
        ("begin_token", c_int64),
        ("stop_tokens", POINTER(c_int32)),
        ("stop_token_count", c_size_t),
        ("source", POINTER(ValueInfo)),
        ("encodes_prompts", c_bool),
        ("start_tokens", POINTER(c_int32)),
        ("start_token_count", c_size_t),
    )


class TranscriberOptions(Options):
    _fields_ = (  # type: ignore[assignment]
        ("start_token", c_int32),
        ("language_count", c_int32),
        ("transcribe_token", c_int32),
        ("no_timestamps_token", c_int32),
        ("end_token", c_int32),
        ("latest_opening", c_int32),
        ("max_length", c_int32),
        ("suppressed", POINTER(c_int32)),
        ("suppressed_count", c_size_t),
        ("suppressed_first", POINTER(c_int32)),
        ("suppressed_first_count", c_size_t),
    )


class TranscriptionOptions(Options):
    _fields_ = (("language", c_int32), ("timestamps", c_bool))  # type: ignore[assignment]


class Segment(ctypes.Structure):
    _fields_ = (
        ("start_seconds", c_double),
        ("end_seconds", c_double),
        ("tokens", POINTER(c_int32)),
        ("token_count", c_size_t),
    )


class GenerationReport(ctypes.Structure):
    _fields_ = (
        ("finish", c_int),
        ("stop_token", c_int32),
        ("prompt_tokens", c_int64),
        ("generated_tokens", c_int64),
        ("history_tokens", c_int64),
        ("prefill_seconds", c_double),
        ("decode_seconds", c_double),
        ("prefill_dispatches", c_uint64),
        ("step_dispatches", c_uint64),
        ("step_bytes_read_back", c_uint64),
        ("step_allocations", c_uint64),
        ("weight_bytes", c_uint64),
        ("cache_bytes", c_uint64),
        ("activation_bytes", c_uint64),
        ("reused_tokens", c_int64),
    )


_STATUS = c_int
_HANDLE = c_void_p
_OUT_HANDLE = POINTER(c_void_p)
_ERROR = POINTER(Error)
_RENDER = (_STATUS, _HANDLE, c_int, POINTER(Report), _ERROR)
_FROM_INPUTS = (c_void_p, c_size_t, _OUT_HANDLE, _ERROR)

# The result, then the parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "pteron_file_identify": (POINTER(FileKind), c_char_p, c_size_t),
    "pteron_program_open": (_STATUS, POINTER(Source), POINTER(ProgramOptions), _OUT_HANDLE, _ERROR),
    "pteron_program_release": (None, _HANDLE),
    "pteron_program_check": (_STATUS, _HANDLE, _ERROR),
    "pteron_program_warning": (c_char_p, _HANDLE),
    "pteron_supported_operator": (c_char_p, c_size_t),
    "pteron_program_method_count": (c_size_t, _HANDLE),
    "pteron_program_method": (POINTER(MethodInfo), _HANDLE, c_size_t),
    "pteron_program_certify": (_STATUS, _HANDLE, c_char_p, c_size_t, c_int, _OUT_HANDLE, _ERROR),
    "pteron_certificate_parse": (_STATUS, c_char_p, c_size_t, _OUT_HANDLE, _ERROR),
    "pteron_certificate_text": (_STATUS, _HANDLE, POINTER(c_char_p), _ERROR),
    "pteron_certificate_describe": (POINTER(CertificateInfo), _HANDLE),
    "pteron_certificate_release": (None, _HANDLE),
    "pteron_error_add_source": (None, _ERROR, _HANDLE, c_char_p),
    "pteron_lineage_open": (_STATUS, _HANDLE, POINTER(LineageOptions), _OUT_HANDLE, _ERROR),
    "pteron_lineage_render": _RENDER,
    "pteron_lineage_release": (None, _HANDLE),
    "pteron_compare": (_STATUS, _HANDLE, _HANDLE, POINTER(CompareOptions), *_FROM_INPUTS),
    "pteron_comparison_render": _RENDER,
    "pteron_comparison_release": (None, _HANDLE),
    "pteron_session_profile": (_STATUS, _HANDLE, POINTER(ProfileOptions), *_FROM_INPUTS),
    "pteron_profile_render": _RENDER,
    "pteron_profile_release": (None, _HANDLE),
    "pteron_list_adapters": (_STATUS, POINTER(AdapterInfo), c_size_t, POINTER(c_size_t), _ERROR),
    "pteron_device_open": (_STATUS, POINTER(DeviceOptions), _OUT_HANDLE, _ERROR),
    "pteron_device_release": (None, _HANDLE),
    "pteron_device_adapter": (POINTER(AdapterInfo), _HANDLE),
    "pteron_model_load": (_STATUS, _HANDLE, _HANDLE, POINTER(ModelOptions), _OUT_HANDLE, _ERROR),
    "pteron_model_release": (None, _HANDLE),
    "pteron_session_create": (_STATUS, _HANDLE, _OUT_HANDLE, _ERROR),
    "pteron_session_release": (None, _HANDLE),
    "pteron_session_seed": (None, _HANDLE, c_uint64),
    "pteron_session_reset": (_STATUS, _HANDLE, _ERROR),
    # Its pointers are untyped because ctypes converts plain addresses fastest.
    "pteron_session_run": (_STATUS, _HANDLE, c_void_p, *(c_void_p, c_size_t) * 2, c_void_p),
    "pteron_device_tensor_describe": (POINTER(Tensor), _HANDLE),
    "pteron_device_tensor_read": (_STATUS, _HANDLE, c_void_p, c_size_t, _ERROR),
    "pteron_device_tensor_release": (None, _HANDLE),
    "pteron_session_last_run": (POINTER(RunReport), _HANDLE),
    "pteron_generator_create": (_STATUS, _HANDLE, POINTER(GeneratorOptions), _OUT_HANDLE, _ERROR),
    "pteron_generator_release": (None, _HANDLE),
    "pteron_generator_reset": (_STATUS, _HANDLE, _ERROR),
    "pteron_generator_info": (POINTER(LanguageInfo), _HANDLE),
    "pteron_generator_report": (POINTER(GenerationReport), _HANDLE),
    "pteron_generator_start": (
        _STATUS,
        _HANDLE,
        POINTER(c_int32),
        c_size_t,
        POINTER(SamplingOptions),
        _ERROR,
    ),
    "pteron_generator_next": (_STATUS, _HANDLE, POINTER(c_int32), _ERROR),
    "pteron_generator_filter": (
        _STATUS,
        _HANDLE,
        c_char_p,
        c_size_t,
        POINTER(c_void_p),
        POINTER(c_size_t),
        _ERROR,
    ),
    "pteron_generator_leftover": (c_void_p, _HANDLE, POINTER(c_size_t)),
    "pteron_generator_set_source": (_STATUS, _HANDLE, c_void_p, _ERROR),
    "pteron_usual_stop_token": (c_char_p, c_size_t),
    "pteron_transcriber_create": (
        _STATUS,
        _HANDLE,
        POINTER(TranscriberOptions),
        _OUT_HANDLE,
        _ERROR,
    ),
    "pteron_transcriber_release": (None, _HANDLE),
    "pteron_transcriber_start": (
        _STATUS,
        _HANDLE,
        c_void_p,
        c_size_t,
        POINTER(TranscriptionOptions),
        _ERROR,
    ),
    "pteron_transcriber_next": (_STATUS, _HANDLE, POINTER(POINTER(Segment)), _ERROR),
    "pteron_transcriber_language": (c_int32, _HANDLE),
}


class Library:
    """libpteron's functions, each given its signature when it is first asked for."""

    def __init__(self) -> None:
        path = library_path()
        try:
            self._loaded = ctypes.CDLL(str(path))
        except OSError as error:
            raise _unsound_library(error) from None

    def __getattr__(self, name: str) -> Any:
        if name not in _SIGNATURES:
            raise AttributeError(name)
        try:
            function = self._loaded[name]
        except AttributeError as error:
            raise _unsound_library(error) from None
        function.restype, *function.argtypes = _SIGNATURES[name]
        setattr(self, name, function)
        return function


def _unsound_library(cause: Exception) -> _errors.FileError:
    return _errors.FileError(
        f"cannot load libpteron ({cause}); rebuild it, or point PTERON_LIBRARY at a sound copy"
    )


@functools.cache
def library() -> Library:
    """libpteron, loaded at first use so that exporting needs no build."""
    return Library()


def call(function: Any, *arguments: Any) -> None:
    """Calls a function whose last parameter is an error, and raises that error."""
    error = Error()
    # A step that runs ahead can be interrupted after the call has its result.
    if function(*arguments, error) or POLLER.caught:
        raise error.exception()


def create(function: Any, *arguments: Any) -> int:
    """Calls a function that ends in an out-parameter and an error, and returns the new handle."""
    handle = c_void_p()
    call(function, *arguments, handle)
    assert handle.value is not None
    return handle.value


def text(encoded: bytes | None) -> str:
    return (encoded or b"").decode(errors="replace")
