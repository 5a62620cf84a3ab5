"""torchvision's detectors, from a picture to boxes, with their own post-processing."""

import pytest
import torch
from torchvision.models import detection

import pteron
from harness import Case, assert_matches, exported


class Detector(Case):
    def __init__(self, name):
        super().__init__()
        options = {"weights_backbone": None, "num_classes": 4, "min_size": 128, "max_size": 128}
        self.detector = getattr(detection, name)(**options, score_thresh=0.01)

    def examples(self):
        for _ in range(2):
            yield (torch.rand(3, 128, 128),)

    def forward(self, picture):
        return self.detector([picture])[0]


@pytest.mark.parametrize("name", ["retinanet_resnet50_fpn", "fcos_resnet50_fpn"])
def test_matches_pytorch(name):
    case = Detector(name)
    assert len(case.expected(*case.inputs()[0])["boxes"]) > 10
    assert_matches(pteron.load(exported(case)), case)
