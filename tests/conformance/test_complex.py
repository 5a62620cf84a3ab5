import pytest
import torch
from torch.export import Dim

import pteron
from harness import Case, exported


@pytest.fixture
def delegate():
    return None


class Arithmetic(Case):
    def examples(self):
        yield torch.randn(3, 1, 4, 2), torch.randn(4, 4, 2), torch.tensor([3, 0])

    def forward(self, a, b, index):
        z, w = torch.view_as_complex(a), torch.view_as_complex(b)
        results = {
            "sum": z.add(w, alpha=2) - b[..., 0],
            "product": z * w * 3,
            "quotient": -z / w,
            "conjugate": w.conj_physical(),
            "matrices": z.squeeze(1) @ w,
            "batches": torch.bmm(z, w.expand(3, 4, 4)),
            "moved": torch.cat([w.T[1:], b[..., 1], w[-1].unsqueeze(0)]).view(-1),
            "indexed": w[index].index_select(1, index).clone(),
        }
        return {name: torch.view_as_real(x) for name, x in results.items()} | {"abs": w.abs()}


class Functions(Case):
    OF_ONE = "cos cosh exp log reciprocal rsqrt sin sinh sqrt tan tanh"
    dynamic_shapes = ({0: Dim("rows", max=9)}, None)

    def examples(self):
        yield torch.randn(5, 4, 2), torch.randn(4, 4, 2)

    def forward(self, a, b):
        z, w = torch.view_as_complex(a), torch.view_as_complex(b)
        same_in_one_part = torch.complex(w.real, w.imag.relu())
        special = torch.complex(w.real.log(), w.imag / w.imag.relu())
        results = {name: getattr(z, name)() for name in self.OF_ONE.split()} | {
            "square": z**2,
            "power": z ** w[0],
            "power of zero": (w * 0) ** w.abs(),
            "addmm": torch.addmm(w[0], z, w, beta=2, alpha=3),
            "addmm, plainly": torch.addmm(w[0], z, w),
            "addmm, without its NaNs": torch.addmm(special[0] * torch.nan, z, w, beta=0),
            "quotient by infinity": z / torch.complex(w.real[0] * torch.inf, w.imag[0]),
            "by a size from its data": (chosen := z[:, z.real[0] > 0]).reshape(
                chosen.shape[1] * z.shape[0]
            ),
            "by its size": (z + 1).reshape(z.shape[0] * 2, 2),
        }
        return {name: torch.view_as_real(x) for name, x in results.items()} | {
            "eq": w == same_in_one_part,
            "ne": w != same_in_one_part,
            "isnan": special.isnan(),
            "isinf": special.isinf(),
            "angle of reals": b.angle(),
        }


class Transforms(Case):
    dynamic_shapes = ({0: Dim("batch", max=3)},)

    def examples(self):
        for batch in (3, 2):
            yield (torch.randn(batch, 7, 400),)

    def forward(self, x):
        spectrum = torch.fft.rfft(x)
        results = {
            "rfft": spectrum,
            "rfft2": torch.fft.rfft2(x[..., :9], dim=(2, 1), norm="ortho"),
            "ifft": torch.fft.ifft(spectrum, dim=1),
            "fft2": torch.fft.fft2(spectrum[..., :3]),
        }
        return {name: torch.view_as_real(z) for name, z in results.items()} | {
            "irfft": torch.fft.irfft(spectrum[..., 1:]),
            "irfft2, odd": torch.fft.irfft2(spectrum[..., 1:6], s=(7, 9)),
            "flat": torch.view_as_real(spectrum.view(-1, 201)),
        }


class Rotary(Case):
    """What a layer with parameters gives is turned as complex numbers."""

    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(5, 8)

    def examples(self):
        yield torch.randn(3, 5), torch.randn(3, 4)

    def forward(self, x, angles):
        pairs = torch.view_as_complex(self.layer(x).view(3, 4, 2))
        return {"turned": torch.view_as_real(pairs * torch.polar(x[:, :1].abs(), angles))}


class Unsupported(Case):
    def examples(self):
        yield (torch.randn(4, dtype=torch.complex64),)

    def forward(self, z):
        return {"cumprod": z.cumprod(0)}


@pytest.mark.parametrize("case", [Arithmetic, Functions, Transforms, Rotary])
def test_matches_pytorch(check, case):
    check(case())


def test_other_operators_refuse_complex_tensors():
    with pytest.raises(pteron.UnsupportedError, match=r"cumprod.*view_as_real"):
        pteron.load(exported(Unsupported()))
