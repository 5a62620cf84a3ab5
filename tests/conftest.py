"""For every suite: the pipeline cache stays out of the user's home, and --part chooses tests."""

import os
import re
from pathlib import Path

HERE = Path(__file__).parent
os.environ.setdefault("PTERON_CACHE", str(HERE.parent / ".cache" / "pipelines"))
if (
    "PYTEST_XDIST_WORKER" in os.environ
):  # PyTorch's idle threads would spin on other workers' cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--part", choices=("quick", "slow"), help="those of quick.txt, or the others")


def is_listed(item, line: str) -> bool:
    file, _, pattern = line.partition("::")
    return (
        item.path == HERE / file
        and ("least_limits" in pattern or "least_limits" not in item.name)
        and bool(re.fullmatch(re.escape(pattern or "*").replace(r"\*", ".*"), item.name))
    )


def pytest_collection_modifyitems(config, items):
    if part := config.getoption("part"):
        lines = re.findall(r"^\w.*", (HERE / "quick.txt").read_text(), re.MULTILINE)
        is_quick = {item: any(is_listed(item, line) for line in lines) for item in items}
        items[:] = [item for item in items if is_quick[item] == (part == "quick")]
