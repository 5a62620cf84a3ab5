"""The kernels for many queries, forced on small cases, and what attention knows of its inputs."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import pteron
from harness import Case, assert_matches, exported
from test_extremes import HiddenKeys
from test_language_operators import CachedAttention
from test_matrix_units import has_units

TILES = {"attention_tiles": "0,0,5", "attention_units": "0,0,7"}


def kernels_of(path, case) -> list[str]:
    return [dispatch.kernel for dispatch in pteron.profile(path, case.inputs()[0]).dispatches]


# A software adapter takes minutes to compile the cache's wide heads for matrix units.
@pytest.mark.parametrize(
    ("case", "flow", "kernel"),
    [
        (HiddenKeys, None, "attention_tiles"),
        (HiddenKeys, None, "attention_units"),
        (CachedAttention, "vulkan", "attention_tiles"),
    ],
)
def test_tiles_agree_with_pytorch(case, flow, kernel, monkeypatch):
    monkeypatch.setenv("PTERON_TILE", TILES[kernel])
    path = exported(case(), flow)
    with pteron.load(path) as model:
        assert_matches(model, case())
    assert (kernel in kernels_of(path, case())) == (kernel != "attention_units" or has_units(model))


class SharedHeads(Case):
    """Two layers, whose four heads share two of keys, under a window and the caller's padding."""

    TOKENS, WIDTH = 150, 6

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            nn.ModuleList(nn.Linear(24, heads * self.WIDTH, bias=heads == 4) for heads in (4, 2, 2))
            for _ in range(2)
        )

    def examples(self):
        for lengths in ([150, 20], [1, 97]):
            is_kept = torch.arange(self.TOKENS) < torch.tensor(lengths)[:, None]
            yield torch.randn(2, self.TOKENS, 24), is_kept

    def forward(self, x, is_kept):
        distance = torch.arange(self.TOKENS)[:, None] - torch.arange(self.TOKENS)
        mask = (distance >= 0) & (distance < 40) & is_kept[:, None, None, :]
        for is_spelled_out, (query, key, value) in enumerate(self.layers):
            q, k, v = (
                y.unflatten(-1, (-1, self.WIDTH)).transpose(1, 2)
                for y in (query(x) * 0.7, key(x), value(x))
            )
            if is_spelled_out:
                k, v = (y[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for y in (k, v))
            y = functional.scaled_dot_product_attention(
                q, k, v, mask, enable_gqa=not is_spelled_out
            )
            x = y.transpose(1, 2).flatten(2)
        return {"y": x}


@pytest.mark.parametrize("kernel", [*TILES, "attention"])
def test_layers_share_one_reading_of_their_mask_and_copy_no_heads(kernel, monkeypatch):
    monkeypatch.setenv("PTERON_TILE", TILES.get(kernel, "0"))
    case = SharedHeads()
    with pteron.load(exported(case)) as model:
        assert_matches(model, case)
    kernels = [name for name in kernels_of(exported(case), case) if name != "attention_merge"]
    assert kernels.count("spans") == 1
    assert kernels.count("matmul") == 2
    if kernel == "attention_units" and not has_units(model):
        assert "attention_units" not in kernels
    else:
        assert kernels[-3:] == [kernel, "matmul", kernel]


class AnyRange(Case):
    """One query sees no key, and the others a band of them. The inputs pass the range of halves."""

    def examples(self):
        distance = torch.arange(20)[:, None] * 7 - torch.arange(150)
        bias = torch.where(distance.abs() < 45, distance / -16, -torch.inf)
        bias[3] = -torch.inf
        bias[4:8] = torch.arange(150) % 2 * -3.0  # as many keys with a bias as without
        mostly_tiny = torch.where(torch.arange(150)[:, None] < 110, 2.0**-40, 1)
        sizes = (1, 1), (2.0**100, 1), (2.0**-100, 1), (1, 2.0**100), (1, mostly_tiny)
        for key_size, value_size in sizes:
            q, k, v = (torch.randn(1, 1, rows, 16) for rows in (20, 150, 150))
            yield q / key_size, k * key_size, v.exp() * value_size, bias  # so no sum cancels

    def forward(self, q, k, v, bias):
        y = functional.scaled_dot_product_attention(q, k, v, bias)
        return {"y": y, "tiny rows beside large ones": y.log()}


@pytest.mark.parametrize("tile", [0, 2, 5, 7])
def test_split_keys_of_any_size(tile, monkeypatch):
    monkeypatch.setenv("PTERON_TILE", f"0,2,{tile}")
    with pteron.load(exported(AnyRange())) as model:
        assert_matches(model, AnyRange())
    assert "attention_merge" in kernels_of(exported(AnyRange()), AnyRange())


class WideHeads(Case):
    def examples(self):
        yield (torch.randn(1, 2, 19, 512) / 4,)

    def forward(self, x):
        return {"y": functional.scaled_dot_product_attention(x, x, x, is_causal=True)}


@pytest.mark.parametrize(("kernel", "tile"), [("attention", "0"), ("attention_tiles", "0,0,6")])
def test_heads_of_512(kernel, tile, monkeypatch):
    monkeypatch.setenv("PTERON_TILE", tile)
    with pteron.load(exported(WideHeads())) as model:
        assert_matches(model, WideHeads())
    assert kernel in kernels_of(exported(WideHeads()), WideHeads())
