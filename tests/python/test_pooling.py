import pytest
import torch
import torch.nn.functional as F

from harness import Case, integers


class MaxPool(Case):
    def examples(self):
        yield (torch.randn(2, 5, 9, 12),)
        yield (-1 - torch.rand(2, 5, 9, 12),)  # Padding must not win against negative values.

    def forward(self, x):
        return {
            "default stride": F.max_pool2d(x, 2),
            "overlapping": F.max_pool2d(x, 3, 2),
            "padded": F.max_pool2d(x, 3, 2, 1),
            "ceil": F.max_pool2d(x, 3, 2, ceil_mode=True),
            "ceil drops a window of padding": F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
            "dilated": F.max_pool2d(x, 3, 1, 1, dilation=2),
            "uneven": F.max_pool2d(x, (2, 4), (3, 1), (1, 2), (3, 2), ceil_mode=True),
            "lists of one": F.max_pool2d(x, [3], [2], [1], [1]),
            "unbatched": F.max_pool2d(x[1], 3),
            "1-D": F.max_pool1d(x[0], 3, 2, 1),
        }


class MaxPoolIndices(Case):
    def examples(self):
        yield (torch.randn(2, 4, 7, 10),)
        yield (integers(2, 4, 7, 10, low=0, high=3, dtype=torch.float32),)  # The first tie wins.

    def forward(self, x):
        variants = {
            "plain": F.max_pool2d_with_indices(x, 2),
            "padded": F.max_pool2d_with_indices(x, 3, 2, 1),
            "dilated ceil": F.max_pool2d_with_indices(x, (2, 3), 2, (1, 0), 2, ceil_mode=True),
            "unbatched": F.max_pool2d_with_indices(x[0], 3, 1),
        }
        return {
            f"{name}: {part}": result
            for name, results in variants.items()
            for part, result in zip(("values", "indices"), results, strict=True)
        }


class AveragePool(Case):
    def examples(self):
        yield (torch.randn(2, 5, 9, 12) + 1,)

    def forward(self, x):
        return {
            "default stride": F.avg_pool2d(x, 2),
            "padded": F.avg_pool2d(x, 3, 1, 1),
            "padding not counted": F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            "ceil": F.avg_pool2d(x, 2, 2, ceil_mode=True),
            "ceil past the padding": F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            "ceil, padding not counted": F.avg_pool2d(x, 4, 3, 2, True, count_include_pad=False),
            "divisor": F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=5),
            "uneven": F.avg_pool2d(x, (2, 5), (1, 3), (1, 2)),
            "whole image": F.avg_pool2d(x, (9, 12)),
            "unbatched": F.avg_pool2d(x[1], 3),
            "1-D": F.avg_pool1d(x[0], 4, 2, 1),
        }


class AdaptivePool(Case):
    def examples(self):
        yield (torch.randn(2, 6, 9, 12) + 1,)

    def forward(self, x):
        return {
            "global": F.adaptive_avg_pool2d(x, 1),
            "global, channels last": F.adaptive_avg_pool2d(x.permute(0, 3, 1, 2), 1),
            "dividing": F.adaptive_avg_pool2d(x, (3, 4)),
            "overlapping": F.adaptive_avg_pool2d(x, (4, 5)),
            "enlarging": F.adaptive_avg_pool2d(x, (11, 1)),
            "unbatched": F.adaptive_avg_pool2d(x[0], 2),
        }


@pytest.mark.parametrize("case", [MaxPool, MaxPoolIndices, AveragePool, AdaptivePool])
def test_matches_pytorch(check, case):
    check(case())
