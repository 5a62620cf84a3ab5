"""A cast to int64 of what no integer holds fails the call only if the model keeps that element."""

import pytest
import torch

import pteron
from harness import Case, assert_matches

INF, NAN = float("inf"), float("nan")

# Each has an input whose bad elements it discards, and one that has a bad element that it keeps.
USES = {
    "where": (lambda v: torch.where(v > 0, v.long() + 8, -1), [-INF, 3, NAN], [1, INF, 1]),
    "masked_fill": (lambda v: (v.long() - 9).masked_fill(v < 0, 7), [-1e30, 3, -INF], [1, NAN, 1]),
    "through views": (
        lambda v: torch.where(v[:, None] < 9, v.long()[None].expand(2, 3).t().float(), 0.5),
        [1e12, 3, INF],
        [1, -1e12, 1],
    ),
    "clamp": (lambda v: v.long().clamp(0, 15), [-INF, 1e12, 3], None),
    "one bound": (lambda v: v.long().clamp(min=0), [-INF, -1e12, 3], [1, 1e12, 1]),
    "mask": (lambda v: v.long() * (v > 0), [-INF, 3, NAN], [INF, 1, 1]),
    "slice": (lambda v: v.long()[1:] + 1, [INF, 3, 4], [1, 1, -INF]),
    "sum": (lambda v: torch.where(v > 0, v.long(), 0).sum(), [-INF, 3, 4], [INF, 1, 1]),
    "condition": (lambda v: torch.where(v.long() > 0, v, 0), [1, -3, 4], [1e12, 1, 1]),
    "no discard": (lambda v: v.long(), [1, -3, 4], [NAN, 1, 1]),
}


class Casts(Case):
    def examples(self):
        yield tuple(torch.tensor(discarded).float() for _, discarded, _ in USES.values())

    def forward(self, *inputs):
        return {name: use(v) for (name, (use, _, _)), v in zip(USES.items(), inputs, strict=True)}


class Buckets(Case):
    """T5's relative positions."""

    def __init__(self, is_dynamic):
        super().__init__()
        self.dynamic_shapes = ({1: torch.export.Dim("length", max=40)},) if is_dynamic else None

    def extra_repr(self):
        return repr(self.dynamic_shapes)

    def examples(self):
        yield (torch.zeros(1, 12, dtype=torch.long),)

    def forward(self, ids):
        steps = torch.arange(ids.shape[1])
        distance = (steps[None] - steps[:, None]).abs()
        far = 8 + (torch.log(distance.float() / 8) * 2.885).to(torch.long)
        far = torch.min(far, torch.full_like(far, 15))
        return {"buckets": torch.where(distance < 8, distance, far) + ids}


def test_only_a_bad_element_that_is_kept_fails_the_call(load):
    case = Casts()
    model = load(case)
    for index, (_, _, kept) in enumerate(USES.values()):
        inputs = list(case.inputs()[0])
        if kept:
            inputs[index] = torch.tensor(kept)
            with pytest.raises(pteron.ArgumentError, match="does not fit"):
                model.run(*inputs)
    assert_matches(model, case)


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_t5s_buckets(check, is_dynamic):
    check(Buckets(is_dynamic))
