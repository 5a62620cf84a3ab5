"""`pteron.export`, which imports PyTorch and ExecuTorch only when it is called."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ._errors import ArgumentError, ExportError
from ._writing import replacing
from .lineage import importing_exporter, record

if TYPE_CHECKING:
    import torch

    Exportable: TypeAlias = torch.nn.Module | torch.export.ExportedProgram


def export(
    module: "Exportable | Mapping[str, Exportable]",
    args: Sequence[Any] | Mapping[str, Sequence[Any]],
    path: str | os.PathLike[str],
    dynamic_shapes: Any = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    metadata: Mapping[str, Any] | None = None,
    delegate: Literal["vulkan", "xnnpack"] | None = None,
    lineage: bool = False,
) -> Path:
    """Writes a module, as it behaves in eval mode, to a .pte file.

    The module is left as it was. Buffers that it mutates become state, which starts from their
    present values.

    For several methods, `args` maps the names of the module's methods or submodules to their
    examples, or `module` maps names to modules. `kwargs` and `dynamic_shapes` are then mappings
    from those names too. The methods share weights and state.

    Args:
        module: The PyTorch module, or an ExportedProgram, which has its own examples and shapes.
        args: A tuple of example inputs.
        path: The file to write.
        dynamic_shapes: As for `torch.export.export`. Give each `Dim` a `max`.
        kwargs: Example inputs by name. In the file they follow `args`, in this order.
        metadata: Numbers, strings, tensors or lists of them. Each becomes a method that returns it.
        delegate: "vulkan" or "xnnpack" partitions the program for that backend of ExecuTorch.
            Pteron runs all of it on the GPU either way.
        lineage: Also writes `path`.lineage, with a graph "export", for `compare` and `profile`.

    Returns:
        The path of the file.
    """
    if delegate not in ("vulkan", "xnnpack", None):
        raise ArgumentError(f'there is no delegate {delegate!r}; pass "vulkan", "xnnpack" or None')

    with importing_exporter():
        from ._lowering import lower
        from ._methods import find_examples

    examples = find_examples(module, args, kwargs, dynamic_shapes)
    if taken := examples.keys() & (metadata or {}).keys():
        raise ArgumentError(f"{taken.pop()!r} names both a method and metadata; rename one")
    with record() if lineage else contextlib.nullcontext() as recording:
        try:
            program = lower(examples, dict(metadata or {}), recording, delegate)
        except ArgumentError:
            raise
        except Exception as error:
            cause = str(error) if " " in str(error) else repr(error)  # A bare name says too little.
            raise ExportError(f"cannot export {type(module).__name__}: {cause}") from error
    if recording:
        return recording.save(program, path)

    with replacing(path) as file:
        program.write_to_file(file)
    return Path(path)
