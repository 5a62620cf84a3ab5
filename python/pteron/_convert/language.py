"""Causal language models."""

import inspect
from typing import Any

import numpy as np
import torch
import transformers

from .._model import Model
from . import caches, rotary
from .checkpoint import Checkpoint
from .settings import sampling_metadata
from .task import Call, Task, choose_context, sample_ids

LONGEST_CHUNK = 512
STEPS = 3


class CachedDecoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, context: int) -> None:
        super().__init__()
        self.model, self._context = model, context
        self.cache = caches.make_cache(model.config, context)
        self._takes = inspect.signature(model.forward).parameters
        caches.hold_state(self, self.cache, lambda: self(**decoder_call(2).inputs))

    def forward(self, input_ids: Any, position: Any) -> dict[str, Any]:
        caches.move_to(self.cache, position)
        positions = (torch.arange(input_ids.shape[1]) + position[0])[None]
        optional = {"position_ids": positions, "logits_to_keep": 1}
        taken = {name: value for name, value in optional.items() if name in self._takes}
        with rotary.from_tables(self.model, positions, self._context):
            result = self.model(input_ids=input_ids, cache=self.cache, use_cache=True, **taken)
        return {"logits": result.logits[:, -1:]}


class CausalLanguageModel(Task):
    name = "text-generation"

    def __init__(self, checkpoint: Checkpoint, context: int | None) -> None:
        self._context = choose_context(context, _count_positions(checkpoint.config))
        self.model = checkpoint.load(transformers.AutoModelForCausalLM)
        self.metadata, self.unapplied = sampling_metadata(self.model)
        self.metadata |= generation_metadata(self.model, self._context)
        self.companions = [checkpoint.tokenizer, self.model.generation_config]
        self._ids, self._chunk = sample_ids(checkpoint, self._context), 1

    def methods(self) -> tuple[Any, dict[str, Call]]:
        rotary.fix_frequencies(self.model)
        if any(hasattr(part, "num_experts") for part in self.model.modules()):
            self.model.set_experts_implementation("batched_mm")  # which sorts no tokens
        decoder = CachedDecoder(self.model, self._context)
        # transformers spells a recurrence over many tokens with loops that a trace would fix.
        self._chunk = 1 if caches.has_recurrence(decoder.cache) else longest_chunk(self._context)
        return decoder, {"forward": decoder_call(self._chunk)}

    def expected(self) -> Any:
        return self.model(input_ids=self._ids, use_cache=False).logits[:, -1 - STEPS :]

    def actual(self, model: Model) -> Any:
        return run_decoder(model, "forward", self._ids, self._chunk)


def longest_chunk(context: int) -> int:
    """A trace takes a chunk as long as the cache for a case apart."""
    return min(context - 1, LONGEST_CHUNK)


def decoder_call(chunk: int) -> Call:
    ids = torch.ones(1, min(chunk, 3), dtype=torch.long)
    axes = {"input_ids": {1: torch.export.Dim("tokens", min=1, max=chunk)}} if chunk > 1 else {}
    return Call({"input_ids": ids, "position": torch.tensor([0])}, axes)


def run_decoder(model: Model, method: str, ids: Any, chunk: int) -> Any:
    """The logits after a prompt, and after each of the last tokens by itself."""
    prompt, steps = torch.arange(ids.shape[1]).tensor_split([-STEPS])
    runs = [*prompt.split(chunk), *steps.split(1)]
    logits = [model.run(ids[:, at], at[:1], method=method)[0] for at in runs]
    return np.concatenate(logits[-1 - STEPS :], axis=1)


def generation_metadata(model: Any, context: int) -> dict[str, Any]:
    """Under the names that ExecuTorch's own runners read."""
    settings = model.generation_config
    stated = {
        "get_max_context_len": context,
        "get_max_seq_len": longest_chunk(context),
        "get_bos_id": settings.bos_token_id,
        "get_eos_ids": settings.eos_token_id,
    }
    return {name: value for name, value in stated.items() if value not in (None, [])}


def _count_positions(config: Any) -> int | None:
    """Past its original length, such a rotary form changes its frequencies as the text grows."""
    config = config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    original = rope.get("rope_type") == "longrope" and rope["original_max_position_embeddings"]
    limit: int | None = original or getattr(config, "max_position_embeddings", None)
    return limit if limit and limit > 0 else None
