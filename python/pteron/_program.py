"""A checked .pte file, and the description of its methods."""

import ctypes
import os
import warnings
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _bindings, _capi
from ._arguments import checked_path
from ._errors import ArgumentError
from ._tensors import NUMPY_DTYPES, python_value

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
SOURCE_TYPES = (str, os.PathLike, bytes, bytearray, memoryview)


@dataclass(frozen=True)
class Value:
    """An input or an output of a method."""

    kind: str
    """One of "tensor", "number", "string" and "none"."""
    dtype: np.dtype[Any]
    """NumPy has no bfloat16, so that appears as float32."""
    shape: tuple[int, ...]
    """Upper bounds, if `dynamic`."""
    dynamic: bool
    name: str | None = None
    """Only `pteron.export` stores names."""


@dataclass(frozen=True)
class Operator:
    """An operator as the file spells it, with the number of its calls in a method."""

    name: str
    count: int
    delegated: bool


@dataclass(frozen=True)
class Method:
    name: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    operators: tuple[Operator, ...]
    delegate_calls: int
    weight_bytes: int
    state_bytes: int


class Program:
    """A program that can run. The library borrows its sources, so it must outlive its models."""

    def __init__(
        self, source: Source, data: Source | Iterable[Source] | None, *, trust_export: bool = False
    ) -> None:
        library = _capi.library()
        if data is None:
            data = []
        elif isinstance(data, SOURCE_TYPES) or not isinstance(data, Iterable):
            data = [data]
        self._sources = [c_source(each) for each in (source, *data)]
        program, *weights = self._sources
        options = _bindings.ProgramOptions(
            data=(_bindings.Source * len(weights))(*weights),
            data_count=len(weights),
            trust_export=trust_export,
        )
        self.handle = _capi.create(library.pteron_program_open, program, options)
        weakref.finalize(self, library.pteron_program_release, self.handle).atexit = False
        if library.pteron_program_check(self.handle, refusal := _bindings.Error()):
            library.pteron_error_add_source(refusal, self.handle, None)
            raise _capi.exception_of(refusal)

        count = library.pteron_program_method_count(self.handle)
        infos = [library.pteron_program_method(self.handle, i).contents for i in range(count)]
        self.infos: dict[str, _bindings.MethodInfo] = {
            _capi.text(info.name): info for info in infos
        }
        self.methods = {name: _describe_method(info) for name, info in self.infos.items()}
        self.metadata = {
            name: _constants(info) for name, info in self.infos.items() if info.constants
        }
        is_folder = isinstance(source, str | os.PathLike) and Path(source).is_dir()
        self.folder = Path(source).absolute() if is_folder else None  # type: ignore[arg-type]

    def warn(self) -> None:
        """Tells the caller's caller of any fault of the exporter that was let pass."""
        if warning := _capi.text(_capi.library().pteron_program_warning(self.handle)):
            warnings.warn(warning, RuntimeWarning, stacklevel=3)


def c_source(source: Source) -> _bindings.Source:
    if isinstance(source, bytes | bytearray | memoryview):
        contents = bytes(source)  # Copies only what the caller could still change.
        return _bindings.Source(
            bytes=ctypes.cast(ctypes.c_char_p(contents), ctypes.POINTER(ctypes.c_char)),
            size=len(contents),
        )
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"cannot load from {type(source).__name__}; pass a path or bytes")
    return _bindings.Source(path=checked_path(source))


def _constants(info: _bindings.MethodInfo) -> Any:
    kinds = (
        _bindings.VALUE_KIND_NAMES[output.kind] for output in info.outputs[: info.output_count]
    )
    values = list(map(python_value, kinds, info.constants))
    return values if len(values) > 1 else values[0]


def _describe_method(info: _bindings.MethodInfo) -> Method:
    return Method(
        name=_capi.text(info.name),
        inputs=tuple(map(_describe_value, info.inputs[: info.input_count], info.input_names)),
        outputs=tuple(map(_describe_value, info.outputs[: info.output_count], info.output_names)),
        operators=tuple(
            Operator(_capi.text(operator.name), operator.count, operator.delegated)
            for operator in info.operators[: info.operator_count]
        ),
        delegate_calls=info.delegate_calls,
        weight_bytes=info.weight_bytes,
        state_bytes=info.state_bytes,
    )


def _describe_value(info: _bindings.ValueInfo, name: bytes | None) -> Value:
    return Value(
        kind=_bindings.VALUE_KIND_NAMES[info.kind],
        dtype=NUMPY_DTYPES[info.dtype],
        shape=tuple(info.shape[: info.rank]),
        dynamic=info.dynamic,
        name=None if name is None else _capi.text(name),
    )
