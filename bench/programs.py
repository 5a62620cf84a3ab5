"""Runs other programs for their output."""

import subprocess
from collections.abc import Sequence

from bench.isolation import Failure


def output_of(name: str, command: Sequence[object], timeout: float | None) -> str:
    """What the command prints. Whatever goes wrong is raised as a Failure."""
    try:
        run = subprocess.run(
            list(map(str, command)), capture_output=True, errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{name} took more than {timeout:g} s") from None
    except OSError as error:
        raise Failure(f"{name} did not start: {error}") from None
    if run.returncode:
        last_words = run.stderr.strip().rpartition("\n")[2] or "it gave no reason"
        raise Failure(f"{name} ended with status {run.returncode}: {last_words}")
    return run.stdout
