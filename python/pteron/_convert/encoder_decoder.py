"""Models whose decoder attends to an encoder: of text, as T5's, or of speech, as Whisper's."""

from typing import Any

import torch
import transformers
from torch.nn import functional
from transformers import cache_utils
from transformers.modeling_outputs import BaseModelOutput

from .._errors import UnsupportedError
from .._model import Model
from . import caches
from .checkpoint import Checkpoint
from .language import STEPS, decoder_call, generation_metadata, longest_chunk, run_decoder
from .settings import sampling_metadata, settle_whisper
from .task import Call, Task, choose_context, noise, sample_ids

USUAL_SOURCE = 1024


class EncoderAndDecoder(torch.nn.Module):  # type: ignore[misc]
    """The encoder leaves its keys and values in state, where each step of the decoder reads them.

    `slots` is the longest source, if their lengths vary.
    """

    def __init__(self, model: Any, example: Any, context: int, slots: int | None) -> None:
        super().__init__()
        self.model, self._varies = model, slots is not None
        hidden, crossed = self._encode(example)
        self._hidden_shape = (1, slots or hidden.shape[1], hidden.shape[2])
        self.register_buffer("is_source", torch.zeros(self._hidden_shape[:2]), persistent=False)
        for index, layer in enumerate(crossed.layers):
            layer.keys, layer.values = self._padded(layer.keys), self._padded(layer.values)
            self.register_buffer(f"source_keys_{index}", layer.keys.zero_(), persistent=False)
            self.register_buffer(f"source_values_{index}", layer.values.zero_(), persistent=False)

        own = cache_utils.Cache(layers=[caches.WrittenAtPosition(context) for _ in crossed.layers])
        self.cache = cache_utils.EncoderDecoderCache(own, crossed)
        caches.hold_state(self, own, lambda: self.text_decoder(**decoder_call(2).inputs))

    def encoder(self, source: Any) -> dict[str, Any]:
        hidden, crossed = self._encode(source)
        for index, layer in enumerate(crossed.layers):
            getattr(self, f"source_keys_{index}").copy_(self._padded(layer.keys))
            getattr(self, f"source_values_{index}").copy_(self._padded(layer.values))
        if self._varies:
            self.is_source.copy_(torch.arange(self._hidden_shape[1]) < hidden.shape[1])
        return {"last_hidden_state": hidden}

    def text_decoder(self, input_ids: Any, position: Any) -> dict[str, Any]:
        caches.move_to(self.cache.self_attention_cache, position)
        mask = self.is_source > 0 if self._varies else None
        logits = self._decode(input_ids, torch.zeros(self._hidden_shape), self.cache, mask)
        return {"logits": logits[:, -1:]}

    def _encode(self, source: Any) -> tuple[Any, Any]:
        """One step of the decoder fills its cache. The export drops the rest of that step."""
        hidden = self.model.get_encoder()(source).last_hidden_state
        cache = cache_utils.EncoderDecoderCache(*(cache_utils.DynamicCache() for _ in range(2)))
        self._decode(torch.ones(1, 1, dtype=torch.long), hidden, cache, None)
        return hidden, cache.cross_attention_cache

    def _decode(self, ids: Any, hidden: Any, cache: Any, mask: Any) -> Any:
        return self.model(
            decoder_input_ids=ids,
            encoder_outputs=BaseModelOutput(last_hidden_state=hidden),
            attention_mask=mask,
            cache=cache,
            use_cache=True,
        ).logits

    def _padded(self, by_slot: Any) -> Any:
        if not self._varies:
            return by_slot.contiguous()
        return functional.pad(by_slot, (0, 0, 0, self._hidden_shape[1] - by_slot.shape[2]))


class _WithEncoder(Task):
    _context: int
    _source: Any
    _ids: Any

    def _describe(self, checkpoint: Checkpoint) -> None:
        settings = self.model.generation_config
        first = settings.decoder_start_token_id
        start = [settings.bos_token_id if first is None else first, settings.forced_bos_token_id]
        if start[0] is None:
            raise UnsupportedError(
                f"{checkpoint.name} does not say how its decoder starts; "
                "set decoder_start_token_id in its generation_config.json"
            )
        self.metadata = generation_metadata(self.model, self._context)
        self.metadata["decoder_start_token_id"] = [token for token in start if token is not None]
        self.companions = [checkpoint.tokenizer, settings]
        self._ids = sample_ids(checkpoint, self._context)

    def expected(self) -> Any:
        result = self.model(self._source, decoder_input_ids=self._ids, use_cache=False)
        return result.logits[:, -1 - STEPS :]

    def actual(self, model: Model) -> Any:
        model.run(self._source, method="encoder")
        return run_decoder(model, "text_decoder", self._ids, longest_chunk(self._context))


class TextToText(_WithEncoder):
    name = "text2text-generation"

    def __init__(self, checkpoint: Checkpoint, context: int | None) -> None:
        limit = getattr(checkpoint.config, "max_position_embeddings", None)
        self._context = choose_context(context, limit, USUAL_SOURCE)
        self.model = checkpoint.load(transformers.AutoModelForSeq2SeqLM)
        self._describe(checkpoint)
        defaults, self.unapplied = sampling_metadata(self.model)
        self.metadata |= defaults
        self._source = self._ids

    def methods(self) -> tuple[Any, dict[str, Call]]:
        example = torch.ones(1, 5, dtype=torch.long)
        length = torch.export.Dim("source_tokens", min=1, max=self._context)
        return EncoderAndDecoder(self.model, example, self._context, self._context), {
            "encoder": Call({"source": example}, {"source": {1: length}}),
            "text_decoder": decoder_call(longest_chunk(self._context)),
        }


class SpeechToText(_WithEncoder):
    name = "automatic-speech-recognition"

    def __init__(self, checkpoint: Checkpoint, context: int | None) -> None:
        config = checkpoint.config
        features = checkpoint.preprocessor(transformers.AutoFeatureExtractor)
        if not hasattr(config, "num_mel_bins") or not _is_whispers(features):
            raise UnsupportedError(
                f"{checkpoint.name} does not hear Whisper's spectrogram, which is the one that "
                "Pteron makes; use a model of that kind, or export this one with pteron.export"
            )
        self._context = choose_context(context, config.max_target_positions)
        self.model = checkpoint.load(transformers.AutoModelForSpeechSeq2Seq)
        self._describe(checkpoint)
        self.unapplied = settle_whisper(self.model)
        self.companions.append(features)
        self._source = noise(1, config.num_mel_bins, 2 * config.max_source_positions)

    def methods(self) -> tuple[Any, dict[str, Call]]:
        return EncoderAndDecoder(self.model, self._source, self._context, None), {
            "encoder": Call({"source": self._source}),
            "text_decoder": decoder_call(longest_chunk(self._context)),
        }


def _is_whispers(features: Any) -> bool:
    return features is None or (
        isinstance(features, transformers.WhisperFeatureExtractor)
        and (features.sampling_rate, features.n_fft, features.hop_length) == (16000, 400, 160)
    )
