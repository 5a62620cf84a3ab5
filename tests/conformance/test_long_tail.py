"""Special functions, and other operators that few models use."""

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import special

import pteron
from harness import Case, integers

aten = torch.ops.aten


@pytest.fixture
def delegate():
    return None


class SpecialFunctions(Case):
    OF_ONE = """airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 digamma erfc erfcx exp2 gammaln
        i0 i0e i1 i1e modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1
        scaled_modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0"""
    POLYNOMIALS = (
        *(f"{at}chebyshev_polynomial_{kind}" for at in ("", "shifted_") for kind in "tuvw"),
        *("hermite_polynomial_h", "hermite_polynomial_he"),
        *("laguerre_polynomial_l", "legendre_polynomial_p"),
    )

    def examples(self):
        for scale in (1, 12):
            yield torch.rand(40) * scale + 0.05, torch.rand(40), integers(40, low=0, high=7)

    def forward(self, x, unit, degree):
        return {
            **{name: getattr(special, name)(x) for name in self.OF_ONE.split()},
            **{name: getattr(special, name)(unit, degree) for name in self.POLYNOMIALS},
            "erfinv": torch.erfinv(unit * 2 - 1),
            "ndtri": special.ndtri(unit),
            **{f"polygamma {order}": torch.polygamma(order, x + 1) for order in range(3)},
            "zeta": special.zeta(x + 1.2, unit + 1),
            "igamma": torch.igamma(x, x.flip(0)),
            "igammac": torch.igammac(x, x.flip(0)),
        }


class Others(Case):
    def examples(self):
        yield torch.randn(4, 6), torch.randn(4, 6), integers(4, 6), torch.randn(1, 2, 3, 4, 5)

    def forward(self, x, y, whole, volume):
        grid = x.reshape(1, 2, 2, 2, 3)
        return {
            "copysign": x.copysign(y),
            "signbit": x.signbit(),
            "fmax": x.log().fmax(y),
            "fmin": x.log().fmin(y),
            "hypot": x.hypot(y),
            "ldexp": x.ldexp(whole),
            "exponent": x.frexp().exponent,
            "mantissa": x.frexp().mantissa,
            "integer linspace": torch.linspace(4.3, 50, 50, dtype=torch.int64) + whole[0, 0],
            "nextafter": x.nextafter(y) - x,
            "gcd": whole.gcd(whole.flip(0)),
            "lcm": whole.lcm(whole.flip(0)),
            "angle": torch.complex(x, y).angle(),
            "dist": x.dist(y, 3),
            "addbmm": torch.addbmm(x[:, :4], volume[0, 0], volume[0, 1].mT),
            "addmv": torch.addmv(x[:, 0], y, x[0], beta=2),
            "bilinear": F.bilinear(x[:, :4], y[:, :5], volume[0, 0]),
            "grid_sample": F.grid_sample(volume, grid, align_corners=False),
            "diagonal_scatter": x.diagonal_scatter(y[0, :4], 1),
            "as_strided_scatter": x.as_strided_scatter(y[:2, :2], (2, 2), (5, 2), 1),
            "put": x.put(whole[0], y[0], accumulate=True),
            "segment_reduce": torch.segment_reduce(x, "mean", lengths=torch.tensor([1, 3])),
            "embedding_renorm": aten.embedding_renorm(x, whole[0] % 3, 1.5, 2),
            "histogram": x.histogram(5).hist,
            "histogram, density": torch.histogram(x, 4, range=(0.0, 3.0), density=True).hist,
            "nonzero_static": (x > 1).nonzero_static(size=8),
            "randperm, sorted": torch.randperm(9).sort().values + whole[0, 0],
            "bernoulli, certain": x.clone().bernoulli_(1.0) + 2 * torch.bernoulli(x, 0.0),
            "neg_view": aten._neg_view(x) + y,
            "resize": x.clone().resize_(2, 5) + 1,
            "resize, larger": aten.resize(x, (5, 6))[:4] + 1,
            "nonzero of a scalar": x[0, 0].nonzero_static(size=1),
            "empty_strided": torch.empty_strided(x.shape, (1, 4)).copy_(x),
            "empty_permuted": torch.empty_permuted(x.shape, (1, 0)).copy_(x),
            "new_empty_strided": x.new_empty_strided(x.shape, (1, 4)).copy_(x),
            "tril_indices": torch.tril_indices(4, 6, 1) + whole[0, 0],
            "triu_indices": torch.triu_indices(4, 6, -1) + whole[0, 0],
        }


class Edges(Case):
    """The axes of `solve` have equal bounds, though its sides are no vectors."""

    BATCH, ROWS, SIDES = (torch.export.Dim(name, max=8) for name in "bnk")
    dynamic_shapes = ({0: BATCH, 1: ROWS, 2: ROWS}, {0: ROWS, 1: SIDES}, None, None)

    def examples(self):
        matrices = torch.randn(2, 3, 3) + 5 * torch.eye(3)
        yield matrices, torch.randn(3, 4), torch.tensor([100, torch.inf]), torch.tensor([0, 2**32])

    def forward(self, matrices, sides, large, groups):
        z, boxes = torch.complex(large, torch.zeros(2)), torch.tensor([[0.0, 0, 1, 1]] * 2)
        return {
            "solve": torch.linalg.solve(matrices, sides),
            "exp": torch.view_as_real(z.exp()),
            "sinh": torch.view_as_real(z.sinh()),
            "reciprocal": torch.view_as_real(1 / z),
            "histc": torch.histc(large[:1].expand(3) * 1e8, 4),
            "batched_nms": torchvision.ops.batched_nms(boxes, -groups.float(), groups, 0.5),
        }


def test_randint_refuses_a_range_that_no_int64_counts(tmp_path):
    class Wide(torch.nn.Module):
        def forward(self, x):
            return x + torch.randint(-(2**62) - 5, 2**62 + 5, (2,))

    with pytest.raises(pteron.Error, match="narrower"):
        pteron.load(pteron.export(Wide(), (integers(2),), tmp_path / "m.pte")).run(integers(2))


@pytest.mark.parametrize("case", [SpecialFunctions, Others, Edges])
def test_matches_pytorch(check, case):
    check(case())
