"""500 random programs in every flow. A wrong result is named by its seed and step."""

import pytest

import pteron
from harness import assert_matches, exported
from random_programs import FLOWS, RandomPrograms

PACKS = [range(first, first + 10) for first in range(0, 500, 10)]


@pytest.mark.parametrize("flow", FLOWS)
@pytest.mark.parametrize("seeds", PACKS, ids=lambda seeds: f"seeds_{seeds[0]}_to_{seeds[-1]}")
def test_random_programs_match_pytorch(seeds, flow):
    case = RandomPrograms(seeds)
    with pteron.load(exported(case, FLOWS[flow])) as model:
        assert_matches(model, case)
