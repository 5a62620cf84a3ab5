"""Lineage ties each operator of a .pte file to the graphs that it was exported from.

>>> with pteron.lineage.record() as recording:
...     exported = recording.add("float", torch.export.export(module, args))
...     program = to_edge_transform_and_lower(exported).to_executorch()
>>> recording.save(program, "model.pte")
>>> pteron.lineage.trace("model.pte", "float").operators[0].line
"""

import contextlib
import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from . import _bindings, _capi, _lineage_file
from ._copying import Uncopyable
from ._errors import ArgumentError, ExportError
from ._program import Program, Source
from ._rendering import Rendering, subject
from ._reports import Ancestry, Node, SourceLine, TracedOperator, read_ancestry
from ._writing import replacing

if TYPE_CHECKING:
    from ._recorder import Recorder
    from ._snapshot import Graph

__all__ = [
    "Ancestry",
    "Node",
    "Recording",
    "SourceLine",
    "TracedOperator",
    "record",
    "save_reference",
    "trace",
]

_Exported = TypeVar("_Exported")


class Recording(Uncopyable):
    """What `record` has seen of an export."""

    _INSTEAD_OF_COPYING = "save it, and pass the path of the file"

    def __init__(self, recorder: "Recorder") -> None:
        self._recorder = recorder
        self._graphs: dict[tuple[str, str], Graph] = {}

    def add(self, name: str, exported: _Exported, *, method: str = "forward") -> _Exported:
        """Names an ExportedProgram or a GraphModule as it is now, and returns it.

        Add graphs in the order of the export: the last is the one that is used by default.
        """
        from ._snapshot import snapshot

        module = getattr(exported, "graph_module", exported)
        if not hasattr(module, "graph"):
            raise ArgumentError(
                f"cannot record a {type(exported).__name__}; pass what torch.export.export returns"
            )
        if name in ("", "edge") or (method, name) in self._graphs:
            raise ArgumentError(f"the name {name!r} is taken; choose another")
        self._graphs[method, name] = snapshot(name, module, self._recorder.identities)
        return exported

    def save(self, program: Any, path: str | os.PathLike[str]) -> Path:
        """Writes what `to_executorch` returned to `path`, and its lineage to `path`.lineage."""
        methods = self._methods(program)
        with replacing(path) as file:
            program.write_to_file(file)
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            with replacing(f"{path}.lineage") as lineage:
                lineage.write(_lineage_file.encode(methods, self._recorder.absorbed, digest))
        return Path(path)

    def _methods(self, program: Any) -> list[_lineage_file.Method]:
        if not hasattr(program, "executorch_program"):
            raise ArgumentError(
                f"cannot save a {type(program).__name__}; pass what to_executorch() returns"
            )
        methods = {}
        for plan in program.executorch_program.execution_plan:
            if seen := self._recorder.method(program, plan):
                edge, operators = seen
                named = [g for (method, _), g in self._graphs.items() if method == plan.name]
                methods[plan.name] = _lineage_file.Method(plan.name, [edge, *named], operators)
        if not methods:
            raise ArgumentError(
                "no operator of this program was recorded; lower it, from to_edge to "
                "to_executorch, inside the `with` block"
            )
        for method, name in self._graphs:
            if method not in methods:
                raise ArgumentError(
                    f"the graph {name!r} was added for a method {method!r}; "
                    f"choose from {', '.join(methods)}"
                )
        return list(methods.values())


@contextlib.contextmanager
def record() -> Iterator[Recording]:
    """Watches the exports and lowerings in its block, and changes nothing that they make.

    It hooks into PyTorch and ExecuTorch for the whole process, so export on one thread only.
    """
    with contextlib.ExitStack() as stack:
        with importing_exporter():
            from ._recorder import Recorder

            recorder = Recorder()
            stack.enter_context(recorder.watching())
        yield Recording(recorder)


def trace(
    source: Source,
    graph: str | None = None,
    *,
    method: str = "forward",
    data: Source | Iterable[Source] = (),
    lineage: Source | None = None,
) -> Ancestry:
    """Carries debug handles back to a graph, and ties its nodes to the file's operators.

    This needs no GPU and no PyTorch. A graph that is no ancestor raises ArgumentError.

    Args:
        source: The .pte file's path, or its bytes.
        graph: The name that it was added under, or "edge". The default is the last one added.
        method: The name of the method.
        data: The .ptd files that hold external weights.
        lineage: The lineage file. The default is the one beside the .pte.
    """
    program = Program(source, data, trust_export=True)  # It is not run.
    return trace_program(program, subject(method, graph, lineage))


def trace_program(program: Program, about: _bindings.Subject) -> Ancestry:
    options = _bindings.LineageOptions(subject=about)
    handle = _capi.create(_capi.library().pteron_lineage_open, program.handle, options)
    return read_ancestry(Rendering(handle, "lineage"))


def save_reference(exported: Any, args: Sequence[Any], path: str | os.PathLike[str]) -> Path:
    """Runs an ExportedProgram in PyTorch, and saves what `pteron compare --reference` reads."""
    with importing_exporter():
        from ._reference import write_reference

    with replacing(path) as file:
        write_reference(file, exported, args)
    return Path(path)


@contextlib.contextmanager
def importing_exporter() -> Iterator[None]:
    # Importing ExecuTorch's Vulkan backend turns on INFO messages for the whole process.
    log_level = logging.root.level
    try:
        yield
    except ImportError as error:
        raise ExportError(
            f"this needs PyTorch and ExecuTorch ({error}); run: pip install 'pteron[export]'"
        ) from error
    finally:
        logging.root.setLevel(log_level)
