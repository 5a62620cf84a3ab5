"""Puts the repository's root on the path: the zoo is in `bench`, which is never installed."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))
