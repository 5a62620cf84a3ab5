"""A few random programs in every flow. tests/conformance runs 500."""

import pytest

import pteron
from harness import assert_matches, exported
from random_programs import FLOWS, RandomPrograms


@pytest.mark.parametrize("flow", FLOWS)
def test_random_programs_match_pytorch(flow):
    case = RandomPrograms(range(10))
    with pteron.load(exported(case, FLOWS[flow])) as model:
        assert_matches(model, case)
