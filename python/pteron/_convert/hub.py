"""Downloads from Hugging Face, into its usual cache."""

from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from .._errors import FileError, first_line

SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model", "*.spm", "*.tiktoken"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "original/*", "coreml/*"]


def download(name: str, revision: str | None, patterns: list[str]) -> Path:
    """Returns the folder in the cache, which holds those of these files that there are."""
    try:
        return Path(
            huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=patterns, ignore_patterns=_OTHER_RUNTIMES
            )
        )
    except Exception as error:  # Those of the HTTP client have no class in common with the hub's.
        raise FileError(_diagnosis(name, revision, error)) from error


def _diagnosis(name: str, revision: str | None, error: BaseException) -> str:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.HFValidationError):
        return f"{name} is neither a folder nor a name on Hugging Face; check the path"
    if isinstance(error, errors.GatedRepoError):
        return f"{name} is gated; accept its terms on Hugging Face, then run: hf auth login"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{name} has no revision {revision!r}; check it on Hugging Face"
    if status in (401, 403, 404):
        return (
            f"{name} is no folder here, and Hugging Face has no such model that you may read; "
            "check the name, or for a private one, run: hf auth login"
        )
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        return f"cannot store {name}: {error.strerror}; make room, or point HF_HOME elsewhere"
    return (
        f"cannot reach Hugging Face for {name} ({first_line(error)}); check the network and "
        "HF_HUB_OFFLINE, or pass a folder that holds the model"
    )
