"""torchvision's detectors, from a picture to boxes, with their own post-processing."""

import pytest
import torch
from torchvision.models import detection

import pteron
from harness import Case, assert_matches, exported


class Detector(Case):
    def examples(self):
        for _ in range(2):
            yield (torch.rand(3, 128, 128),)

    def forward(self, picture):
        return self.detector([picture])[0]


class Fcos(Detector):
    def __init__(self):
        super().__init__()
        self.detector = detection.fcos_resnet50_fpn(
            weights_backbone=None, num_classes=4, min_size=128, max_size=128, score_thresh=0.01
        )


class Ssd(Detector):
    def __init__(self):
        super().__init__()
        backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 8, 8), torch.nn.ReLU())
        backbone.out_channels = [8]
        anchors = detection.anchor_utils.DefaultBoxGenerator([[2]])
        self.detector = detection.ssd.SSD(backbone, anchors, (64, 64), num_classes=3)


@pytest.mark.parametrize("detector", [Fcos, Ssd])
def test_matches_pytorch(detector):
    case = detector()
    assert len(case.expected(*case.inputs()[0])["boxes"]) > 10
    assert_matches(pteron.load(exported(case)), case)
