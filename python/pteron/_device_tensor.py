"""Tensors that stay on the GPU between runs."""

import ctypes
from typing import Any, Self

import numpy as np

from . import _bindings, _capi
from ._copying import Uncopyable
from ._device import Adapter, Device, release_with
from ._errors import ArgumentError
from ._fork import claim_gpu
from ._tensors import NUMPY_DTYPES, Array, copy_of


class Held:
    """The library's tensor. A run that uses it keeps it, even if its owner is closed meanwhile."""

    def __init__(self, handle: int, device: Device) -> None:
        self.handle = handle
        release = _capi.library().pteron_device_tensor_release
        release_with(self, release, handle, keeping=device).atexit = False


class Tensor(Uncopyable):
    """A result of `run(..., on_device=True)`. Any model on its device takes it as an input.

    It never changes. `numpy.asarray` reads it back.
    """

    _INSTEAD_OF_COPYING = "read it back with numpy.asarray"

    def __init__(self, handle: int, device: Device) -> None:
        self._held: Held | None = Held(handle, device)
        self._device = device
        described = _capi.library().pteron_device_tensor_describe(handle).contents
        self._info = _bindings.Tensor.from_buffer_copy(described)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._info.shape[: self._info.rank])

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy has no bfloat16, so that appears as float32."""
        return NUMPY_DTYPES[int(self._info.dtype)]

    @property
    def device(self) -> Adapter:
        return self._device.adapter

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ArgumentError("a tensor on the GPU cannot be read without a copy; allow one")
        claim_gpu()
        held, info = self._hold(), _bindings.Tensor.from_buffer_copy(self._info)
        room = ctypes.create_string_buffer(info.size)
        info.data = ctypes.addressof(room)
        with self._device.watching():
            _capi.call(_capi.library().pteron_device_tensor_read, held.handle, room, info.size)
        return np.asarray(copy_of(info), dtype)

    def close(self) -> None:
        """Frees its GPU memory now."""
        self._held = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        place = "closed" if self._held is None else f"on {self.device.name}"
        return f"<pteron.Tensor of {self.dtype}{list(self.shape)}, {place}>"

    def _hold(self) -> Held:
        if (held := self._held) is None:
            raise ArgumentError("the tensor is closed; compute it again, and close it only after")
        return held
