"""Runs a function in a process of its own, so that it starts cold and can crash or hang alone."""

import multiprocessing
import os
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

Result = TypeVar("Result")

# Unlike a spawned process, a fork server's child does not inherit our peak of memory.
_context = multiprocessing.get_context("forkserver")


class Failure(Exception):
    """The work did not run, or ran wrongly; either way it has no time to report."""


def share_pytorch() -> None:
    """Imports PyTorch once for all the processes to come. Call it before the first."""
    # CUDA does not survive a fork, so an import that asks for it must get its answer elsewhere.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    _context.set_forkserver_preload(["torch", "torchvision"])


def in_new_process(
    function: Callable[..., Result], *arguments: object, timeout: float | None = None
) -> Result:
    """The function's result. Whatever goes wrong is raised as a Failure."""
    receiver, sender = _context.Pipe(duplex=False)
    process = _context.Process(target=_answer, args=(sender, function, arguments))
    process.start()
    sender.close()
    try:
        if not receiver.poll(timeout):
            raise Failure(f"it took more than {timeout:g} s")
        answer: Result | Failure = receiver.recv()
    except EOFError:
        process.join()
        raise Failure(f"the process crashed, with status {process.exitcode}") from None
    finally:
        process.kill()
        process.join()
        receiver.close()
    if isinstance(answer, Failure):
        raise answer
    return answer


def _answer(
    sender: Connection, function: Callable[..., object], arguments: tuple[object, ...]
) -> None:
    try:
        sender.send(function(*arguments))
    except Failure as failure:
        sender.send(failure)
    except Exception as error:
        sender.send(Failure(f"{type(error).__name__}: {error}"))
