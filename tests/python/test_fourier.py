"""Fourier transforms of any length, and a vocoder's complex arithmetic."""

import pytest
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported


class AnyLength(Case):
    dynamic_shapes = ({1: Dim("length", min=4, max=50000)},)

    def examples(self):
        for length in (12, 7, 1024, 2 * 3 * 5 * 7 * 11, 10007, 48000):
            yield (torch.randn(2, length),)

    def forward(self, x):
        spectrum = torch.fft.fft(torch.complex(x, x.flip(0)))
        return {
            "fft": torch.view_as_real(spectrum),
            "ifft": torch.fft.ifft(spectrum.conj() * (2 - 1j)).imag,
            "of one line": torch.fft.rfft(x[0, :4]).real,
            "rfft": torch.fft.rfft(x).abs(),
        }


class Vocoder(Case):
    """As Vocos: ConvNeXt blocks, then magnitudes and phases, then an inverse STFT."""

    dynamic_shapes = ({2: Dim("frames", min=4, max=200)},)
    POINTS, HOP = 1024, 256

    def __init__(self):
        super().__init__()
        self.embed = nn.Conv1d(20, 32, 7, padding=3)
        self.mix = nn.Conv1d(32, 32, 7, padding=3, groups=32)
        self.block = nn.Sequential(
            nn.LayerNorm(32), nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32)
        )
        self.head = nn.Linear(32, self.POINTS + 2)
        self.register_buffer("window", torch.hann_window(self.POINTS))

    def examples(self):
        for frames in (9, 4, 50):
            yield (torch.randn(1, 20, frames),)

    def forward(self, mel):
        x = self.embed(mel)
        x = x.mT + self.block(self.mix(x).mT)
        magnitude, phase = self.head(x).mT.chunk(2, 1)
        spectrum = magnitude.exp().clip(max=100) * (phase.cos() + 1j * phase.sin())
        return {"sound": torch.istft(spectrum, self.POINTS, self.HOP, window=self.window)}


@pytest.mark.parametrize("case", [AnyLength, Vocoder])
def test_matches_pytorch(limits, case):
    with pteron.load(exported(case())) as model:
        assert_matches(model, case())
