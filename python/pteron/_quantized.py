"""The operators of a module that PT2E has quantized."""

import importlib
from typing import Any


def declare_quantized_operators(exported: Any) -> None:
    """The exporter needs their out variants, which a part of ExecuTorch declares as it loads."""
    namespaces = {getattr(node.target, "namespace", None) for node in exported.graph.nodes}
    if "quantized_decomposed" in namespaces:
        importlib.import_module("executorch.kernels.quantized")
