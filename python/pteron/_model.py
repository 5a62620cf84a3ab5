"""Loading and running."""

import dataclasses
import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

from . import _capi
from ._call import Call
from ._device import Adapter, Device, shared_device
from ._errors import ArgumentError, DeviceError
from ._program import Method, Program, Source
from ._tensors import Array


@dataclasses.dataclass(frozen=True)
class RunReport:
    """What a run did."""

    dispatches: int
    submits: int
    readbacks: int
    """Times that the host waited for the GPU."""
    bytes_uploaded: int
    bytes_read_back: int
    allocations: int
    """Host blocks, buffers, bind groups and pipelines that the library made; 0 once warm."""
    weight_bytes: int
    state_bytes: int
    activation_bytes: int
    peak_live_bytes: int
    """The most bytes of activations that were needed at one time."""
    suppressed: bool
    """Whether an output was skipped."""
    reason: str
    """Why an output that was to be skipped was not; otherwise empty."""


def load(
    source: Source, data: Source | Iterable[Source] = (), *, device: int | str | None = None
) -> "Model":
    """Reads a .pte file and puts its weights on a GPU.

    Args:
        source: The file's path, or its bytes.
        data: The .ptd files that hold external weights, each a path or bytes.
        device: An index into `devices()`, or part of an adapter's name. The default is
            $PTERON_DEVICE, or else the preferred adapter.
    """
    program = Program(source, data)  # First, so that a bad file is named even with no GPU.
    if program.warning:
        warnings.warn(program.warning, RuntimeWarning, stacklevel=2)
    return Model(_Weights(program, shared_device(device)))


class _Weights:
    """A program on a device, released with the last of its sessions."""

    def __init__(self, program: Program, device: Device) -> None:
        library = _capi.library()
        self.program, self.device = program, device
        self.calls = {name: Call(program, name) for name in program.methods}
        with device.lock:
            device.finish_releases()
            try:
                handle = _capi.create(
                    library.pteron_model_load, device.handle, program.handle, None
                )
            except DeviceError:
                device.failed = True
                raise
        self.handle = handle
        _release_with(self, device, library.pteron_model_release, handle, keeping=program)


def _release_with(
    owner: object, device: Device, release: Any, handle: int, keeping: object
) -> "weakref.finalize[..., object]":
    """Releases a handle when its owner goes, and keeps what it was made from until then."""
    return weakref.finalize(owner, device.release, lambda: (release(handle), keeping))


class Model:
    """A loaded program with one copy of its state. `load` and `session` make these.

    Any thread can call it; calls that share a device take turns.
    """

    def __init__(self, weights: _Weights) -> None:
        library = _capi.library()
        self._device = weights.device
        self._methods = MappingProxyType(weights.program.methods)
        with self._device.lock:
            self._session = _capi.create(library.pteron_session_create, weights.handle)
        self._weights: _Weights | None = weights
        self._release = _release_with(
            self, self._device, library.pteron_session_release, self._session, keeping=weights
        )

    @property
    def methods(self) -> Mapping[str, Method]:
        """The program's methods, by name."""
        return self._methods

    @property
    def device(self) -> Adapter:
        """The adapter, with the features and limits in use."""
        return self._device.adapter

    def run(
        self, *inputs: Any, method: str = "forward", out: Sequence[Array | None] | None = None
    ) -> list[Any]:
        """Runs a method and returns its outputs.

        Args:
            inputs: NumPy arrays, torch tensors or Python numbers. Each can have any dtype of the
                kind that the method declares: float, integer or bool.
            method: The name of the method.
            out: For each output, an array to write it into, or None. An array that is larger than
                the result is filled from its start, and that part is returned.

        Returns:
            An array for each tensor. A number, a string or None comes back as itself.
        """
        with self._device.lock:
            call = self._open_weights().calls.get(method)
            if call is None:
                raise ArgumentError(
                    f"the program has no method {method!r}; choose from {', '.join(self._methods)}"
                )
            try:
                return call(self._session, inputs, out)
            except DeviceError:
                self._device.failed = True
                raise

    @property
    def last_run(self) -> RunReport:
        """What the latest run did."""
        with self._device.lock:
            self._open_weights()
            report = _capi.library().pteron_session_last_run(self._session).contents
            fields = {f.name: getattr(report, f.name) for f in dataclasses.fields(RunReport)}
        fields["reason"] = _capi.text(fields["reason"])
        return RunReport(**fields)

    def session(self) -> "Model":
        """Another model over the same weights, with state of its own, as it was after loading."""
        return Model(self._open_weights())

    def reset(self) -> None:
        """Puts state, such as a KV cache, back as it was after loading."""
        with self._device.lock:
            self._open_weights()
            _capi.call(_capi.library().pteron_session_reset, self._session)

    def close(self) -> None:
        """Frees the GPU memory now. Weights stay while another session uses them."""
        with self._device.lock:
            self._weights = None
            self._release()
            self._device.finish_releases()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        place = "closed" if self._weights is None else f"on {self.device.name}"
        return f"<pteron.Model with {', '.join(self._methods)}, {place}>"

    def _open_weights(self) -> _Weights:
        if self._weights is None:
            raise ArgumentError("the model is closed; load it again")
        return self._weights
