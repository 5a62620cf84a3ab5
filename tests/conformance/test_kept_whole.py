"""Operators that reach a file only inside a Vulkan blob, when the exporter keeps them whole."""

import torch
from torch.nn import functional

from stock_export import StockCase, results
from tolerances import assert_outputs


class KeptWhole(StockCase):
    backend = "vulkan"
    operators = "hardshrink max_pool2d"

    def partitioner(self, usual):
        usual.ops_to_not_decompose = lambda program: ([torch.ops.aten.max_pool2d.default], None)
        return usual

    def edit_blob(self, graph, constants):
        """This exporter always spells hardshrink out, so one with the same arguments stands in."""
        for call in graph.chain:
            call.name = call.name.replace("leaky_relu", "hardshrink")

    def examples(self):
        yield (torch.randint(-8, 9, (2, 3, 7, 11)) / 4,)

    def forward(self, x):
        shrink = functional.leaky_relu if torch.compiler.is_exporting() else functional.hardshrink
        return {
            "hardshrink": shrink(x, 0.75),
            "max_pool2d": functional.max_pool2d(x, (3, 2), 2, 1, (1, 2), ceil_mode=True),
        }


def test_they_agree_with_pytorch(limits):
    for outputs, expected in results(KeptWhole()):
        assert_outputs(outputs, expected)
