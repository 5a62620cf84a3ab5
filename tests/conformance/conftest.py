"""Puts the repository's root on the path: the zoo is in `bench`, which is never installed."""

import collections
import sys
from pathlib import Path

from fixtures import check, delegate, limits, load  # noqa: F401

sys.path.append(str(Path(__file__).resolve().parents[2]))


def pytest_terminal_summary(terminalreporter):
    """Counts the cases of ExecuTorch's suite by flow, and lists those that it could not export."""
    counts = collections.defaultdict(collections.Counter)
    for report in terminalreporter.getreports(""):
        flow, outcomes = dict(report.user_properties).get("suite cases", (None, ()))
        for outcome, reason in outcomes:
            counts[flow][outcome] += 1
            if reason:
                terminalreporter.line(f"{outcome}: {report.head_line}: {reason}")
    for flow, outcomes in counts.items():
        tally = ", ".join(
            f"{outcomes[kind]} {kind}" for kind in ("passed", "failed", "not exported")
        )
        terminalreporter.line(f"backend suite, {flow}: {tally}")
