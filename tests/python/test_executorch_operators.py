"""The tables of src/import against the operators of the installed ExecuTorch.

An operator, overload or argument that a new release adds fails here, until a lowering serves it or
it is given a reason.
"""

import functools
import importlib
from pathlib import Path

import pytest
import torch
import yaml
from operator_tables import row_of, tables

ROWS = {name for table in tables().values() for name in table}
SIGNATURES = Path(__file__).with_name("executorch_operators.txt")

LACKING = {
    "a tensor on a CUDA device is refused": "et_copy._d2h_copy et_copy._h2d_copy",
    "a blob refers to each result directly": "getitem",
    "no pass writes it": "et_vk.grid_priors_out",
    "it only forwards a tensor between QNN's shards": "llama.fallback",
}
LACKING_ROWS = {row for rows in LACKING.values() for row in rows.split()}


def module(name: str):
    return importlib.import_module(f"executorch.{name}")


def kernels() -> set[str]:
    """Portable, quantized and LLM kernels and the scalar primitives, as the runtime has them."""
    module("kernels.quantized")
    module("extension.llm.custom_ops.custom_ops")
    return set(module("runtime").Runtime.get().operator_registry.operator_names)


def listed_kernels() -> set[str]:
    """What other builds of the runtime are made from."""
    folder = Path(next(iter(module("kernels").__path__)))
    entries = [
        entry for path in folder.glob("*/*.yaml") for entry in yaml.safe_load(path.read_text())
    ]
    names = {(entry.get("op") or entry["func"]).partition("(")[0] for entry in entries}
    return {name if "::" in name else f"aten::{name}" for name in names}


def scalar_primitives() -> set[str]:
    registry = module("exir.passes.executorch_prim_ops_registry")
    return {name_of(op) for op in registry._PYTHON_SYM_OPS_TO_EXECUTORCH_SYM_OPS.values()}


def vulkan_operators() -> set[str]:
    """What the partitioner takes, and what its passes write."""
    taken = module("backends.vulkan.op_registry").vulkan_supported_ops
    written = module("backends.vulkan.custom_ops_lib").lib._op_defs
    return {name_of(op) for op in (*taken, *written)}


def name_of(op) -> str:
    """Such as "aten::add.Tensor"."""
    if isinstance(op, str):
        name = "".join(op.split())  # A definition can begin with a line break.
        return name if "." in name else f"{name}.default"
    if not hasattr(op, "_schema"):
        return op.__name__  # A function of Python's, on numbers.
    return f"{op._schema.name}.{op._schema.overload_name or 'default'}"


SOURCES = {kernels: 250, listed_kernels: 200, scalar_primitives: 20, vulkan_operators: 150}


@functools.cache
def installed() -> set[str]:
    return {name for source in SOURCES for name in source()}


def signature(name: str) -> str:
    """ATen keeps an overload's arguments as they are. ExecuTorch's own operators gain some."""
    space, _, rest = name.rpartition("::")
    if space in ("", "aten", "executorch_prim"):
        return name
    packet, _, overload = rest.partition(".")
    schema = functools.reduce(getattr, (space, packet, overload), torch.ops)._schema
    return f"{name}({', '.join(each.name for each in schema.arguments if not each.is_out)})"


@pytest.mark.parametrize("source", SOURCES)
def test_every_operator_has_a_row_or_a_reason(source):
    names = source()
    assert len(names) >= SOURCES[source]
    assert {row_of(name) for name in names} - ROWS - LACKING_ROWS == set()


def test_every_reason_still_holds():
    assert LACKING_ROWS - {row_of(name) for name in installed()} == set()
    assert set() == LACKING_ROWS & ROWS


def test_no_row_meets_an_overload_or_argument_that_it_was_not_written_for():
    known = {line for line in SIGNATURES.read_text().splitlines() if not line.startswith("#")}
    served = {signature(name) for name in installed() if row_of(name) in ROWS}
    assert served - known == set(), f"check their lowerings, then add them to {SIGNATURES.name}"
