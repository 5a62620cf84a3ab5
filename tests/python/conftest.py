import contextlib

import pytest
from hypothesis import HealthCheck, Phase, settings

import pteron

pytest.register_assert_rewrite("harness")

from harness import assert_matches, exported  # noqa: E402
from rows_tested import _note_operators, pytest_addoption, pytest_sessionfinish  # noqa: E402, F401

# Each new example can cost an export, which makes shrinking too slow to be of use.
settings.register_profile(
    "exporting",
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("exporting")


@pytest.fixture(params=[None, "vulkan"], ids=["undelegated", "vulkan"])
def delegate(request):
    return request.param


@pytest.fixture(params=["adapter_limits", "default_limits"])
def limits(request, monkeypatch):
    """Runs a test with all that the adapter offers, and again with only what WebGPU promises."""
    if request.param == "default_limits":
        monkeypatch.setenv("PTERON_LIMITS", "default")
    else:
        monkeypatch.delenv("PTERON_LIMITS", raising=False)


@pytest.fixture
def load(delegate, limits):
    """Exports a case and loads it. A test that uses this runs in both flows, at both limits."""
    with contextlib.ExitStack() as models:
        yield lambda case: models.enter_context(pteron.load(exported(case, delegate)))


@pytest.fixture
def check(load):
    """Asserts that a case gives PyTorch's results."""
    return lambda case, runs=None: assert_matches(load(case), case, runs)
