"""torchvision's operators on boxes."""

import pytest
import torch
from torch.export import Dim
from torchvision import ops
from torchvision.ops import batched_nms

import pteron
from harness import Case, exported, integers


def boxes(count, extent):
    corners = torch.rand(count, 2) * extent
    return torch.cat([corners, corners + torch.rand(count, 2) * extent / 2], 1)


class Suppression(Case):
    dynamic_shapes = ({0: Dim("boxes", max=3000)},) * 3

    def examples(self):
        for count in (20, 1, 2500):
            yield boxes(count, 50), torch.randperm(count) / count, integers(count, low=0, high=4)
        # Each box of a chain overlaps only its neighbours, so every survivor decides the next.
        places = torch.arange(300)
        chain = places[:, None] * torch.tensor([1, 0, 1, 0]) + torch.tensor([0.0, 0, 4, 1])
        yield chain, 1 - places / 300, places * 0

    def forward(self, found, scores, classes):
        is_likely = scores > 0.3
        likely = found[is_likely]
        kept = batched_nms(likely, scores[is_likely], classes[is_likely], 0.4)
        return {"nms": ops.nms(found, scores, 0.5), "best of each class": likely[kept[:10]]}


class Regions(Case):
    def examples(self):
        regions = torch.cat([integers(7, 1, low=0, high=2), boxes(7, 22) - 3], 1)
        x, weight = torch.randn(2, 4, 9, 11), torch.randn(6, 2, 3, 2)
        yield x, regions, weight, torch.randn(2, 24, 5, 9) * 2, torch.rand(2, 12, 5, 9)

    def forward(self, x, regions, weight, offset, mask):
        wide = regions + torch.tensor([0, -9, -9, 3, 3])
        window = {"stride": (2, 1), "padding": (1, 0), "dilation": (1, 2)}
        return {
            "aligned": ops.roi_align(x, regions, (3, 2), 0.5, 2, aligned=True),
            "adaptive": ops.roi_align(x, regions, 2, 0.5),
            "past the edges": ops.roi_align(x, wide, 13, 1.0, 1),
            "far past them": ops.roi_align(x, wide, 1, 3.0),
            "pooled": ops.roi_pool(x, regions, 3, 0.5),
            "pooled past the edges": ops.roi_pool(x, wide, 3, 1.0),
            "deformed": ops.deform_conv2d(x, offset, weight, **window),
            "masked": ops.deform_conv2d(x, offset, weight, weight[:, 0, 0, 0], mask=mask, **window),
        }


@pytest.mark.parametrize("case", [Suppression, Regions])
def test_matches_pytorch(check, case):
    check(case())


def test_a_region_of_no_picture_fails_the_call():
    x, regions, *rest = Regions().inputs()[0]
    regions[3, 0] = len(x)
    with pytest.raises(pteron.ArgumentError, match="index is out of range"):
        pteron.load(exported(Regions())).run(x, regions, *rest)
