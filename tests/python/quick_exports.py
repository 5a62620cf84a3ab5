"""Halves the time of a small export, and changes nothing in its result."""

import atexit
import functools
import gc
import sys
import typing

import torch._ops
from torch._export import utils

list_operators = utils._materialize_cpp_cia_ops


@functools.cache
def list_operators_once(modules_imported: int) -> None:
    """PyTorch does this 200 times an export, in case some are new. Here only imports add any."""
    list_operators()


utils._materialize_cpp_cia_ops = lambda: list_operators_once(len(sys.modules))
# An export evaluates one annotation 70,000 times, and only this Callable remembers the result.
torch._ops.Callable = typing.Callable
# The collector would walk all of PyTorch's objects again and again.
gc.freeze()
atexit.register(gc.unfreeze)  # or Triton reports its objects as leaks
gc.set_threshold(50_000)
