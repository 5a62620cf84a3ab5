"""Runs ExecuTorch programs (.pte) on any GPU through WebGPU.

>>> model = pteron.load("model.pte")
>>> (logits,) = model.run(image)
"""

from . import lineage
from ._certificate import Certificate
from ._chat import Chat
from ._convert import convert
from ._debug import compare, profile
from ._device import Adapter, devices
from ._device_tensor import Tensor
from ._errors import (
    ArgumentError,
    CopyError,
    DeviceError,
    Error,
    ExportError,
    FileError,
    FormatError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._export import export
from ._generator import GenerationReport, Generator, LanguageInfo
from ._model import Model, RunReport, load
from ._program import Method, Operator, Value
from ._reports import ComparedValue, Comparison, Difference, Dispatch, Profile, Total
from ._sampling import Sampling
from ._transcript import Segment, Transcript

__version__ = "0.1.0"

__all__ = [
    "Adapter",
    "ArgumentError",
    "Certificate",
    "Chat",
    "ComparedValue",
    "Comparison",
    "CopyError",
    "DeviceError",
    "Difference",
    "Dispatch",
    "Error",
    "ExportError",
    "FileError",
    "FormatError",
    "GenerationReport",
    "Generator",
    "LanguageInfo",
    "Method",
    "Model",
    "Operator",
    "OutOfMemoryError",
    "Profile",
    "RunReport",
    "Sampling",
    "Segment",
    "Tensor",
    "Total",
    "Transcript",
    "UnsupportedError",
    "Value",
    "compare",
    "convert",
    "devices",
    "export",
    "lineage",
    "load",
    "profile",
]
