import operator_tables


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
