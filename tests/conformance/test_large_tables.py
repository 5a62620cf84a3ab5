"""Tied tables that are larger than the 128 MiB of one binding at WebGPU's default limits."""

from pathlib import Path

import numpy as np
import pytest
from bench import export, zoo

import pteron

DEFAULT_BINDING_BYTES = 128 << 20
WIDTH, GROUP_SIZE = 2048, 64
ROWS = {"float": 16_390, "4-bit": 131_084}
FOUR_BIT_OPERATORS = {"et_vk.embedding_q4gsw.default", "et_vk.linear_q4gsw.default"}


def write_entry(folder: Path, form: str) -> None:
    import torch
    from torch import nn
    from torch.nn import functional
    from torchao.quantization.quant_primitives import dequantize_affine

    class FloatTable(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.table = nn.Parameter(torch.randn(ROWS[form], WIDTH))

        def forward(self, ids, x):
            return functional.embedding(ids, self.table), functional.linear(x, self.table)

    class FourBitTable(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.levels = nn.Buffer(torch.randint(-8, 8, (ROWS[form], WIDTH), dtype=torch.int8))
            self.scales = nn.Buffer(torch.rand(ROWS[form], WIDTH // GROUP_SIZE) + 0.1)
            self.zeros = nn.Buffer(torch.zeros_like(self.scales, dtype=torch.int8))
            # The exporter repacks a product's levels and scales in place.
            self.output_levels = nn.Buffer(self.levels.clone())
            self.output_scales = nn.Buffer(self.scales.clone())

        def forward(self, ids, x):
            rows = functional.embedding(ids, self.table(self.levels, self.scales))
            return rows, functional.linear(x, self.table(self.output_levels, self.output_scales))

        def table(self, levels, scales):
            block = (1, GROUP_SIZE)
            return dequantize_affine(levels, block, scales, self.zeros, torch.int8, -8, 7)

    torch.manual_seed(0)
    module = FloatTable() if form == "float" else FourBitTable()
    # Both ends of the table, and the rows on each side of the last that one binding holds.
    cut = ROWS[form] // 64 * 64
    ids = torch.tensor([0, 1, cut // 2, cut - 1, cut, cut + 1, ROWS[form] - 1])
    runs = [(ids, torch.randn(5, WIDTH)), (ids.flip(0), torch.randn(1, WIDTH))]
    with torch.no_grad():
        cases = [zoo.Case([x.numpy() for x in xs], [y.numpy() for y in module(*xs)]) for xs in runs]
    zoo.write_cases(folder, cases)
    shapes = (None, {0: torch.export.Dim("rows", min=1, max=5)})
    pteron.export(module, runs[0], folder / "model.pte", shapes, delegate="vulkan")


@pytest.mark.parametrize("form", ROWS)
def test_a_table_is_split_across_bindings(form: str, monkeypatch: pytest.MonkeyPatch) -> None:
    folder = export.ensure_folder(
        zoo.default_root() / f"large-{form}-table", lambda folder: write_entry(folder, form)
    )
    monkeypatch.setenv("PTERON_LIMITS", "default")
    cases = zoo.read_cases(folder)
    with pteron.load(folder / "model.pte") as model:
        assert model.device.max_binding_bytes == DEFAULT_BINDING_BYTES
        assert model.methods["forward"].weight_bytes > DEFAULT_BINDING_BYTES
        names = {operator.name for operator in model.methods["forward"].operators}
        assert (names >= FOUR_BIT_OPERATORS) == (form == "4-bit")
        for case in cases:
            assert zoo.relative_error(model.run(*case.inputs), case.outputs) <= 1e-4

        ids, x = cases[0].inputs
        for bad_id in (ROWS[form], -1):
            with pytest.raises(pteron.ArgumentError):
                model.run(np.full_like(ids, bad_id), x)
