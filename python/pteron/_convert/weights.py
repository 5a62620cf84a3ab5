"""Stores a model's matrices in fewer bits. It still computes in float32.

They are widened by plain operators, which ExecuTorch can run, and which Pteron folds into the
product or lookup that follows.
"""

import re
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

GROUP_SIZES = (32, 16, 8)
ROWS_AT_ONCE = 4096
_ROUTER = re.compile(r"(gate|router|router\.\w+)$")
_POSITIONS = re.compile(r"(wpe|pos\w*)$")


class Matrix(torch.nn.Module):  # type: ignore[misc]
    """Rows of floats; or of bytes or nibbles, with a scale for each group of them."""

    def __init__(self, rows: Any, format_: str) -> None:
        super().__init__()
        group = next((size for size in GROUP_SIZES if rows.shape[-1] % size == 0), None)
        self._bits = {"int8": 8, "int4": 4}.get(format_) if group else None
        if self._bits and group:
            values, scales = _quantized(rows, self._bits, group)
        else:
            values, scales = _rounded(rows) if format_ != "exact" else _exact(rows), None
        self.register_buffer("values", values)
        self.register_buffer("scales", scales)

    def forward(self, ids: Any = None) -> Any:
        """All the rows, or those at `ids`."""

        def chosen(table: Any) -> Any:
            return table if ids is None else functional.embedding(ids, table)

        values = chosen(self.values)
        if self._bits is None:
            return values.float()
        scales = chosen(self.scales).float()
        width = values.shape[-1] * 8 // self._bits
        grouped = (*scales.shape, width // scales.shape[-1])
        if self._bits == 8:
            levels = values.view(grouped).float()
        elif ids is None:
            levels = torch.stack([values & 15, values >> 4], -1).view(grouped).float() - 8
        else:  # With no stack, a lookup unpacks and scales its rows in one dispatch.
            shifts = torch.tensor([0, 4], dtype=torch.uint8)
            nibbles = values.view(*scales.shape, -1, 1) >> shifts & 15
            return ((nibbles.float() - 8) * scales[..., None, None]).flatten(-3)
        return (levels * scales[..., None]).flatten(-2)


class _LooksUpFirst(torch.nn.Embedding):  # type: ignore[misc]
    def forward(self, ids: Any) -> Any:
        return self.weight_rows(ids)


def store_matrices(model: Any, format_: str) -> None:
    """Tied weights stay tied."""
    matrices: dict[int, Matrix] = {}
    found = list(_find_matrices(model))
    keys = [id(getattr(owner, name)) for owner, name, _, _ in found]
    for key, (owner, name, is_transposed, is_delicate) in zip(keys, found, strict=True):
        weight = owner._parameters.pop(name).detach()
        if key not in matrices:
            rows = weight.mT if is_transposed else weight
            matrices[key] = Matrix(rows.contiguous(), "exact" if is_delicate else format_)
        _attach(owner, name, matrices[key], is_transposed)


def _find_matrices(model: Any) -> Iterator[tuple[Any, str, bool, bool]]:
    """Each with whether its rows are its columns, and whether it is too delicate to round."""
    vocabulary = getattr(model.config.get_text_config(), "vocab_size", None) or 0
    for path, owner in model.named_modules():
        for name, weight in owner.named_parameters(recurse=False):
            if weight.dim() == 3 and hasattr(owner, "num_experts"):
                yield owner, name, getattr(owner, "is_transposed", False), False
            elif name == "weight" and isinstance(owner, torch.nn.Linear | Conv1D):
                yield owner, name, isinstance(owner, Conv1D), bool(_ROUTER.search(path))
            elif name == "weight" and _is_table_of_tokens(path, owner, vocabulary):
                yield owner, name, False, False


def _is_table_of_tokens(path: str, module: Any, vocabulary: int) -> bool:
    """Tables of positions are small, and their modules often index them directly."""
    is_plain = isinstance(module, torch.nn.Embedding) and module.max_norm is None
    return is_plain and not _POSITIONS.search(path) and 0 < vocabulary <= module.num_embeddings


def _attach(owner: Any, name: str, matrix: Matrix, is_transposed: bool) -> None:
    """The module's own code still finds a tensor under the name."""

    def widened(module: Any) -> Any:
        rows = getattr(module, f"{name}_rows")()
        return rows.mT if is_transposed else rows

    kind = type(owner)
    bases: tuple[type, ...] = (kind,)
    if issubclass(kind, torch.nn.Embedding):
        bases = (_LooksUpFirst,) if kind is torch.nn.Embedding else (kind, _LooksUpFirst)
    owner.add_module(f"{name}_rows", matrix)
    owner.__class__ = type(kind.__name__, bases, {name: property(widened)})


def _exact(x: Any) -> Any:
    narrow = (x.to(dtype) for dtype in (torch.float16, torch.bfloat16))
    return next((each for each in narrow if torch.equal(each.float(), x)), x)


def _rounded(x: Any) -> Any:
    """To halves, unless the values lie outside their range."""
    peak, half = x.abs().max(), torch.finfo(torch.float16)
    return x.half() if half.tiny <= peak <= half.max else _exact(x)


def _quantized(rows: Any, bits: int, group: int) -> tuple[Any, Any]:
    groups = rows.flatten(0, -2).unflatten(1, (-1, group))
    scales = _rounded(torch.cat([_fit_scales(x, bits) for x in groups.split(ROWS_AT_ONCE)]))
    parts = zip(groups.split(ROWS_AT_ONCE), scales.split(ROWS_AT_ONCE), strict=True)
    levels = torch.cat([_levels(x, own.float(), bits).to(torch.int8) for x, own in parts])
    levels = levels.view(rows.shape)
    if bits == 4:
        nibbles = (levels + 8).to(torch.uint8)
        levels = nibbles[..., ::2] | nibbles[..., 1::2] << 4
    return levels, scales.view(*rows.shape[:-1], -1)


def _levels(groups: Any, scales: Any, bits: int) -> Any:
    most = 2 ** (bits - 1)
    return (groups / scales).nan_to_num(0).round().clamp(-most, most - 1)


def _fit_scales(groups: Any, bits: int) -> Any:
    """A group's peak, of either sign, gets the lowest level, which has no positive twin.

    Least squares then fits the scale to the levels that this gives.
    """
    peaks = groups.gather(-1, groups.abs().argmax(-1, keepdim=True))
    levels = _levels(groups, peaks / -(2 ** (bits - 1)), bits)
    return (groups * levels).sum(-1, keepdim=True) / levels.square().sum(-1, keepdim=True).clamp(1)
