"""Small dense linear algebra. Where signs are left open, the factors are multiplied out."""

import functools

import pytest
import torch
from torch import linalg

import pteron
from harness import Case, assert_matches, exported


class Solvers(Case):
    def examples(self):
        yield torch.randn(2, 5, 5) + 3 * torch.eye(5).flip(0), torch.randn(2, 5, 3)

    def forward(self, a, b):
        lower = linalg.cholesky(a @ a.mT)
        packed, pivots = linalg.lu_factor(a)
        return {
            "inv": linalg.inv(a),
            "solve": linalg.solve(a, b),
            "det": linalg.det(a),
            "slogdet": torch.stack(linalg.slogdet(a)),
            "cholesky": lower,
            "cholesky_solve": torch.cholesky_solve(b, lower),
            "cholesky_inverse": torch.cholesky_inverse(lower),
            "lu": torch.stack(linalg.lu(a)),
            "pivots": pivots,
            "lu_unpack": torch.stack(torch.lu_unpack(packed, pivots)),
            "lu_solve": linalg.lu_solve(packed, pivots, b),
            "solve_triangular": linalg.solve_triangular(lower, b.mT, upper=False, left=False),
            "triangular_solve": torch.triangular_solve(b, lower, upper=False)[0],
            "triangular_solve, upper": torch.triangular_solve(b, lower.mT)[0],
            "triangular_solve, transposed": torch.triangular_solve(b, lower, False, True, True)[0],
            "solve, vectors": linalg.solve(a, b[..., 0]),
        }


class Factors(Case):
    def examples(self):
        yield (torch.randn(2, 6, 4),)

    def forward(self, a):
        q, r = linalg.qr(a)
        reflectors, scales = torch.geqrf(a)
        u, singular, vh = linalg.svd(a, full_matrices=False)
        values, vectors = linalg.eigh(a.mT @ a - 3)
        return {
            "q": q,
            "r": r,
            "householder_product": linalg.householder_product(reflectors, scales),
            "ormqr": torch.ormqr(reflectors, scales, a),
            "singular values": singular,
            "svd": u * singular[:, None] @ vh,
            "singular values, wide": linalg.svdvals(a.mT),
            "eigenvalues": values,
            "eigh": vectors * values[:, None] @ vectors.mT,
            "pinv": linalg.pinv(a),
            "matrix_exp": linalg.matrix_exp(a[:, :4]),
        }


class Options(Case):
    """Each flag differs from its default, and from the flags beside it."""

    def examples(self):
        yield torch.randn(2, 3, 3) + 3 * torch.eye(3).flip(0), torch.randn(2, 3, 3)

    def forward(self, a, b):
        upper = linalg.cholesky((a @ a.mT).triu(), upper=True)
        packed, pivots = linalg.lu_factor(a)
        reflectors, scales = torch.geqrf(a)
        spread = linalg.qr(a[0]).Q * torch.tensor([8, 0.5, 1e-3])
        return {
            "cholesky": upper,
            "cholesky_solve": torch.cholesky_solve(b, upper, upper=True),
            "cholesky_inverse": torch.cholesky_inverse(upper, upper=True),
            "lu_unpack": torch.lu_unpack(packed, pivots, unpack_pivots=False)[1],
            "lu_solve": linalg.lu_solve(packed, pivots, b, adjoint=True),
            "solve": linalg.solve(a[0], b[..., None, :], left=False),
            "solve_triangular": linalg.solve_triangular(a, b, upper=True, unitriangular=True),
            "solve_triangular, lower": linalg.solve_triangular(upper.mT, b, upper=False),
            "triangular_solve": torch.triangular_solve(b, upper, transpose=True)[0],
            "qr": linalg.qr(a, mode="r").R,
            "ormqr": torch.ormqr(reflectors, scales, b, transpose=True),
            "pinv, absolute": linalg.pinv(spread, atol=0.1),
            "pinv, relative": linalg.pinv(spread, rtol=0.1),
            "matrix_exp": linalg.matrix_exp(b[0].double()),
            "inv_ex": linalg.inv_ex(a * 0).info,
            "lu_factor_ex": linalg.lu_factor_ex(a * 0).info,
            "solve_ex": linalg.solve_ex(a * 0, b).info,
            "cholesky_ex": linalg.cholesky_ex(a * 0, upper=True).info,
        }


@pytest.mark.parametrize("case", [Solvers, Factors, Options])
def test_matches_pytorch(case):
    with pteron.load(exported(case())) as model:
        assert_matches(model, case())


def test_a_singular_matrix_fails_the_call():
    a, b = Solvers().inputs()[0]
    a[1, :, 2] = a[1, 2] = 0
    with pytest.raises(pteron.ArgumentError, match=r"singular|positive-definite"):
        pteron.load(exported(Solvers())).run(a, b)


class Checked(Case):
    def examples(self):
        yield tuple(torch.eye(2) for _ in range(4))

    def forward(self, *matrices):
        solve = functools.partial(linalg.solve_ex, B=torch.ones(2))
        functions = linalg.inv_ex, linalg.lu_factor_ex, linalg.cholesky_ex, solve
        pairs = zip(functions, matrices, strict=True)
        return {str(i): f(a, check_errors=True)[0] for i, (f, a) in enumerate(pairs)}


def test_each_function_checks_its_matrix_if_asked():
    with pteron.load(exported(Checked())) as model:
        for singular in range(4):
            with pytest.raises(pteron.ArgumentError, match="singular"):
                model.run(*(torch.eye(2) * (i != singular) for i in range(4)))
