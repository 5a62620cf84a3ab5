"""A pytest plugin: the run fails if a row of the tables has no test.

A row has one if a test passed after running a method that calls it.
"""

import operator_tables
import pytest

import pteron

PROPERTY = "operators run"


@pytest.fixture(autouse=True)
def _note_operators(request, monkeypatch):
    rows = set()
    run = pteron.Model.run

    def noting(model, *inputs, method="forward", **options):
        outputs = run(model, *inputs, method=method, **options)
        rows.update(operator_tables.row_of(op.name) for op in model.methods[method].operators)
        return outputs

    monkeypatch.setattr(pteron.Model, "run", noting)
    yield
    request.node.user_properties.append((PROPERTY, sorted(rows)))  # These reach the controller.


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
        reporter.line(f"\nNo passing test runs these operators: {', '.join(rows)}", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
