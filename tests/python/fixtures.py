"""The fixtures that run a case in both flows, at both limits."""

import contextlib

import pytest

import pteron
import quick_exports  # noqa: F401
from harness import assert_matches, exported


@pytest.fixture(params=[None, "vulkan"], ids=["undelegated", "vulkan"])
def delegate(request):
    return request.param


@pytest.fixture(params=["adapter_limits", "least_limits"])
def limits(request, monkeypatch):
    """Runs a test with all that the adapter offers, and again with the least that WebGPU has."""
    if request.param == "least_limits":
        monkeypatch.setenv("PTERON_LIMITS", "compatibility")


@pytest.fixture
def load(delegate, limits):
    """Exports a case and loads it. A test that uses this runs in both flows, at both limits."""
    with contextlib.ExitStack() as models:
        yield lambda case: models.enter_context(pteron.load(exported(case, delegate)))


@pytest.fixture
def check(load):
    """Asserts that a case gives PyTorch's results."""
    return lambda case, runs=None: assert_matches(load(case), case, runs)
