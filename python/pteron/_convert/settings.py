"""What a folder keeps of generation_config.json, and what it cannot."""

import json
from typing import Any

import transformers
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from .._errors import UnsupportedError

BANNED = -1e39
"""JSON has no infinity, and this is one in 32 bits."""

_SAMPLING = {
    "max_new_tokens": "max_tokens",
    **{name: name for name in ("repetition_penalty", "top_k", "top_p", "min_p", "stop_strings")},
}
_NEUTRAL = transformers.GenerationConfig._get_default_generation_params() | {"top_k": 0}
_WITHOUT_EFFECT = {
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"),
    *("transformers_version", "use_cache", "cache_implementation", "cache_config", "max_cache_len"),
    *("compile_config", "disable_compile", "prefill_chunk_size", "renormalize_logits"),
}
_OF_WHISPER = {
    *("suppress_tokens", "begin_suppress_tokens", "max_length", "max_initial_timestamp_index"),
    *("language", "task", "forced_decoder_ids", "is_multilingual", "lang_to_id", "task_to_id"),
    *("no_timestamps_token_id", "prev_sot_token_id", "alignment_heads"),
}


def sampling_metadata(model: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """The defaults of the sampling options, and the settings that no option expresses."""
    rest = _stated(model.generation_config)
    if model.config.is_encoder_decoder:
        rest.pop("forced_bos_token_id", None)  # It is among the decoder's first tokens.
    defaults = {ours: rest.pop(theirs) for theirs, ours in _SAMPLING.items() if theirs in rest}
    if biases := _take_biases(rest, model):
        defaults["logit_bias"] = biases
    return {"sampling": json.dumps(defaults)} if defaults else {}, rest


def settle_whisper(model: Any) -> dict[str, Any]:
    """Spells the language and the task in one way. Returns the settings that are not used."""
    settings = model.generation_config
    language, task = getattr(settings, "language", None), getattr(settings, "task", None)
    languages, tasks = (getattr(settings, name, {}) for name in ("lang_to_id", "task_to_id"))
    if language is None and task is None:
        older = (getattr(each, "forced_decoder_ids", None) for each in (settings, model.config))
        forced = [token for _, token in next(filter(None, older), [])]
        language = next((name for name, token in languages.items() if token in forced), None)
        task = next((name for name, token in tasks.items() if token in forced), None)
    if language is not None:
        name = str(language).lower().strip("<|>")
        language = TO_LANGUAGE_CODE.get(name, name)
        if languages and f"<|{language}|>" not in languages:
            raise UnsupportedError(
                f"the model knows no language {name!r}; correct its generation_config.json"
            )
    settings.language, settings.task = language, task
    return {name: value for name, value in _stated(settings).items() if name not in _OF_WHISPER}


def _stated(settings: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in settings.to_diff_dict().items()
        if value not in (None, [], _NEUTRAL.get(name))
        and value is not False
        and name not in _WITHOUT_EFFECT
        and not name.startswith(("_", "output_", "return_dict"))
    }


def _take_biases(stated: dict[str, Any], model: Any) -> dict[int, float]:
    """Sequences of several tokens stay behind. As in transformers, a stop token is no bad word."""
    stops = model.generation_config.eos_token_id
    stops = stops if isinstance(stops, list) else [stops]
    biased, bad = stated.pop("sequence_bias", []), stated.pop("bad_words_ids", [])
    biases = {ids[0]: max(bias, BANNED) for ids, bias in biased if len(ids) == 1}
    banned = [ids[0] for ids in bad if len(ids) == 1 and ids[0] not in stops]
    biases |= dict.fromkeys([*banned, *stated.pop("suppress_tokens", [])], BANNED)
    if longer := [each for each in biased if len(each[0]) > 1]:
        stated["sequence_bias"] = longer
    if longer := [ids for ids in bad if len(ids) > 1]:
        stated["bad_words_ids"] = longer
    size = model.config.get_text_config(decoder=True).vocab_size
    return {token: bias for token, bias in biases.items() if 0 <= token < size}
