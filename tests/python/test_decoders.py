"""Two of transformers' decoders. tests/conformance has more families and exporters."""

import pytest
import torch

import decoders
import pteron

pytestmark = pytest.mark.usefixtures("limits")


def test_gemma_gives_pytorchs_tokens_past_its_window():
    with pteron.load(decoders.exported("gemma3", "stock", None)) as model:
        decoders.assert_greedy_tokens(model, decoders.decoder("gemma3"))


def test_its_cache_goes_back_to_any_token_for_nothing():
    kept, dropped, new = (decoders.prompt(length) for length in (9, 20, 3))
    with pteron.load(decoders.exported("gemma3", "stock", None)) as model:
        expected = decoders.decoder("gemma3")(torch.tensor([kept + new])).logits[0, -1].argmax()
        generator = model.generator()
        list(generator.generate(kept + dropped, max_tokens=2))
        assert list(generator.generate(kept + new, max_tokens=1, replace_history=True)) == [
            expected
        ]
        assert generator.report.prompt_tokens == len(new)


def test_export_takes_a_static_cache_and_the_default_experts():
    with pteron.load(decoders.exported("mixtral", "pteron", None)) as model:
        decoders.assert_logits(model, decoders.decoder("mixtral"))
        assert model.last_run.peak_live_bytes < 2 * decoders.EXPERT_BYTES  # a token chooses two
