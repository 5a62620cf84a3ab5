"""`pteron.compare` and `pteron.profile`."""

import contextlib
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _bindings, _capi
from ._arguments import checked_integer, checked_real
from ._call import Call
from ._device import shared_device
from ._errors import ArgumentError, FileError
from ._model import load
from ._program import SOURCE_TYPES, Program, Source
from ._rendering import Rendering, optional_source, subject
from ._reports import Ancestry, Comparison, Profile, read_comparison, read_profile
from ._tensors import Array, pack, plain_input
from .lineage import importing_exporter, trace_program

if TYPE_CHECKING:
    from ._alignment import Alignment

_ONLY_OUTPUTS = (
    "the file has no lineage, so only its outputs were compared; to check each operator and "
    "name its line, export with lineage=True"
)


def compare(
    source: Source,
    args: Sequence[Any] = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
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
        source: The path of a .pte file or of its folder, or the file's bytes.
        args: A tuple of inputs, in the file's order. A reference that is a file holds its own.
        kwargs: The inputs after those, by name, such as a tokenizer's batch.
        graph: The name that the reference was recorded under. The default is the last that fits.
        reference: A torch.nn.Module, an ExportedProgram, or a file from `lineage.save_reference`.
            Without one, this finds the first NaN or infinity.
        method: The name of the method. It starts from its initial state.
        tolerance: The error allowed, as a fraction of a tensor's largest value. The default is
            1e-4; for float16, 1e-2; for bfloat16, 5e-2. Integers must be equal.
        data: The .ptd files that hold external weights.
        lineage: The lineage file. The default is the one beside the .pte. Without any, only the
            outputs are compared with the reference.
        device: As for `load`.
        trust_export: As for `load`.
    """
    _check_inputs(args, kwargs)
    if tolerance is not None and not checked_real("tolerance", tolerance) > 0:
        raise ArgumentError(f"the tolerance is {tolerance}; pass a number above 0")
    program = Program(source, data, trust_export=trust_export)
    program.warn()
    about = subject(method, graph, lineage)
    gpu = shared_device(device)
    alignment = None
    with contextlib.ExitStack() as stack:
        if reference is not None and not isinstance(reference, SOURCE_TYPES):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            with importing_exporter():
                from ._live_reference import LiveReference
            live = LiveReference(reference, program, method, args, kwargs or {})
            ancestry = _ancestry(program, about) if live.is_module else None
            reference, args, kwargs = folder / "reference", (), None
            alignment = live.write(reference, ancestry)
        options = _bindings.CompareOptions(
            subject=about,
            reference=optional_source(reference),
            tolerance=tolerance or 0,
        )
        arrays = _arrays(program, method, args, kwargs)
        with gpu.watching():
            function = _capi.library().pteron_compare
            handle = _capi.create(function, gpu.handle, program.handle, options, *_packed(arrays))
    report = read_comparison(Rendering(handle, "comparison"))
    if reference is not None and report.graph is None:
        warnings.warn(_ONLY_OUTPUTS, RuntimeWarning, stacklevel=2)
    return _with_changes(report, alignment) if alignment else report


def profile(
    source: Source,
    args: Sequence[Any] = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
    graph: str | None = None,
    method: str = "forward",
    runs: int = 5,
    data: Source | Iterable[Source] = (),
    lineage: Source | None = None,
    device: int | str | None = None,
    half_precision: bool = False,
    float64_as_float32: bool = False,
    trust_export: bool = False,
) -> Profile:
    """Times each dispatch on the GPU. With lineage, it also sums them by module and source line.

    `runs` follow one to warm up, and the median is reported. The precisions are as for `load`,
    and the rest as for `compare`.
    """
    _check_inputs(args, kwargs)
    runs = checked_integer("runs", runs, least=1)
    options = _bindings.ProfileOptions(subject=subject(method, graph, lineage), runs=runs)
    with (
        load(
            source,
            data,
            device=device,
            half_precision=half_precision,
            float64_as_float32=float64_as_float32,
            trust_export=trust_export,
        ) as model,
        model._device.watching(),
    ):
        arrays = _arrays(model._open_weights().program, method, args, kwargs)
        function = _capi.library().pteron_session_profile
        handle = _capi.create(function, model._session, options, *_packed(arrays))
    return read_profile(Rendering(handle, "profile"))


def _ancestry(program: Program, about: _bindings.Subject) -> Ancestry | None:
    """Only the library knows which file of a folder it opened, and so where its lineage lies."""
    try:
        return trace_program(program, about)
    except FileError:
        if about.lineage or about.graph:
            raise
        return None


def _with_changes(report: Comparison, alignment: "Alignment") -> Comparison:
    if change := alignment.describe_change():
        warnings.warn(change, RuntimeWarning, stacklevel=3)
    return alignment.cite_new_lines(report)


def _check_inputs(args: object, kwargs: object) -> None:
    if not isinstance(args, tuple | list):
        raise ArgumentError(f"args is a {type(args).__name__}; pass a tuple, such as (x,)")
    if not isinstance(kwargs, Mapping | None):
        raise ArgumentError(f"kwargs is a {type(kwargs).__name__}; pass a mapping from names")


def _arrays(
    program: Program, method: str, args: Sequence[Any], kwargs: Mapping[str, Any] | None
) -> list[Array]:
    if kwargs and method in program.methods:  # The library refuses any other method.
        args = Call(program, method).in_order(args, kwargs)
    return [plain_input(value, index) for index, value in enumerate(args)]


def _packed(arrays: Sequence[Array]) -> tuple[bytes, int]:
    return b"".join(map(pack, arrays)), len(arrays)
