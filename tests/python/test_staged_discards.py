"""Skipping an output of a method that the host interrupts, to read a condition."""

import pytest
import torch

import pteron
from harness import Case, exported
from tolerances import assert_outputs


class Branching(Case):
    def examples(self):
        yield from ((torch.rand(6, 6) * sign,) for sign in (1, -1))

    def forward(self, x):
        square, ranks = x @ x, x.softmax(0)
        chosen = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return {"square": square @ chosen, "ranks": ranks @ chosen}


@pytest.mark.parametrize(("skipped", "kept"), [(0, "ranks"), (1, "square")])
def test_work_before_the_read_is_skipped_too(skipped, kept):
    case = Branching()
    with pteron.load(exported(case)) as model:
        certificate = model.certify(output=skipped, proof="liveness")
        for inputs in case.inputs():
            model.run(*inputs)
            whole = model.last_run.dispatches
            with model.discarding(certificate):
                outputs = model.run(*inputs)
            assert outputs.pop(skipped) is None
            assert_outputs(outputs, {kept: case.expected(*inputs)[kept]})
            assert model.last_run.dispatches == whole - 2
