import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import pteron
from harness import Case, assert_matches, bools, exported, integers


@pytest.fixture
def delegate():
    return None  # No partitioner takes these operators.


def put(x, key, value):
    x = x.clone()
    x[key] = value
    return x


class Scatters(Case):
    """Every index tensor repeats itself."""

    def examples(self):
        for _ in range(2):
            yield torch.randn(4, 5, 6), integers(3, 4, 6, low=0, high=4), torch.randn(4, 5, 7)

    def forward(self, x, index, source):
        whole, whole_source = (x * 9).long(), (source * 9).long()
        results = {
            "first axis": x.scatter(0, index, source),
            "last axis": x.scatter(-1, index, source),
            "a number": x.scatter(1, index, 2.5),
            "added": x.scatter_add(1, index, source),
            "added integers": whole.scatter_add(2, index, whole_source),
            "added bytes": whole.byte().scatter_add(2, index, whole_source.byte()),
            "into a view": x.permute(1, 0, 2).scatter(2, index, source.flip(0)),
            "into a temporary": (x + 1).scatter(0, index, x) * 2,
            "rank 0": x[0, 0, 0].scatter(0, index[0, 0, 0] * 0, source[0, 0, 0]),
            "no indices": x.scatter(0, index[:0], source),
            "masked": x.masked_scatter(index[0, 0] > 1, source),
            "mean of integers": whole.scatter_reduce(0, index, whole_source, "mean"),
        }
        reductions = {"sum": False, "prod": True, "mean": False, "amax": False, "amin": True}
        return results | {
            name: x.scatter_reduce(0, index, source, name, include_self=include_self)
            for name, include_self in reductions.items()
        }


class Puts(Case):
    def examples(self):
        for _ in range(2):
            yield torch.randn(4, 5, 6, 3), integers(7, low=-4, high=4), bools(4, 5)

    def forward(self, x, index, mask):
        every, other = slice(None), index.flip(0)
        values = torch.arange(7.0)[:, None]
        return {
            "first axis": put(x, index, values[..., None, None]),
            "middle axis": put(x, (every, every, index), values),
            "adjacent axes": put(x, (every, index, other), values),
            "axes apart": put(x, (every, index, every, other % 3), values[..., None]),
            "broadcast indices": put(x, (index[:, None], other[:2]), x[0, 0]),
            "accumulated": x.index_put((index, other), values[..., None], accumulate=True),
            "accumulated bools": mask.index_put((index,), mask[0], accumulate=True),
            "a mask": put(x, mask, x[0, 0]),
            "index_add": x.index_add(1, index.abs(), x[:, :1].expand(4, 7, 6, 3), alpha=2),
        }


class Bags(Case):
    def examples(self):
        ids = integers(12, low=0, high=5)
        yield torch.randn(5, 6), ids, torch.tensor([0, 3, 3, 7, 10]), torch.randn(12)

    def forward(self, table, ids, offsets, weights):
        def bag(mode, **options):
            return F.embedding_bag(ids, table, offsets, mode=mode, **options)

        repeats = torch.repeat_interleave(ids)
        torch._check(repeats.shape[0] <= 60)
        return {
            "weighted": bag("sum", per_sample_weights=weights),
            "mean, with padding": bag("mean", padding_idx=2),
            "max, with a last offset": bag("max", include_last_offset=True),
            "mean, with a last offset": bag("mean", include_last_offset=True),
            "rows": F.embedding_bag(ids.view(3, 4), table),
            "repeats": repeats,
            "repeats of a known size": torch.repeat_interleave(offsets.diff(), output_size=10),
        }


class Histogram(Case):
    dynamic_shapes = ({0: Dim("count", max=20_000)},) * 2

    def examples(self):
        for count in (20_000, 2, 33, 1025):
            yield integers(count, low=0, high=7), torch.randn(count)

    def forward(self, bins, weights):
        return {
            "sums": torch.zeros(7).scatter_add(0, bins, weights),
            "latest": torch.zeros(7).scatter(0, bins, weights),
        }


