"""The kernel for many queries, forced on the small cases that reach the others."""

import pytest

import pteron
from harness import assert_matches, exported
from test_extremes import HiddenKeys
from test_language_operators import CachedAttention


@pytest.mark.parametrize(("case", "flow"), [(HiddenKeys, None), (CachedAttention, "vulkan")])
def test_tiles_agree_with_pytorch(case, flow, monkeypatch):
    monkeypatch.setenv("PTERON_TILE", "0,0,5")
    path = exported(case(), flow)
    with pteron.load(path) as model:
        assert_matches(model, case())
    kernels = {dispatch.kernel for dispatch in pteron.profile(path, case().inputs()[0]).dispatches}
    assert "attention_tiles" in kernels
