import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness import Case, bools, integers


class Products(Case):
    def examples(self):
        yield torch.randn(2, 3, 5, 7), torch.randn(3, 7, 6), torch.randn(5, 6)

    def forward(self, a, b, c):
        left, right = a[0, 0], b[0]
        return {
            "mm": left @ right,
            "mm, left transposed": left.t() @ c,
            "mm, right transposed": c @ right.t(),
            "mm with itself": left @ left.t(),
            "one row": left[:1] @ right,
            "one column": left @ right[:, :1],
            "outer": left[:, :1] @ right[:1],
            "bmm": torch.bmm(a[1], b),
            "bmm, transposed": torch.bmm(b.transpose(1, 2), a[0].transpose(1, 2)),
            "broadcast batch": a @ b,
            "addmm": torch.addmm(c, left, right),
            "addmm, row": torch.addmm(c[0], left, right, beta=0.5, alpha=-2),
            "addmm, column": torch.addmm(c[:, :1], left, right, beta=3),
            "addmm, number": torch.addmm(c[0, 0], left, right, alpha=0.25),
            "addmm, beta 0 ignores infinity": torch.addmm(c / 0, left, right, beta=0),
        }


class ScaledLinear(Case):
    """The Vulkan exporter rewrites this form as `linear`, which has no beta or alpha."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(7, 6)

    def examples(self):
        yield (torch.randn(5, 7),)

    def forward(self, x):
        weight, bias = self.linear.weight, self.linear.bias
        return {"scaled": torch.addmm(bias, x, weight.t(), beta=2, alpha=0.5).relu()}


class Linear(Case):
    def __init__(self):
        super().__init__()
        self.odd = nn.Linear(12, 7)
        self.unbiased = nn.Linear(12, 16, bias=False)
        self.single = nn.Linear(12, 1)
        self.up, self.down = nn.Linear(12, 21), nn.Linear(21, 12)
        self.matrix = nn.Parameter(torch.randn(12, 5))

    def examples(self):
        for _ in range(2):
            yield torch.randn(2, 3, 5, 12), torch.randn(6, 12), torch.randn(6)

    def forward(self, x, weight, bias):
        return {
            "rank 1": self.odd(x[0, 0, 0]),
            "rank 2": self.odd(x[0, 0]),
            "rank 3, no bias": self.unbiased(x[1]),
            "rank 4": self.odd(x),
            "one feature": self.single(x),
            "of a view": self.unbiased(x.transpose(1, 2)),
            "gelu and residual": x + self.down(F.gelu(self.up(x))),
            "constant on the right": x @ self.matrix,
            "constant on the left": self.matrix @ x[0, 0],
            "weights as inputs": F.linear(x, weight, bias),
        }


class SeveralTiles(Case):
    def __init__(self):
        super().__init__()
        self.aligned = nn.Linear(136, 132)
        self.ragged = nn.Linear(131, 67)
        self.deep = nn.Linear(2050, 10)

    def examples(self):
        yield torch.randn(133, 136), torch.randn(2, 131, 70), torch.randn(1, 2050)

    def forward(self, x, y, row):
        return {
            "aligned": self.aligned(x),
            "ragged": self.ragged(x[:, :131]),
            "one row": self.aligned(x[:1]),
            "one long row": self.deep(row),
            "mm": x[:, 5:] @ y[0],
            "bmm": y @ y.transpose(1, 2),
        }


class OtherDtypes(Case):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(33, 7).half()

    def examples(self):
        yield torch.randn(5, 33).half(), integers(4, 9, low=-9999, high=9999, dtype=torch.int32)

    def forward(self, half, whole):
        return {"linear": self.linear(half), "float16": half @ half.t(), "int32": whole @ whole.t()}


class Attention(Case):
    def __init__(self):
        super().__init__()
        self.heads = nn.MultiheadAttention(12, 3, batch_first=True)

    def examples(self):
        mask = bools(5, 7)
        mask[2] = False  # A query that sees no key gives zeros.
        q, k, v = torch.randn(2, 3, 5, 8), torch.randn(2, 3, 7, 8), torch.randn(2, 3, 7, 6)
        yield q, k, v, mask, torch.randn(3, 5, 7), torch.randn(2, 9, 12)

    def forward(self, q, k, v, mask, bias, x):
        attend = F.scaled_dot_product_attention
        return {
            "plain": attend(q, k, v),
            "masked": attend(q, k, v, mask),
            "biased and scaled": attend(q, k, v, bias, scale=0.7),
            "module": self.heads(x, x, x, need_weights=False)[0],
        }


@pytest.mark.parametrize(
    "case", [Products, ScaledLinear, Linear, SeveralTiles, OtherDtypes, Attention]
)
def test_matches_pytorch(check, case):
    check(case())
