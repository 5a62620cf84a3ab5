"""Stands in for `executorch.runtime`, so that a script written for that changes one import.

>>> from pteron.runtime import Runtime
>>> forward = Runtime.get().load_program("model.pte").load_method("forward")
>>> (logits,) = forward.execute([image])
"""

import enum
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import torch

from . import _bindings, _capi, _program
from ._copying import Uncopyable
from ._device import shared_device
from ._errors import UnsupportedError
from ._fork import claim_gpu
from ._model import Model
from ._program import Source
from ._weights import Weights

__all__ = ["Method", "MethodMeta", "Program", "Runtime", "TensorInfo", "Verification"]

_SCALAR_TYPES = {
    "uint8": 0,
    "int8": 1,
    "int16": 2,
    "int32": 3,
    "int64": 4,
    "float16": 5,
    "float32": 6,
    "float64": 7,
    "bool": 11,
    "bfloat16": 15,
    "uint16": 27,
    "uint32": 28,
    "uint64": 29,
}


class Verification(enum.Enum):
    """Pteron checks every file in full, whichever is asked for."""

    Minimal = 0
    InternalConsistency = 1


class TensorInfo:
    def __init__(self, info: _bindings.ValueInfo) -> None:
        self._sizes = tuple(info.shape[: info.rank])
        self._dtype = _bindings.DTYPE_NAMES[info.dtype]

    def sizes(self) -> tuple[int, ...]:
        """Upper bounds, if the shape is dynamic."""
        return self._sizes

    def dtype(self) -> int:
        """ExecuTorch's code for the type."""
        return _SCALAR_TYPES[self._dtype]

    def nbytes(self) -> int:
        return math.prod(self._sizes) * int(getattr(torch, self._dtype).itemsize)

    def __repr__(self) -> str:
        return f"TensorInfo(sizes={list(self._sizes)}, dtype={self._dtype})"


def _tensor_infos(values: Sequence[_bindings.ValueInfo]) -> list[TensorInfo | None]:
    return [
        TensorInfo(v) if _bindings.VALUE_KIND_NAMES[v.kind] == "tensor" else None for v in values
    ]


def _tensor_at(infos: list[TensorInfo | None], index: int) -> TensorInfo:
    if index < 0 or (info := infos[index]) is None:
        raise IndexError(f"there is no tensor at index {index}")
    return info


class MethodMeta:
    def __init__(self, info: _bindings.MethodInfo) -> None:
        self._name = _capi.text(info.name)
        self._inputs = _tensor_infos(info.inputs[: info.input_count])
        self._outputs = _tensor_infos(info.outputs[: info.output_count])

    def name(self) -> str:
        return self._name

    def num_inputs(self) -> int:
        return len(self._inputs)

    def num_outputs(self) -> int:
        return len(self._outputs)

    def input_tensor_meta(self, index: int) -> TensorInfo:
        return _tensor_at(self._inputs, index)

    def output_tensor_meta(self, index: int) -> TensorInfo:
        return _tensor_at(self._outputs, index)

    def __repr__(self) -> str:
        return f"MethodMeta(name={self._name!r}, inputs={self._inputs}, outputs={self._outputs})"


class Method(Uncopyable):
    _INSTEAD_OF_COPYING = "load the program again, and the method from that"

    def __init__(self, model: Model, metadata: MethodMeta) -> None:
        self._model = model
        self.metadata = metadata

    def execute(self, inputs: Sequence[Any]) -> list[Any]:
        """Returns a torch tensor for each tensor, and any other output as itself."""
        if isinstance(inputs, torch.Tensor | np.ndarray):
            inputs = [inputs]
        outputs = self._model.run(*inputs, method=self.metadata.name())
        return [
            output if info is None else torch.from_numpy(output).to(getattr(torch, info._dtype))
            for output, info in zip(outputs, self.metadata._outputs, strict=True)
        ]


class Program(Uncopyable):
    """Its weights go to the GPU when the first method is loaded."""

    _INSTEAD_OF_COPYING = "pass its path or bytes instead, and call load_program again"

    def __init__(self, program: _program.Program) -> None:
        self._program = program
        self._methods: dict[str, Method] = {}

    @functools.cached_property
    def _model(self) -> Model:
        return Model(Weights(self._program, shared_device(None)))

    @property
    def method_names(self) -> set[str]:
        return set(self._program.methods)

    def metadata(self, method_name: str) -> MethodMeta:
        return MethodMeta(self._program.infos[method_name])

    def load_method(self, name: str) -> Method:
        claim_gpu()  # Before the lock of `cached_property`.
        if name not in self._methods:
            metadata = self.metadata(name)
            self._methods[name] = Method(self._model, metadata)
        return self._methods[name]


class BackendRegistry:
    """The delegates whose files Pteron runs."""

    @property
    def registered_backend_names(self) -> list[str]:
        return ["VulkanBackend", "XnnpackBackend"]

    def is_available(self, backend_name: str) -> bool:
        return backend_name in self.registered_backend_names


class _OperatorNames(set[str]):
    """It lists "aten::add", and holds every overload of that, such as "aten::add.out"."""

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name.partition(".")[0])


class OperatorRegistry:
    @property
    def operator_names(self) -> set[str]:
        rows = map(_capi.library().pteron_supported_operator, itertools.count())
        return _OperatorNames(
            _capi.text(row).replace(".", "::", 1) for row in itertools.takewhile(bool, rows)
        )


class Runtime:
    backend_registry = BackendRegistry()
    operator_registry = OperatorRegistry()

    @staticmethod
    @functools.cache
    def get() -> "Runtime":
        return Runtime()

    def load_program(
        self,
        data: Source | BinaryIO,
        *,
        verification: Verification = Verification.InternalConsistency,
        enable_etdump: bool = False,
        debug_buffer_size: int = 0,
        data_path: Source | None = None,
        trust_export: bool = False,
    ) -> Program:
        """Reads a .pte file from a path, bytes or an open file, with a .ptd at `data_path`."""
        if enable_etdump:
            raise UnsupportedError("pteron.runtime writes no ETDump; use `pteron profile`")
        source = data.read() if hasattr(data, "read") else data
        program = _program.Program(source, data_path, trust_export=trust_export)
        program.warn()
        return Program(program)
