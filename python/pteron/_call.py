"""One method's way into `pteron_session_run`: the path of every run."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _bindings, _capi
from ._certificate import Certificate
from ._device import Device
from ._device_tensor import Tensor
from ._errors import ArgumentError
from ._program import Program
from ._tensors import ABSENT, BFLOAT16, Array, is_plain, pack, plain_input, python_value


class Call:
    """Holds the C arguments of a method between runs. The model's lock guards them."""

    def __init__(self, program: Program, method: str) -> None:
        info = program.infos[method]
        self._program = program.handle
        self._names = [value.name for value in program.methods[method].inputs]
        self._values = program.methods[method].outputs
        self._converted = {
            index
            for index, value in enumerate(self._values)
            if value.kind != "tensor" or info.outputs[index].dtype == BFLOAT16
        }
        # An output whose size is known beforehand is read back straight into its new array.
        self._known = [
            None if value.dynamic or index in self._converted else value
            for index, value in enumerate(self._values)
        ]
        self._run = _capi.library().pteron_session_run
        self._last_run = _capi.library().pteron_session_last_run
        self._options = _bindings.RunOptions(method=info.name)
        self._outputs = (_bindings.Tensor * len(self._values))()
        self._output_bytes = memoryview(self._outputs).cast("B") if self._values else bytearray()
        self._results: list[_bindings.Tensor] = list(self._outputs)
        self._error = _bindings.Error()
        self._error_pointer = ctypes.pointer(self._error)

    def in_order(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """The first inputs are given by position, and the rest by name."""
        names = [name for name in self._names if name is not None]
        if len(names) < len(self._names):
            raise ArgumentError(
                f"cannot take {next(iter(named))!r}: the file has no names for its inputs; "
                "pass them in order, or export with pteron.export"
            )
        wanted = names[len(inputs) :]
        for name in named:
            if name not in wanted:
                problem = "is given twice" if name in names else "is no input of the method"
                raise ArgumentError(f"{name!r} {problem}; pass {', '.join(names) or 'none'}")
        if missing := [name for name in wanted if name not in named]:
            raise ArgumentError(f"an input is missing; pass {', '.join(missing)} too")
        return [*inputs, *(named[name] for name in wanted)]

    def with_device_tensors(
        self,
        session: int,
        inputs: Sequence[Any],
        out: Sequence[Array | None] | None,
        certificate: Certificate | None,
        results_on: Device | None,
    ) -> list[Any]:
        """A run whose inputs can be Tensors, and whose results are if they have a device."""
        if results_on and out is not None:
            raise ArgumentError("results cannot go both to `out` and to the device; choose one")
        held = [x._hold() if isinstance(x, Tensor) else None for x in inputs]
        given = (ctypes.c_void_p * len(inputs))(*(x.handle if x else None for x in held))
        made = (ctypes.c_void_p * len(self._values))()
        self._options.device_inputs = given
        self._options.device_outputs = made if results_on else None
        try:
            on_host = [None if isinstance(x, Tensor) else x for x in inputs]
            results = self(session, on_host, [None] * len(made) if results_on else out, certificate)
        finally:
            self._options.device_inputs = self._options.device_outputs = None
            tensors = [handle and results_on and Tensor(handle, results_on) for handle in made]
        return [tensor or result for tensor, result in zip(tensors, results, strict=True)]

    def __call__(
        self,
        session: int,
        inputs: Sequence[Any],
        out: Sequence[Array | None] | None,
        certificate: Certificate | None,
    ) -> list[Any]:
        arrays = [x if is_plain(x) else plain_input(x, i) for i, x in enumerate(inputs)]
        targets = self._new_targets() if out is None else self._given_targets(out)
        self._output_bytes[:] = b"".join([ABSENT if t is None else pack(t) for t in targets])
        self._options.discard = None if certificate is None else certificate._handle
        if self._run(
            session,
            ctypes.addressof(self._options),
            b"".join([pack(array) for array in arrays]),
            len(arrays),
            ctypes.addressof(self._outputs),
            len(targets),
            self._error_pointer,
        ):
            _capi.library().pteron_error_add_source(
                self._error, self._program, self._options.method
            )
            raise _capi.exception_of(self._error)
        skipped = None if certificate is None else self._skipped_output(session)
        return [
            None if index == skipped else self._output(index, target)
            for index, target in enumerate(targets)
        ]

    def _skipped_output(self, session: int) -> int | None:
        report = self._last_run(session).contents
        return report.suppressed_output if report.suppressed else None

    def _output(self, index: int, target: Array | None) -> Any:
        if self._options.device_outputs and self._values[index].kind == "tensor":
            return None
        if target is None:
            return python_value(self._values[index].kind, self._results[index])
        return _live_part(target, self._results[index])

    def _new_targets(self) -> list[Array | None]:
        return [None if v is None else np.empty(v.shape, v.dtype) for v in self._known]

    def _given_targets(self, out: Sequence[Array | None]) -> list[Array | None]:
        if not isinstance(out, Sequence) or len(out) != len(self._values):
            raise ArgumentError(
                f"out must be a list with an array or None for each of the method's "
                f"{len(self._values)} outputs"
            )
        for index, (array, value) in enumerate(zip(out, self._values, strict=True)):
            if array is None:
                continue
            if index in self._converted:
                raise ArgumentError(
                    f"output {index} is converted after the run and cannot be written in place; "
                    f"pass None for out[{index}]"
                )
            if not (is_plain(array) and array.flags.writeable and array.dtype == value.dtype):
                raise ArgumentError(
                    f"out[{index}] cannot hold output {index}; "
                    f"pass a writable, C-contiguous NumPy array of {value.dtype}"
                )
        return list(out)


def _live_part(target: Array, result: _bindings.Tensor) -> Array:
    shape = tuple(result.shape[: result.rank])
    if shape == target.shape:
        return target
    return target.reshape(-1)[: math.prod(shape)].reshape(shape)
