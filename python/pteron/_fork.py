"""A GPU does not survive a fork: its driver's threads stay behind, and their locks stay held."""

import ctypes
import os
import sys

from ._errors import ArgumentError, DeviceError
from ._interrupts import is_within_call

_owner: int | None = None
"""The process that loaded the GPU's driver."""


def has_lost_gpu() -> bool:
    """Whether this process was forked from one that had used the GPU."""
    return _owner is not None and _owner != os.getpid()


def claim_gpu() -> None:
    """Comes before each use of the GPU, and before its locks, which a lost thread could hold."""
    global _owner
    if is_within_call():
        raise ArgumentError(
            "a signal handler cannot use the GPU while a call is under way; have it set a flag"
        )
    process = os.getpid()
    if _owner is None:
        _owner = process
    elif _owner != process:
        raise DeviceError(
            "this process was forked from one that had used the GPU, and a GPU does not survive a "
            'fork; use the spawn start method, as in multiprocessing.get_context("spawn"), and '
            "load the model in the child"
        )


def _skip_inherited_exit_handlers() -> None:
    """Mesa's joins threads that the child lacks, and so crashes or hangs.

    C runs the latest handler first. These two come after Python's own, and any that the child adds.
    """
    # Only glibc has on_exit, which passes the status on.
    if has_lost_gpu() and hasattr(libc := ctypes.CDLL(None), "on_exit"):
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_skip_inherited_exit_handlers)
