"""A pytest plugin: the run fails if a row of the tables has no test.

A row has one if a test passes, and then fails once the results of that row are spoilt.
"""

import ctypes
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import operator_tables
import pytest

import faulty_library
import pteron
from pteron._locate import library_path

PROPERTY = "rows tested"
SLOWEST_SECONDS = 3  # of a test that is worth repeating for each of its rows
FOLDER = tempfile.TemporaryDirectory()
tested = set()


def pytest_configure():
    wrapped = ["frame_set_tensor", "frame_set_number"]
    library = faulty_library.link("operator_fault.c", wrapped, Path(FOLDER.name))
    os.environ["PTERON_LIBRARY"] = str(library)


def passes(item, **environment) -> bool:
    with mock.patch.dict(os.environ, environment):
        try:
            item.runtest()
        except (Exception, pytest.fail.Exception):
            return False
    return True


def depends_on(item, row: str) -> bool:
    """One with no result, as an assertion, or with an undefined one, counts by being run."""
    if "empty" in row:
        return True
    spoilt = ctypes.c_int.in_dll(ctypes.CDLL(library_path()), "spoilt_results")
    spoilt.value = 0
    return not passes(item, PTERON_SPOILT_ROW=row) or spoilt.value == 0


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    rows = set()
    run = pteron.Model.run

    def noting(model, /, *inputs, method="forward", **options):
        outputs = run(model, *inputs, method=method, **options)
        rows.update(operator_tables.row_of(op.name) for op in model.methods[method].operators)
        return outputs

    with mock.patch.object(pteron.Model, "run", noting):
        result = yield
    start = time.monotonic()
    if rows - tested and passes(item) and time.monotonic() - start < SLOWEST_SECONDS:
        tested.update([row for row in rows - tested if depends_on(item, row)])
    item.user_properties.append((PROPERTY, sorted(rows & tested)))  # These reach the controller.
    return result


def untested_rows(reporter) -> list[str]:
    passed = {report.nodeid for report in reporter.getreports("passed")}
    rows = {name for table in operator_tables.tables().values() for name in table}
    for report in reporter.getreports(""):
        if report.nodeid in passed:
            rows -= set(dict(report.user_properties).get(PROPERTY, ()))
    return sorted(rows)


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workerinput"):
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if rows := untested_rows(reporter):
        reporter.line(f"\nNo test depends on these operators: {', '.join(rows)}", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
