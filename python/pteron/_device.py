"""Adapters, and the open devices that models share."""

import contextlib
import ctypes
import os
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import _bindings, _capi
from ._arguments import checked_name
from ._errors import DeviceError
from ._fork import claim_gpu, has_lost_gpu
from ._interrupts import IS_INTERRUPTED, POLLER, is_within_call


@dataclass(frozen=True)
class Adapter:
    """A GPU, or a software stand-in for one."""

    name: str
    driver: str
    backend: str
    kind: str
    """One of "discrete", "integrated", "other" and "software"."""
    subgroups: bool
    float16: bool
    timestamps: bool
    max_binding_bytes: int


def devices() -> list[Adapter]:
    """Lists the adapters, the preferred one first. An index into the list can go to `load`."""
    claim_gpu()
    list_adapters = _capi.library().pteron_list_adapters
    capacity, count = 0, ctypes.c_size_t(8)
    while capacity < count.value:
        capacity = count.value
        adapters = (_bindings.AdapterInfo * capacity)()
        _capi.call(list_adapters, adapters, capacity, count)
    return [_describe(adapter) for adapter in adapters[: count.value]]


def _describe(adapter: _bindings.AdapterInfo) -> Adapter:
    return Adapter(
        name=_capi.text(adapter.name),
        driver=_capi.text(adapter.driver),
        backend=_capi.text(adapter.backend),
        kind=_bindings.ADAPTER_KIND_NAMES[adapter.kind],
        subgroups=adapter.subgroups,
        float16=adapter.float16,
        timestamps=adapter.timestamps,
        max_binding_bytes=adapter.max_binding_bytes,
    )


class Device:
    """An open GPU, which any number of threads can use at once."""

    def __init__(self, adapter: str | None) -> None:
        library = _capi.library()
        name = None if adapter is None else checked_name("device", adapter)
        options = _bindings.DeviceOptions(
            adapter=name, is_interrupted=IS_INTERRUPTED, context=id(POLLER)
        )
        self.handle = _capi.create(library.pteron_device_open, options)
        release_with(self, library.pteron_device_release, self.handle, keeping=None).atexit = False
        self.adapter = _describe(library.pteron_device_adapter(self.handle).contents)
        self.failed = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Remembers a failure of the GPU."""
        try:
            yield
        except DeviceError:
            self.failed = True
            raise


def release_with(
    owner: object,
    release: Any,
    handle: int,
    *,
    keeping: object,
    lock: "threading.RLock | None" = None,
) -> "weakref.finalize[..., object]":
    """Releases a handle when its owner goes, and keeps what it was made from until then.

    At exit, a daemon thread can still hold the `lock`, and the handle is then left to it. A forked
    child leaves it to the parent.
    """

    def finish_after_call(lock: "threading.RLock", _kept: object) -> None:
        with lock:
            release(handle)

    def finish(kept: object) -> None:
        if has_lost_gpu():
            return
        if lock is None:
            release(handle)
        elif is_within_call():
            threading.Thread(target=finish_after_call, args=(lock, kept)).start()
        elif lock.acquire(blocking=False):
            release(handle)
            lock.release()

    return weakref.finalize(owner, finish, keeping)


_open_devices: dict[tuple[str | None, ...], Device] = {}
_open_devices_lock = threading.Lock()


def shared_device(choice: Adapter | int | str | None) -> Device:
    """The one device for this choice under the present environment, opened anew if it failed."""
    claim_gpu()
    if isinstance(choice, Adapter):
        listed = devices()
        choice = listed.index(choice) if choice in listed else choice.name
    adapter = None if choice is None else str(choice)
    key = (adapter, os.environ.get("PTERON_DEVICE"), os.environ.get("PTERON_LIMITS"))
    with _open_devices_lock:
        if key not in _open_devices or _open_devices[key].failed:
            _open_devices[key] = Device(adapter)
        return _open_devices[key]
