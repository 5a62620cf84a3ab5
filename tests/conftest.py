"""For every suite: the pipeline cache stays out of the user's home."""

import os
from pathlib import Path

os.environ.setdefault("PTERON_CACHE", str(Path(__file__).parents[1] / ".cache" / "pipelines"))