class Cache(Case):
    dynamic_shapes = ({0: Dim("count", max=4)}, {1: Dim("count", max=4)})

    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.randn(2, 8, 3))

    def examples(self):
        for positions in ([0, 1, 2, 3], [4], [7, 1], [-2]):
            yield torch.tensor(positions), torch.randn(2, len(positions), 3)

    def forward(self, positions, rows):
        self.cache[:, positions] = rows
        return {"sums": self.cache.cumsum(1)}


class Sorts(Case):
    """Only a stable sort says which of equal elements comes first."""

    def examples(self):
        odd = torch.randn(3, 70).round()
        odd[0, ::9], odd[1, ::7], odd[1, 3], odd[2, 5] = torch.nan, torch.inf, -torch.inf, -0.0
        odd[0, 1] = torch.inf  # which is less than NaN
        whole = integers(3, 70)
        whole[0, 4], whole[0, 50] = 2**31 - 1, -(2**31)
        yield torch.randn(3, 37, 4), odd, whole

    def forward(self, x, odd, whole):
        pairs = {
            "sort": x.sort(1),
            "descending": x.sort(0, descending=True),
            "ties": odd.sort(stable=True),
            "ties, descending": odd.sort(stable=True, descending=True),
            "integers": whole.sort(stable=True, descending=True),
            "largest": x.topk(3),
            "least": x.topk(30, 1, largest=False),
            "none": x.topk(0),
            "of one": x[:1].topk(1, 0),
            "of rank 0": x[0, 0, 0].sort(),
            "median": x.median(1),
            "median of an even count": x.median(-1, keepdim=True),
        }
        return {f"{name} {i}": pair[i] for name, pair in pairs.items() for i in (0, 1)} | {
            "median of all": x.median(),
            "median with NaN": odd.median(1).values,
            "fused": x.argsort(1) * 2 + whole[:, 5:42, None],
        }


class LongSorts(Case):
    dynamic_shapes = ({1: Dim("length", max=50_000)},)

    def examples(self):
        for length in (50_000, 5, 32, 33, 64, 4097):
            yield (torch.randn(2, length).round(decimals=2),)

    def forward(self, x):
        return {"order": x.argsort(stable=True), "top": x.topk(2).values}


@pytest.mark.parametrize("case", [Scatters, Puts, Bags, Histogram, Cache, Sorts, LongSorts])
def test_matches_pytorch(check, case):
    check(case())


@pytest.mark.parametrize("bad", [-1, 7])
def test_scatter_out_of_range_fails_the_call(bad):
    with pteron.load(exported(Histogram())) as model:
        with pytest.raises(pteron.ArgumentError, match=r"scatter.*out of range"):
            model.run(torch.tensor([0, bad]), torch.ones(2))
        assert_matches(model, Histogram())


@pytest.mark.parametrize("bad", [-9, 8])
def test_put_out_of_range_fails_the_call(bad):
    with pteron.load(exported(Cache())) as model:
        with pytest.raises(pteron.ArgumentError, match=r"index_put.*out of range"):
            model.run(torch.tensor([bad]), torch.ones(2, 1, 3))
        model.reset()
        assert_matches(model, Cache())


class Lengths(Case):
    def examples(self):
        yield torch.randn(4), *(torch.tensor([1, 0, 3]) for _ in range(3))

    def forward(self, x, free, fixed, lengths):
        return {
            "of any size": x[:3].repeat_interleave(free).sum(),
            "of a known size": x[:3].repeat_interleave(fixed, output_size=4),
            "segments": torch.segment_reduce(x, "sum", lengths=lengths),
        }


def test_lengths_that_pytorch_refuses_fail_the_call():
    negative, too_many = [3, -1, 2], [2, 2, 2]
    case = Lengths()
    with pteron.load(exported(case)) as model:
        for place, bad in (1, negative), (2, negative), (2, too_many), (3, negative), (3, too_many):
            inputs = list(case.inputs()[0])
            inputs[place] = torch.tensor(bad)
            with pytest.raises(RuntimeError):
                case(*inputs)
            with pytest.raises(pteron.ArgumentError, match="negative, or they do not add up"):
                model.run(*inputs)
        assert_matches(model, case)
