"""`pteron.convert`, which imports PyTorch and transformers only when it is called."""

import contextlib
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, get_args

from .._arguments import checked_integer
from .._errors import ArgumentError, ExportError
from .._writing import new_folder

WeightFormat = Literal["exact", "float32", "float16", "int8", "int4"]


def convert(
    model: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    weights: WeightFormat = "exact",
    context: int | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    lineage: bool = False,
    quiet: bool = False,
) -> Path:
    """Writes a transformers model as a folder that `load` takes, and checks it against PyTorch.

    Args:
        model: A name on Hugging Face, or a folder in that form.
        folder: Where to write. It must be new or empty, and is written whole or not at all.
        weights: How matrices are stored. "exact" takes 16 bits wherever that loses nothing.
        context: The most tokens that the model is to hold or take. The default is its own limit,
            up to 4,096 unless it is a text encoder that states a `max_seq_length`.
        revision: A branch, tag or commit of the repository.
        trust_remote_code: Lets the repository's own Python code run.
        lineage: Also writes what `compare` and `profile` need to name source lines.
        quiet: Prints neither the steps nor the error that the check found.

    Returns:
        The path of the folder.
    """
    if weights not in get_args(WeightFormat):
        raise ArgumentError(
            f"there are no weights {weights!r}; choose from {', '.join(get_args(WeightFormat))}"
        )
    if context is not None:
        context = checked_integer("context", context, least=8)
    if not isinstance(model, str | os.PathLike):
        raise ArgumentError(
            f"cannot convert a {type(model).__name__}; pass a model's name or folder, "
            "or for a module, use pteron.export"
        )

    with _reporting(quiet) as tell, new_folder(folder) as staging:
        tell(f"Reading {model}")
        try:
            from .checkpoint import Checkpoint
            from .conversion import write_folder
        except ImportError as error:
            raise ExportError(
                f"converting needs PyTorch, ExecuTorch and transformers ({error}); "
                "run: pip install 'pteron[convert]'"
            ) from error
        checkpoint = Checkpoint(model, revision, trust_remote_code=trust_remote_code)
        write_folder(checkpoint, staging, weights, context, tell, lineage=lineage)
    return Path(folder)


@contextlib.contextmanager
def _reporting(quiet: bool) -> Iterator[Callable[[str], None]]:
    """The libraries' bars show progress too. Their warnings concern training and their own APIs."""
    level = logging.root.manager.disable
    logging.disable(max(level, logging.WARNING))
    try:
        with contextlib.redirect_stderr(io.StringIO() if quiet else sys.stderr):
            yield lambda step: print(step, file=sys.stderr, flush=True)
    finally:
        logging.disable(level)
