"""Checks on what goes to the library, since ctypes wraps numbers and C ends a string at a NUL."""

import ctypes
import numbers
import os
from collections.abc import Callable, Iterable

from ._errors import ArgumentError


def checked_integer(name: str, value: object, least: int = 0, bits: int = 63) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) < 1 << bits:
        raise ArgumentError(
            f"{name} is {value!r}; pass an integer that is at least {least} and below 2**{bits}"
        )
    return int(value)


def checked_name(name: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise ArgumentError(f"{name} is {value!r}; pass a string")
    return _c_string(name, value, str.encode)


def checked_path(value: object) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise ArgumentError(f"the path is of type {type(value).__name__}; pass a string or a Path")
    return _c_string("the path", os.fsdecode(value), os.fsencode)


def _c_string(name: str, text: str, encode: Callable[[str], bytes]) -> bytes:
    if "\0" in text:
        raise ArgumentError(f"{name} is {text!r}; pass one with no NUL in it")
    try:
        return encode(text)
    except UnicodeEncodeError:
        raise ArgumentError(f"{name} is {text!r}; pass valid Unicode") from None


def checked_real(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise ArgumentError(f"{name} is {value!r}; pass a number")
    try:
        return float(value)
    except OverflowError:
        raise ArgumentError(f"{name} is too large for a float; pass a smaller number") from None


def token_array(name: str, ids: Iterable[int]) -> "ctypes.Array[ctypes.c_int32]":
    """Token ids from a list, a NumPy array or a torch tensor."""
    items = ids.tolist() if hasattr(ids, "tolist") else ids
    if not isinstance(items, Iterable) or isinstance(items, str | bytes):
        raise ArgumentError(f"{name} cannot be {type(ids).__name__}; pass a list of token ids")
    tokens = list(items)
    for token in tokens:
        if not isinstance(token, int | numbers.Integral):
            raise ArgumentError(
                f"{name} holds a {type(token).__name__}; pass a flat list of token ids"
            )
        if not -(1 << 31) <= int(token) < 1 << 31:
            raise ArgumentError(f"{name} holds token {token}, which is outside the vocabulary")
    return (ctypes.c_int32 * len(tokens))(*tokens)
