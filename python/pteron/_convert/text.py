"""Models that read a batch of texts once: for their vectors, or for a head's scores."""

import inspect
from typing import Any

import torch
import transformers
from tokenizers import normalizers

from .._errors import UnsupportedError
from .._model import Model
from .._reading import read_json_object
from .checkpoint import Checkpoint
from .pooling import Pooling, last_marked
from .task import USUAL_CONTEXT, Call, Task, choose_context, label_metadata, sample_ids

LARGEST_BATCH = 256
HEADS = {
    "ForSequenceClassification": "text-classification",
    "ForTokenClassification": "token-classification",
    "ForQuestionAnswering": "question-answering",
}


class PooledEncoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, pooling: Pooling) -> None:
        super().__init__()
        self.model, self.pooling = model, pooling

    def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any = None) -> Any:
        types = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        hidden = self.model(input_ids, attention_mask=attention_mask, **types).last_hidden_state
        return {"last_hidden_state": hidden, "embedding": self.pooling(hidden, attention_mask)}


class ScoredAtEnd(torch.nn.Module):  # type: ignore[misc]
    """BART's classifier. transformers finds the last end token in a way that cannot be traced."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any) -> dict[str, Any]:
        hidden = self.model.model(input_ids, attention_mask=attention_mask).last_hidden_state
        ends = (input_ids == self.model.config.eos_token_id)[..., None].float()
        logits = self.model.classification_head(last_marked(hidden, ends))
        return {"logits": logits.masked_fill(ends.sum(1) == 0, torch.nan)}


class _ReadsTexts(Task):
    _module: Any

    def _describe(self, checkpoint: Checkpoint, context: int | None, stated: int | None) -> None:
        tokenizer = checkpoint.tokenizer
        usual = stated or min(getattr(tokenizer, "model_max_length", USUAL_CONTEXT), USUAL_CONTEXT)
        self._context = choose_context(context, _count_positions(self.model), usual)
        self.model.config.use_cache = False
        self.companions = [tokenizer]
        self._names = ["input_ids", "attention_mask"]
        takes = inspect.signature(self.model.forward).parameters
        if "token_type_ids" in takes and "token_type_ids" in getattr(
            tokenizer, "model_input_names", takes
        ):
            self._names.append("token_type_ids")
        self._ids = sample_ids(checkpoint, self._context)

    def methods(self) -> tuple[Any, dict[str, Call]]:
        # An encoder-decoder shifts its tokens by one, and a trace takes one token for a case apart.
        fewest = 3 if self.model.config.is_encoder_decoder else 1
        axes = {
            0: torch.export.Dim("batch", min=1, max=LARGEST_BATCH),
            1: torch.export.Dim("tokens", min=fewest, max=self._context),
        }
        example = self._batch(2, self._ids[:, -5:])
        return self._module, {"forward": Call(example, dict.fromkeys(example, axes))}

    def expected(self) -> Any:
        return [*self._module(**self._batch(3, self._ids)).values()][-1]

    def actual(self, model: Model) -> Any:
        return model.run(**self._batch(3, self._ids))[-1]

    def _batch(self, rows: int, ids: Any) -> dict[str, Any]:
        """Each row has one more token of padding than the last."""
        ids = ids.repeat(rows, 1)
        mask = torch.arange(ids.shape[1]) < ids.shape[1] - torch.arange(rows)[:, None]
        return dict(zip(self._names, (ids, mask.long(), torch.zeros_like(ids)), strict=False))


class TextEncoder(_ReadsTexts):
    name = "feature-extraction"

    def __init__(self, checkpoint: Checkpoint, context: int | None) -> None:
        kind = type(checkpoint.config)
        is_encoder = kind in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        auto_class = transformers.AutoModelForTextEncoding if is_encoder else transformers.AutoModel
        self.model = checkpoint.load(auto_class, unused=("pooler.",))
        is_causal = any(getattr(part, "is_causal", False) for part in self.model.modules())
        pooling = Pooling(checkpoint.folder, is_causal=is_causal)
        self._module = PooledEncoder(self.model, pooling)

        settings = read_json_object(checkpoint.folder / "sentence_bert_config.json")
        self._describe(checkpoint, context, settings.get("max_seq_length"))
        if settings.get("do_lower_case") and checkpoint.tokenizer is not None:
            _lower_case(checkpoint.tokenizer.backend_tokenizer)
        self.metadata = _prompt_metadata(checkpoint, pooling)


class TextScorer(_ReadsTexts):
    def __init__(self, checkpoint: Checkpoint, context: int | None) -> None:
        head = next(head for head in HEADS if checkpoint.architecture.endswith(head))
        self.name = HEADS[head]
        self._module = self.model = checkpoint.load(getattr(transformers, f"AutoModel{head}"))
        self._describe(checkpoint, context, None)
        self.metadata = label_metadata(self.model.config) if "Classification" in head else {}
        if hasattr(self.model, "classification_head") and hasattr(self.model, "model"):
            self._module = ScoredAtEnd(self.model)
            self._ids[:, -1] = self.model.config.eos_token_id

    def expected(self) -> Any:
        if self._module is self.model:
            return super().expected()
        return self.model(**self._batch(3, self._ids)).logits


def _count_positions(model: Any) -> int | None:
    """Some tables of positions keep their first rows for padding."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:
        return int(table.num_embeddings - table.padding_idx - 1)  # type: ignore[union-attr]
    limit: int | None = getattr(model.config, "max_position_embeddings", None)
    return limit if limit and limit > 0 else None


def _lower_case(tokenizer: Any) -> None:
    steps = [normalizers.Lowercase(), tokenizer.normalizer]
    tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])


def _prompt_metadata(checkpoint: Checkpoint, pooling: Pooling) -> dict[str, Any]:
    settings = read_json_object(checkpoint.folder / "config_sentence_transformers.json")
    prompt = (settings.get("prompts") or {}).get(settings.get("default_prompt_name"))
    if prompt and not pooling.pools_prompt:
        raise UnsupportedError(
            f"{checkpoint.name} leaves its prompt out of the pooling, which Pteron does not; "
            "export it with pteron.export"
        )
    return {"embedding_prompt": prompt} if prompt else {}
