import importlib

import operator_tables

NAMESPACES = ("aten::", "dim_order_ops::", "executorch_prim::")
ROWS = {name for table in operator_tables.tables().values() for name in table}


def test_page_is_current():
    assert operator_tables.PAGE.read_text() == operator_tables.page(), "run: make format"


def test_every_table_is_read():
    declarations = (operator_tables.ROOT / "src" / "import" / "operators.h").read_text()
    assert len(operator_tables.tables()) == declarations.count("_OPERATORS[];")


def test_no_row_hides_another():
    tables = operator_tables.tables()
    del tables["Complex"]  # Its rows stand in for the others.
    names = [name for table in tables.values() for name in table]
    assert len(names) == len(set(names))


def test_tables_hold_every_kernel_of_executorch():
    runtime = importlib.import_module("executorch.runtime").Runtime.get()
    names = runtime.operator_registry.operator_names
    kernels = {operator_tables.row_of(name) for name in names if name.startswith(NAMESPACES)}
    assert len(kernels) > 150
    assert kernels - ROWS == set()
