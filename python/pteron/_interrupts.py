"""Lets Ctrl-C end a long call. Python runs signal handlers only between bytecodes, so the library
calls back now and then, and the exception that a handler raises becomes the call's."""

import ctypes
import operator
import threading
from collections.abc import Generator


class _Poller(threading.local):
    def __init__(self) -> None:
        self.caught: BaseException | None = None
        self.is_unwanted = threading.Event()
        """Once it is set, this thread's long calls fail. Another thread can stop them so."""
        self.answers = self._answer()
        self.poll = self.answers.__next__
        self.poll()

    def _answer(self) -> Generator[bool]:
        """A function would run the handler before its `try`, and ctypes drops exceptions."""
        while True:
            try:
                while True:
                    yield self.caught is not None or self.is_unwanted.is_set()
            except GeneratorExit:
                raise
            except BaseException as exception:
                self.caught = exception


POLLER = _Poller()
_POLL = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.py_object)(operator.methodcaller("poll"))
IS_INTERRUPTED = ctypes.cast(_POLL, ctypes.c_void_p)
"""The device's callback, whose context is the address of POLLER."""


def take_interruption() -> BaseException | None:
    caught, POLLER.caught = POLLER.caught, None
    return caught


def is_within_call() -> bool:
    """Whether this is a signal handler, or a finalizer, that runs in the middle of a call."""
    return POLLER.answers.gi_running  # type: ignore[attr-defined, no-any-return]
