"""`pteron.export`, which imports PyTorch and ExecuTorch only when it is called."""

import contextlib
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ._errors import ArgumentError, ExportError
from ._writing import replacing
from .lineage import record

if TYPE_CHECKING:
    import torch


def export(
    module: "torch.nn.Module",
    args: Sequence[Any],
    path: str | os.PathLike[str],
    dynamic_shapes: Any = None,
    *,
    delegate: Literal["vulkan", "xnnpack"] | None = None,
    lineage: bool = False,
) -> Path:
    """Writes a module's `forward`, as it behaves in eval mode, to a .pte file.

    The module is left as it was. Buffers that it mutates become state, which starts from their
    present values.

    Args:
        module: The PyTorch module.
        args: A tuple of example inputs.
        path: The file to write.
        dynamic_shapes: As for `torch.export.export`. Give each `Dim` a `max`.
        delegate: "vulkan" or "xnnpack" partitions the program for that backend of ExecuTorch.
            Pteron runs all of it on the GPU either way.
        lineage: Also writes `path`.lineage, with a graph "export", for `compare` and `profile`.

    Returns:
        The path of the file.
    """
    if delegate not in ("vulkan", "xnnpack", None):
        raise ArgumentError(f'there is no delegate {delegate!r}; pass "vulkan", "xnnpack" or None')
    if not isinstance(args, tuple | list):
        raise ArgumentError(f"args is a {type(args).__name__}; pass a tuple, such as (x,)")

    # Importing ExecuTorch's Vulkan backend turns on INFO messages for the whole process.
    log_level = logging.root.level
    try:
        from ._lowering import lower
    except ImportError as error:
        raise ExportError(
            f"exporting needs PyTorch and ExecuTorch ({error}); run: pip install 'pteron[export]'"
        ) from error
    finally:
        logging.root.setLevel(log_level)

    with record() if lineage else contextlib.nullcontext() as recording:
        try:
            program = lower(module, tuple(args), dynamic_shapes, recording, delegate)
        except Exception as error:
            raise ExportError(f"cannot export {type(module).__name__}: {error}") from error
    if recording:
        return recording.save(program, path)

    with replacing(path) as file:
        program.write_to_file(file)
    return Path(path)
