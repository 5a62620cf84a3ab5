"""Tiny random models of many families, through transformers' own wrapper for ExecuTorch.

The wrapper has no cache for convolutions or linear attention, so test_exported_llms.py has LFM2
and Qwen 3.5.
"""

import pytest

import decoders
import pteron

DELEGATES = ("xnnpack", "vulkan")
GROUPED = ("mixtral", "gpt-oss")  # ExecuTorch has no kernel for their default experts.
FILES = [
    *((name, "pteron" if name in GROUPED else "stock", None) for name in decoders.FAMILIES),
    *((name, "pteron", None) for name in ("llama", "gemma3")),
    *((name, "stock", each) for name in ("gemma3", "mixtral-batched") for each in DELEGATES),
    *((name, "pteron", each) for name in ("gemma3", "mixtral") for each in DELEGATES),
]


@pytest.mark.parametrize(("family", "exporter", "backend"), FILES)
def test_logits_and_greedy_tokens_are_pytorchs(family, exporter, backend):
    reference = decoders.decoder(family)
    with pteron.load(decoders.exported(family, exporter, backend)) as model:
        decoders.assert_logits(model, reference)
        assert model.last_run.peak_live_bytes < 2 * decoders.EXPERT_BYTES  # a token chooses two
        decoders.assert_greedy_tokens(model, reference)
