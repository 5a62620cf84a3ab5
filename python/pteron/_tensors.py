"""Python values to and from `pteron_tensor`."""

import ctypes
import struct
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _bindings, _capi
from ._errors import ArgumentError

Array = NDArray[Any]

BFLOAT16 = _bindings.DTYPE_NAMES.index("bfloat16")
NUMPY_DTYPES = tuple(
    np.dtype("float32" if name == "bfloat16" else name) for name in _bindings.DTYPE_NAMES
)
_DTYPE_CODES = {dtype: code for code, dtype in enumerate(NUMPY_DTYPES) if code != BFLOAT16}

# A pteron_tensor of each rank. Packing one is several times faster than setting its fields.
_LAYOUTS = [
    struct.Struct(f"iI{rank}q{8 * (_bindings.MAX_RANK - rank)}xPN")
    for rank in range(_bindings.MAX_RANK + 1)
]
ABSENT = bytes(ctypes.sizeof(_bindings.Tensor))


def pack(array: Array) -> bytes:
    """The bytes of a `pteron_tensor` that borrows an array for which `is_plain` holds."""
    shape = array.shape
    return _LAYOUTS[len(shape)].pack(
        _DTYPE_CODES[array.dtype], len(shape), *shape, _address(array), array.nbytes
    )


def _address(array: Array) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError):  # Only the slower way takes a read-only or empty array.
        return array.ctypes.data


def is_plain(value: object) -> bool:
    """Whether the library can use the value's memory as it is."""
    return (
        isinstance(value, np.ndarray)
        and (flags := value.flags).c_contiguous
        and flags.aligned
        and value.dtype in _DTYPE_CODES
        and value.ndim <= _bindings.MAX_RANK
    )


def plain_input(value: object, index: int) -> Array:
    """The array that stands for an input, copied only if it must be."""
    try:
        array = _as_array(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(f"input {index} cannot become a NumPy array: {error}") from None
    dtype = array.dtype.newbyteorder("=")
    if dtype not in _DTYPE_CODES:
        raise ArgumentError(
            f"input {index} has dtype {array.dtype}; pass an array of floats, integers or bools"
        )
    if array.ndim > _bindings.MAX_RANK:
        raise ArgumentError(
            f"input {index} has rank {array.ndim}; reshape it to rank {_bindings.MAX_RANK} or less"
        )
    return array if is_plain(array) else np.array(array, dtype, order="C")


def _as_array(value: Any) -> Array:
    torch = sys.modules.get("torch")  # Whoever holds a tensor has imported it already.
    if torch is not None and isinstance(value, torch.Tensor):
        tensor = value.float() if value.dtype == torch.bfloat16 else value
        array: Array = tensor.numpy(force=True)
        return array
    if value is None:
        return np.empty(0, np.float32)
    if isinstance(value, str):
        return np.frombuffer(value.encode(), np.uint8)
    return np.asarray(value)


def copy_of(tensor: _bindings.Tensor) -> Array:
    """Copies a tensor out of the library's memory, widening bfloat16 to float32."""
    is_bfloat16 = tensor.dtype == BFLOAT16
    dtype = np.dtype(np.uint16) if is_bfloat16 else NUMPY_DTYPES[tensor.dtype]
    array = np.empty(tensor.shape[: tensor.rank], dtype)
    if array.size:
        ctypes.memmove(_address(array), tensor.data, array.nbytes)
    if is_bfloat16:
        array = array.astype(np.uint32)
        array <<= 16
        return array.view(np.float32)
    return array


def python_value(kind: str, result: _bindings.Tensor) -> Any:
    match kind:
        case "tensor":
            return copy_of(result)
        case "number":
            return copy_of(result).item()
        case "string":
            return _capi.text(copy_of(result).tobytes())
    return None
