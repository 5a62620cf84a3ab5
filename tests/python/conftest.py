import pytest
from hypothesis import HealthCheck, Phase, settings

pytest.register_assert_rewrite("harness", "tolerances")

from fixtures import check, delegate, limits, load  # noqa: E402, F401

# Each new example can cost an export, which makes shrinking too slow to be of use.
settings.register_profile(
    "exporting",
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("exporting")
