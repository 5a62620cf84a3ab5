"""The operators of transformers' default experts, for which ExecuTorch has no kernels.

They are spelled with a lookup of each row's matrix, which Pteron runs without copying it.
"""

from collections.abc import Callable
from typing import Any

import torch

PRODUCTS = {"_grouped_mm", "grouped_mm_fallback"}


def _grouped_product(
    rows: Any, matrices: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None
) -> Any:
    """`offs` has the end of each matrix's run of rows. Rows past the last run come out as zeros."""
    if rows.dim() != 2 or matrices.dim() != 3 or bias is not None:
        return NotImplemented
    places = torch.arange(rows.shape[0], dtype=offs.dtype)
    groups = (offs <= places[:, None]).sum(1)
    count = matrices.shape[0]
    products = torch.bmm(rows[:, None], matrices.index_select(0, groups.clamp(max=count - 1)))
    return torch.where((groups < count)[:, None], products[:, 0], 0).to(out_dtype or rows.dtype)


def _histogram(x: Any, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    if min >= max:
        return NotImplemented
    x = x.reshape(-1, 1)
    places = ((x - min) * bins / (max - min)).floor().clamp(max=bins - 1)
    return ((places == torch.arange(bins)) & (x <= max)).sum(0).to(x.dtype)


SPELLINGS: dict[str, Callable[..., Any]] = {
    "_grouped_mm": _grouped_product,
    "grouped_mm_fallback": _grouped_product,
    "histc": _histogram,
}
