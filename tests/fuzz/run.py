"""Runs the fuzzers, and prints how many inputs each tried.

Without --seconds the run is short and repeatable: a fixed seed and count, and a fresh corpus.
It also injects failures, as faults.h describes.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import LARGEST, SEEDS

SHORT_RUN = {
    "npy": 20_000,
    "picture": 20_000,
    "certificate": 20_000,
    "operators": 5000,
    "ptd": 1000,
    "tokenizer": 2000,
}
DEFAULT_SHORT_RUN = 300
# Instrumented code is some twenty times slower than a release build.
LIMITS = ["-timeout=30", "-malloc_limit_mb=512", "-rss_limit_mb=3072"]


def plant(target: str, corpus: Path) -> list[bytes]:
    """Writes the target's seeds under the names that libFuzzer gives."""
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = {hashlib.sha1(seed).hexdigest(): seed for seed in SEEDS[target]()}
    for name, seed in seeds.items():
        (corpus / name).write_bytes(seed)
    return list(seeds.values())


def figure(name: str, log: str) -> int:
    found = re.search(rf"{name}: (\d+)", log)
    return int(found[1]) if found else 0


def fuzz(target: str, build: Path, corpus: Path, seconds: int | None) -> bool:
    seeds = plant(target, corpus)
    if not seeds:
        print(f"{target}: there are no seeds; run make test-python, which exports them")
        return False
    runs = len(seeds) + SHORT_RUN.get(target, DEFAULT_SHORT_RUN)
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    longest = max(2 * LARGEST, *map(len, seeds))
    flags = [*length, *LIMITS, f"-max_len={longest}", f"-artifact_prefix={build}/{target}-"]
    flags += ["-entropic=0", "-reload=0", "-print_final_stats=1"]
    faults = {} if seconds else {"PTERON_FAULTS": "1"}
    log = build / f"{target}.log"
    with log.open("w") as file:
        command = [build / f"fuzz_{target}", *flags, corpus]
        status = subprocess.call(command, stderr=file, env=os.environ | faults)
    text = log.read_text(errors="replace")
    tried, injected = figure("number_of_executed_units", text), figure("failures injected", text)
    verdict = f"FAILED: see {log}" if status else "nothing found"
    print(f"{target:12}{tried:>12,} inputs{injected:>8,} failures injected  {verdict}", flush=True)
    if status:
        print(text[text.find("\n", text.rfind("\n#") + 1) :], file=sys.stderr)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(SEEDS)}; all by default")
    parser.add_argument("--seconds", type=int, help="for each target")
    parser.add_argument("--corpus", type=Path, help="keeps the inputs that reach new code")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_intermixed_args()
    if unknown := set(options.targets) - set(SEEDS):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(SEEDS)}")

    with tempfile.TemporaryDirectory() as fresh, ThreadPoolExecutor(options.jobs) as pool:
        corpora = options.corpus or Path(fresh)
        runs = [
            pool.submit(fuzz, target, options.build, corpora / target, options.seconds)
            for target in options.targets or SEEDS
        ]
        return 0 if all(run.result() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
