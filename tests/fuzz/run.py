"""Runs the fuzzers, and prints how many inputs each tried.

Without --seconds the run is short and repeatable: a fixed seed and count, and a fresh corpus.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import LARGEST, SEEDS

SHORT_RUN = {
    "npy": 20_000,
    "certificate": 20_000,
    "operators": 5000,
    "ptd": 1000,
    "tokenizer": 2000,
}
DEFAULT_SHORT_RUN = 300
# Instrumented code is some twenty times slower than a release build.
LIMITS = ["-timeout=30", "-malloc_limit_mb=512", "-rss_limit_mb=3072", f"-max_len={2 * LARGEST}"]


def plant(target: str, corpus: Path) -> int:
    """Writes the target's seeds under the names that libFuzzer gives, and counts them."""
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = {hashlib.sha1(seed).hexdigest(): seed for seed in SEEDS[target]()}
    for name, seed in seeds.items():
        (corpus / name).write_bytes(seed)
    return len(seeds)


def fuzz(target: str, build: Path, corpus: Path, seconds: int | None) -> bool:
    seeds = plant(target, corpus)
    if not seeds:
        print(f"{target}: there are no seeds; run make test-python, which exports them")
        return False
    runs = seeds + SHORT_RUN.get(target, DEFAULT_SHORT_RUN)
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    findings = f"-artifact_prefix={build}/{target}-"
    log = build / f"{target}.log"
    with log.open("w") as file:
        flags = [*length, *LIMITS, findings, "-entropic=0", "-reload=0", "-print_final_stats=1"]
        status = subprocess.call([build / f"fuzz_{target}", *flags, corpus], stderr=file)
    text = log.read_text(errors="replace")
    tried = re.search(r"number_of_executed_units: (\d+)", text)
    verdict = f"FAILED: see {log}" if status else "nothing found"
    print(f"{target:12}{int(tried[1]) if tried else 0:>12,} inputs  {verdict}", flush=True)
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
