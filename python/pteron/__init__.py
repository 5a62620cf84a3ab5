"""Runs ExecuTorch programs (.pte) on any GPU through WebGPU.

>>> model = pteron.load("model.pte")
>>> (logits,) = model.run(image)
"""

from ._device import Adapter, devices
from ._errors import (
    ArgumentError,
    DeviceError,
    Error,
    ExportError,
    FileError,
    FormatError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._export import export
from ._model import Model, RunReport, load
from ._program import Method, Operator, Value

__version__ = "0.1.0"

__all__ = [
    "Adapter",
    "ArgumentError",
    "DeviceError",
    "Error",
    "ExportError",
    "FileError",
    "FormatError",
    "Method",
    "Model",
    "Operator",
    "OutOfMemoryError",
    "RunReport",
    "UnsupportedError",
    "Value",
    "devices",
    "export",
    "load",
]
