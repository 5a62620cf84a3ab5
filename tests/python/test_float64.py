"""float64 keeps its precision and its range, or the program is refused."""

import pytest
import torch
import torch.nn.functional as F

import pteron
from harness import Case, assert_matches, exported
from programs import undecomposed

INF, NAN = float("inf"), float("nan")


class Doubles(Case):
    def examples(self):
        times = torch.tensor([0, 1e-3, 1, 30], dtype=torch.float64) + 1.7e9
        edges = torch.tensor([0, -1, INF, -INF, NAN, 1e300, -1e-300], dtype=torch.float64)
        yield times, edges, torch.rand(5, 8, dtype=torch.float64) * 6 + 0.1

    def forward(self, times, edges, x):
        return {
            "intervals": times[1:] - times[:-1],
            "later": times > 1.7e9 + 1e-4,
            "milliseconds": (times * 1000).long(),
            "phase": torch.sin(times % 86400 / 7),
            "edges": (edges * 1e-290 / edges.flip(0).clamp(1, 3)).log(),
            "sum": x.sum(),
            "mean": x.mean(0),
            "deviation": x.std(1),
            "cumsum": x.cumsum(1),
            "product": x @ x.t(),
            "softmax": x.softmax(1),
            "norm": F.layer_norm(x, (8,)),
            "convolution": F.conv1d(x[None], x[:2, None, :3].expand(2, 5, 3)),
            "pooled": torch.cat(F.max_pool1d(1e9 - x, 3, 2, 1, return_indices=True)),
            "averaged": F.avg_pool1d(x, 3, 2, 1, count_include_pad=False),
            "histc": x[0, :1].expand(3).mul(2**60).histc(4),
            "quotient": torch.view_as_real(torch.complex(x, x * x) / torch.complex(x * 1e200, x)),
            "sorted": (x + 1e9).sort(1).indices,
            "argmax": (x + 1e9).argmax(1),
            "inverse": torch.linalg.inv(x[:, :5] + 9 * torch.eye(5)),
            "from floats": x.float().double() - x,
        }


def test_matches_pytorch(limits):
    with pteron.load(exported(Doubles())) as model:
        assert_matches(model, Doubles())


class Hardswish(Case):
    def examples(self):
        yield (torch.linspace(-7, 7, 30, dtype=torch.float64),)

    def forward(self, x):
        return {"hardswish": F.hardswish(x)}


def test_an_operator_that_is_kept_whole():
    assert_matches(pteron.load(undecomposed(Hardswish(), ["hardswish"])), Hardswish())


class Lookup(Case):
    def examples(self):
        yield torch.rand(4, dtype=torch.float64), torch.tensor([3.0, 0])

    def forward(self, table, places):
        return {"found": table.gather(0, places.long())}


def test_a_bad_index_fails_the_call():
    table, places = Lookup().inputs()[0]
    with pytest.raises(pteron.ArgumentError, match="index is out of range"):
        pteron.load(exported(Lookup())).run(table, places + 1)


class Items(Case):
    def examples(self):
        yield 1.7e9 + torch.rand(5, dtype=torch.float64), torch.tensor([2**40 + 1, 3])

    def forward(self, times, ids):
        return {"elapsed": times - times.min().item(), "ids": ids + ids.max().item()}


def test_an_item_keeps_its_64_bits():
    with pteron.load(exported(Items())) as model:
        assert_matches(model, Items())


class Special(Case):
    def examples(self):
        yield (torch.rand(6, dtype=torch.float64) + 1,)

    def forward(self, x):
        return {"digamma": x.digamma()}


def test_float32_in_its_place_is_the_callers_choice():
    case = Special()
    (x,) = case.inputs()[0]
    with pytest.raises(pteron.UnsupportedError, match=r"digamma.*float64_as_float32"):
        pteron.load(exported(case)).run(x)
    (got,) = pteron.load(exported(case), float64_as_float32=True).run(x)
    torch.testing.assert_close(torch.from_numpy(got), x.digamma(), rtol=0, atol=1e-5)
