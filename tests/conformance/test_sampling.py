import itertools

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from harness import Case, integers

aten = torch.ops.aten


@pytest.fixture
def delegate():
    return None


class Grids(Case):
    def examples(self):
        yield torch.randn(2, 3, 5, 7), 1.5 * torch.randn(2, 6, 4, 2)

    def forward(self, x, grid):
        options = itertools.product(
            ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection"), (False, True)
        )
        return {str(each): F.grid_sample(x, grid, *each) for each in options} | {
            "one pixel": F.grid_sample(x[..., :1, :1], grid, "bilinear", "reflection", True),
            "two pixels": F.grid_sample(x[..., :2, :2], grid, "bilinear", "reflection", True),
        }


class Resizes(Case):
    dynamic_shapes = ({2: Dim("height", min=6, max=23), 3: Dim("width", min=6, max=31)},)

    def examples(self):
        for size in ((23, 31), (6, 9), (12, 8)):
            yield (torch.randn(2, 3, *size).round(decimals=1),)

    def forward(self, x):
        resize = aten._upsample_bilinear2d_aa.default
        largest, indices = F.adaptive_max_pool2d(x, (4, 7), return_indices=True)
        return {
            "antialiased": resize(x, (7, 12), False),
            "antialiased, corners aligned": resize(x, (5, 40), True),
            "antialiased to a pixel": resize(x, (1, 1), True),
            "antialiased by a scale": resize(x, (3, 4), False, 0.55, 0.7),
            "adaptive max": largest,
            "adaptive max indices": indices,
        }


class Volumes(Case):
    def examples(self):
        yield (torch.randn(2, 3, 5, 7, 6).round(decimals=1),)

    def forward(self, x):
        pairs = {
            "adaptive max": F.adaptive_max_pool3d(x, (2, 4, 3), True),
            "adaptive max, unbatched": F.adaptive_max_pool3d(x[0], (7, 1, 4), True),
        }
        return {f"{name} {i}": pair[i] for name, pair in pairs.items() for i in (0, 1)}


class Distances(Case):
    def examples(self):
        yield integers(2, 1, 5, 6).float(), integers(3, 7, 6).float()

    def forward(self, a, b):
        orders = (0, 0.5, 1, 2, 3, torch.inf)
        return (
            {f"cdist {p}": aten._cdist_forward(a, b, p, None) for p in orders}
            | {f"pdist {p}": F.pdist(b[0], p) for p in orders}
            | {
                "pdist of one row": F.pdist(b[0, :1]),
            }
        )


class Gradients(Case):
    def examples(self):
        yield torch.randn(3, 4, 9, 8), torch.randn(4, 4, 3, 2)

    def forward(self, x, w):
        def backward(x, w, *options, mask=(True, True, True)):
            dy = aten.convolution(x, w, None, *options).sin()
            return aten.convolution_backward(dy, x, w, [dy.shape[1]], *options, mask)

        line = x[:, :, 0], w[..., 0]
        volume = x.unflatten(3, (4, 2)), w[..., None]
        gradients = {
            "strided": backward(x, w, [2, 3], [1, 0], [1, 2], False, [0, 0], 1),
            "grouped": backward(x, w[:, :2], [1, 2], [2, 1], [1, 1], False, [0, 0], 2),
            "depthwise": backward(x[:1], w[:, :1], [2, 2], [1, 1], [1, 1], False, [0, 0], 4),
            "transposed": backward(x, w[:, :3], [2, 3], [1, 0], [2, 1], True, [1, 2], 2),
            "of a line": backward(*line, [2], [1], [1], False, [0], 1),
            "of a volume": backward(*volume, [4, 1, 1], [0] * 3, [1] * 3, False, [0] * 3, 1),
        }
        only_weights = False, True, False
        window = [3, 3], [2, 1], [1, 1], [1, 1], False
        pooled, indices = aten.max_pool2d_with_indices(x, *window)
        return {f"{name} {i}": each[i] for name, each in gradients.items() for i in range(3)} | {
            "weights alone": backward(*line, [1], [0], [1], False, [0], 1, mask=only_weights)[1],
            "max pool": aten.max_pool2d_with_indices_backward(pooled, x, *window, indices),
        }


@pytest.mark.parametrize("case", [Grids, Resizes, Volumes, Distances, Gradients])
def test_matches_pytorch(check, case):
    check(case())
