"""The steps from a checkpoint to a checked folder."""

import contextlib
import json
import reprlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import executorch.exir  # noqa: F401  Its absence should show before any download.
import numpy as np
import torch
import transformers

from .._device import devices
from .._errors import Error, ExportError, UnsupportedError, first_line
from .._export import export
from .._model import load
from .._program import Program
from . import text
from .checkpoint import Checkpoint
from .encoder_decoder import SpeechToText, TextToText
from .language import CausalLanguageModel
from .pictures import ImageClassifier
from .task import Task
from .weights import store_matrices

FOLDER_VERSION = 1
TOLERANCE = 2e-3
"""Of the largest result. Deep models stray 1e-5 to 1e-4, and a wrong trace far more."""

Tell = Callable[[str], None]


def write_folder(
    checkpoint: Checkpoint,
    folder: Path,
    weights: str,
    context: int | None,
    tell: Tell,
    *,
    lineage: bool,
) -> None:
    with _explaining(checkpoint), torch.no_grad():
        task = choose_task(checkpoint)(checkpoint, context)
        _tell_limits(task, tell)
        original = rounded = task.expected()
        if weights != "float32":
            tell(f"Storing its weights as {weights}")
            store_matrices(task.model, weights)
            rounded = original if weights == "exact" else task.expected()

        tell(f"Exporting it for {task.name}, which can take some minutes")
        _export(task, folder / "model.pte", weights, lineage)
        for companion in (task.model.config, *task.companions):
            if companion is not None:
                companion.save_pretrained(folder)
        _check(task, folder, original, rounded, tell)


def choose_task(checkpoint: Checkpoint) -> type[Task]:
    config, architecture = checkpoint.config, checkpoint.architecture
    kind = type(config)
    if "ForImageClassification" in architecture or config.model_type == "timm_wrapper":
        return ImageClassifier
    if architecture.endswith(tuple(text.HEADS)):
        return text.TextScorer
    if (checkpoint.folder / "modules.json").exists() or architecture.endswith("EncoderModel"):
        return text.TextEncoder
    if config.is_encoder_decoder:
        if kind in transformers.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING:
            return SpeechToText
        if kind in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
            return TextToText
    elif architecture.endswith(("ForCausalLM", "LMHeadModel")) or (
        architecture.endswith("ForConditionalGeneration")
        and kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    ):
        return CausalLanguageModel
    elif architecture.endswith(("Model", "ForMaskedLM", "ForPreTraining")):
        reads = getattr(getattr(transformers, architecture, None), "main_input_name", "input_ids")
        if reads == "input_ids" and hasattr(config, "vocab_size"):
            return text.TextEncoder
    raise UnsupportedError(
        f"{checkpoint.name} is a {architecture or config.model_type}, and Pteron converts language "
        "models, encoder-decoders, text encoders and classifiers; export it with pteron.export"
    )


def _tell_limits(task: Task, tell: Tell) -> None:
    """Before the export, which is what takes the time."""
    if None in task.companions:
        tell("It has no tokenizer or preprocessor, so the folder takes tensors alone")
    for each in task.companions:
        if isinstance(each, transformers.PreTrainedTokenizerBase) and not each.is_fast:
            tell(f"Its {type(each).__name__} has no tokenizer.json, so the folder takes no text")
    if defaults := json.loads(task.metadata.get("sampling", "{}")):
        tell(f"Its generation_config.json sets the defaults of {', '.join(defaults)}")
    if task.unapplied:
        named = ", ".join(f"{name}={reprlib.repr(x)}" for name, x in sorted(task.unapplied.items()))
        tell(f"Pteron does not apply these settings of its generation_config.json: {named}")


def _export(task: Task, path: Path, weights: str, lineage: bool) -> None:
    module, calls = task.methods()
    described = {"pteron_folder": FOLDER_VERSION, "task": task.name, "weights": weights}
    export(
        module,
        dict.fromkeys(calls, ()),
        path,
        {
            method: {name: call.dynamic_axes.get(name) for name in call.inputs}
            for method, call in calls.items()
        },
        kwargs={method: call.inputs for method, call in calls.items()},
        metadata=described | task.metadata,
        lineage=lineage,
    )


def _check(task: Task, folder: Path, original: Any, rounded: Any, tell: Tell) -> None:
    """What rounding the weights costs is the caller's choice, so it is told but not judged."""
    if not devices():
        Program(folder, None)
        tell("There is no GPU adapter here, so the file was read but not run")
        return
    tell("Checking it against PyTorch")
    with load(folder) as model:
        actual = task.actual(model)
    error = _error(actual, rounded)
    if not error <= TOLERANCE:
        raise ExportError(
            f"the converted model differs from PyTorch's by {error:.1e} of the largest result, so "
            "nothing was written; export it with pteron.export, and find the cause with compare"
        )
    tell(f"The error against PyTorch is {error:.1e} of the largest result")
    if rounded is not original:
        tell(f"Against the original weights, it is {_error(actual, original):.1e}")


def _error(actual: Any, expected: Any) -> float:
    return float(np.abs(actual - expected.numpy()).max() / max(expected.abs().max().item(), 1e-30))


@contextlib.contextmanager
def _explaining(checkpoint: Checkpoint) -> Iterator[None]:
    """A model's code can fail in any way."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Error | OSError | MemoryError) and not isinstance(error, ExportError):
            raise
        if isinstance(error, ExportError) and not error.__cause__:
            raise
        cause = error.__cause__ if isinstance(error, ExportError) else error
        raise UnsupportedError(
            f"{checkpoint.name} cannot be exported as it is ({first_line(cause or error)}); "
            "wrap it in a module that torch.export takes, and use pteron.export"
        ) from error
