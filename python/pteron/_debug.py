"""`pteron.compare` and `pteron.profile`."""

import contextlib
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from . import _capi
from ._arguments import checked_integer, checked_real
from ._device import shared_device
from ._errors import ArgumentError
from ._model import load
from ._program import SOURCE_TYPES, Program, Source
from ._rendering import Rendering, optional_source, subject
from ._reports import Comparison, Profile, read_comparison, read_profile
from ._tensors import Array, pack, plain_input
from .lineage import save_reference


def compare(
    source: Source,
    args: Sequence[Any] = (),
    *,
    graph: str | None = None,
    reference: Any = None,
    method: str = "forward",
    tolerance: float | None = None,
    data: Source | Iterable[Source] = (),
    lineage: Source | None = None,
    device: int | str | None = None,
    trust_export: bool = False,
) -> Comparison:
    """Finds the first operator whose result on the GPU differs from PyTorch's.

    Args:
        source: The .pte file's path, or its bytes.
        args: A tuple of inputs. Leave it out if the reference is a file, which holds its own.
        graph: The name that the reference was recorded under. The default is the last that fits.
        reference: An ExportedProgram, or a file from `lineage.save_reference`. Without one, this
            finds the first NaN or infinity, and needs no lineage.
        method: The name of the method. It starts from its initial state.
        tolerance: The error allowed, as a fraction of a tensor's largest value. The default is
            1e-4; for float16, 1e-2; for bfloat16, 5e-2. Integers must be equal.
        data: The .ptd files that hold external weights.
        lineage: The lineage file. The default is the one beside the .pte.
        device: As for `load`.
        trust_export: As for `load`.
    """
    _require_tuple(args)
    if tolerance is not None and not checked_real("tolerance", tolerance) > 0:
        raise ArgumentError(f"the tolerance is {tolerance}; pass a number above 0")
    program = Program(source, data, trust_export=trust_export)
    program.warn()
    gpu = shared_device(device)
    with contextlib.ExitStack() as stack:
        if reference is not None and not isinstance(reference, SOURCE_TYPES):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            reference, args = save_reference(reference, args, folder / "reference"), ()
        options = _capi.CompareOptions(
            subject=subject(method, graph, lineage),
            reference=optional_source(reference),
            tolerance=tolerance or 0,
        )
        arrays = _arrays(args)
        with gpu.watching():
            function = _capi.library().pteron_compare
            handle = _capi.create(function, gpu.handle, program.handle, options, *_packed(arrays))
    return read_comparison(Rendering(handle, "comparison"))


def profile(
    source: Source,
    args: Sequence[Any],
    *,
    graph: str | None = None,
    method: str = "forward",
    runs: int = 5,
    data: Source | Iterable[Source] = (),
    lineage: Source | None = None,
    device: int | str | None = None,
    half_precision: bool = False,
    trust_export: bool = False,
) -> Profile:
    """Times each dispatch on the GPU. With lineage, it also sums them by module and source line.

    `runs` follow one to warm up, and the median is reported. `half_precision` is as for `load`,
    and the rest as for `compare`.
    """
    _require_tuple(args)
    runs = checked_integer("runs", runs, least=1)
    arrays = _arrays(args)
    options = _capi.ProfileOptions(subject=subject(method, graph, lineage), runs=runs)
    with (
        load(
            source, data, device=device, half_precision=half_precision, trust_export=trust_export
        ) as model,
        model._device.watching(),
    ):
        function = _capi.library().pteron_session_profile
        handle = _capi.create(function, model._session, options, *_packed(arrays))
    return read_profile(Rendering(handle, "profile"))


def _require_tuple(args: object) -> None:
    if not isinstance(args, tuple | list):
        raise ArgumentError(f"args is a {type(args).__name__}; pass a tuple, such as (x,)")


def _arrays(args: Sequence[Any]) -> list[Array]:
    return [plain_input(value, index) for index, value in enumerate(args)]


def _packed(arrays: Sequence[Array]) -> tuple[bytes, int]:
    return b"".join(map(pack, arrays)), len(arrays)
