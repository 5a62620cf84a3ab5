"""Files lowered to XNNPACK, in floating point."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pteron
from harness import randomized
from pteron._program import Program
from stock_export import StockCase, results, stock_export
from tolerances import assert_outputs


class Elementwise(StockCase):
    operators = """abs add approximate_gelu ceiling clamp cos divide exp floor gelu hardswish
        leaky_relu log maximum minimum multiply negate reciprocal_square_root sigmoid sin softmax
        square square_root subtract tanh"""

    def examples(self):
        yield 3 * torch.randn(2, 3, 7), 0.1 + torch.rand(3, 1), torch.tensor(1.5)

    def forward(self, x, positive, scalar):
        unary = (torch.abs, torch.ceil, torch.cos, torch.exp, torch.floor, torch.neg, torch.sin)
        activations = (F.gelu, F.hardswish, F.relu, F.relu6, torch.sigmoid, torch.tanh)
        binary = (torch.add, torch.sub, torch.mul, torch.div, torch.maximum, torch.minimum)
        return {
            **{f.__name__: f(x) for f in unary + activations},
            **{f.__name__: f(positive) for f in (torch.log, torch.sqrt, torch.rsqrt)},
            **{f.__name__: f(x, positive) for f in binary},
            # Less the exact form, from which it differs by under the tolerance.
            "tanh gelu": F.gelu(x, approximate="tanh") - F.gelu(x) + 0.05,
            "leaky": F.leaky_relu(x, 0.3),
            "square": x**2,
            "softmax": x.softmax(-1),
            "upper bound": x.clamp(max=-0.5),
            "fused clamp": F.hardtanh(x - positive, -0.5, 2),
            "by a number": x * 0.25,
            "rank 0": scalar * 3 + scalar,
        }


class Movement(StockCase):
    operators = """concatenate2 concatenate3 concatenate4 concatenate5 constant_pad copy reshape
        slice transpose"""

    def __init__(self):
        super().__init__()
        self.register_buffer("one", torch.tensor([2.5]))

    def examples(self):
        yield torch.randn(2, 3, 5), torch.randn(2, 3, 5), torch.randn(1)

    def forward(self, x, y, single):
        return {
            **{f"{n} parts": torch.cat([x, y, x, x, y][:n], n % 3) for n in range(2, 6)},
            "single elements": torch.cat([self.one, single]),
            "to rank 0": single.view(()),
            "permute": x.permute(2, 0, 1),
            "view of a permute": y.permute(1, 0, 2).reshape(-1, 5),
            "unsqueeze": x.unsqueeze(-1),
            "slices": x[1:, :, -4:-1],
            "pad": F.pad(x, (1, 2, 0, 3, 2, 1), value=-1.5),
            "clone": y.clone(),
        }


class Layers(StockCase):
    operators = """average_pooling batch_matrix_multiply convolution deconvolution
        depthwise_convolution fully_connected global_average_pooling max_pooling prelu
        resize_bilinear"""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict(
            {
                "plain": nn.Sequential(nn.Conv2d(4, 5, 3, padding=1), nn.BatchNorm2d(5), nn.ReLU()),
                "grouped": nn.Conv2d(4, 6, (2, 3), (2, 1), (0, 2), (1, 2), groups=2, bias=False),
                "depthwise": nn.Conv2d(4, 4, 3, 2, 1, groups=4),
                "depth multiplier": nn.Conv2d(4, 8, (3, 2), groups=4),
                "transposed": nn.ConvTranspose2d(4, 6, (3, 2), 2, (1, 0), groups=2),
                "prelu": nn.PReLU(4),
            }
        )
        self.line = nn.Conv1d(4, 3, 3, 2, 1)
        self.linear = nn.Linear(9, 6)
        self.matrix = nn.Parameter(torch.randn(9, 5))
        nn.init.normal_(self.layers["prelu"].weight)
        randomized(self)

    def examples(self):
        yield torch.randn(2, 4, 8, 11), torch.randn(2, 4, 9), torch.randn(2, 9, 3)

    def forward(self, image, rows, columns):
        return {
            **{name: layer(image) for name, layer in self.layers.items()},
            "1-D": self.line(rows),
            "linear": self.linear(rows).relu(),
            "mm": rows.view(8, 9) @ self.matrix,
            "bmm": rows @ columns,
            "max": F.max_pool2d(image, (3, 2), (2, 1), (1, 0), (1, 2)),
            "max, rounding up": F.max_pool2d(image, 3, 2, ceil_mode=True),
            "average": F.avg_pool2d(image, (3, 2), 2, 1, count_include_pad=False),
            "mean": image.mean((2, 3), True),
            "bilinear": F.interpolate(image, (5, 16), mode="bilinear"),
            "aligned": F.interpolate(image, (11, 7), mode="bilinear", align_corners=True),
        }


class HalfPrecision(StockCase):
    operators = "add convolution fully_connected sigmoid"

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(3, 4, 3).half()
        self.linear = nn.Linear(7, 5).half()

    def examples(self):
        yield (torch.randn(1, 3, 6, 7).half(),)

    def forward(self, x):
        return {
            "convolution": self.convolution(x),
            "linear": self.linear(x),
            "map": x.sigmoid() + x,
        }


class BrainFloat(StockCase):
    operators = "fully_connected"

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(7, 5).bfloat16()

    def examples(self):
        yield (torch.randn(3, 7),)

    def forward(self, x):
        return {"linear": self.linear(x.bfloat16())}


class ChannelsLast(StockCase):
    operators = "convolution"

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(3, 3, 3, padding=1)

    def examples(self):
        # Equal sizes, so that only the declared order can tell the axes apart.
        yield (torch.randn(2, 3, 3, 3).to(memory_format=torch.channels_last),)

    def forward(self, x):
        return {"channels last": self.convolution(x) + x, "contiguous": x.tanh().contiguous()}


class DynamicShapes(StockCase):
    operators = "convolution fully_connected global_average_pooling max_pooling reshape softmax"
    dynamic_shapes = (
        {0: Dim("batch", max=3), 2: Dim("height", min=6, max=12), 3: Dim("width", min=6, max=14)},
        {1: Dim("length", max=9)},
    )

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(3, 4, 3, padding=1)
        self.linear = nn.Linear(8, 8)
        self.norm = randomized(nn.LayerNorm(8))

    def examples(self):
        for batch, height, width, length in ((2, 8, 10, 5), (3, 12, 14, 9), (1, 6, 7, 1)):
            yield torch.randn(batch, 3, height, width), torch.randn(1, length, 8)

    def forward(self, image, tokens):
        features = F.max_pool2d(self.convolution(image), 3, 1)
        heads = self.norm(self.linear(tokens)).view(-1, 2, 4).permute(1, 0, 2)
        return {
            "features": features,
            "mean": features.mean((2, 3), True),
            "attention": torch.bmm(heads, heads.permute(0, 2, 1)).softmax(-1),
        }


class RetiredNodes(StockCase):
    """The exporter no longer emits these nodes, so they take the place of a blob's own."""

    operators = "elu scaled_dot_product_attention"

    def examples(self):
        yield *(torch.randn(2, 3, 8, 8) for _ in "qkv"), torch.rand(8), torch.randn(8, 8)

    def forward(self, q, k, v, scale, mask):
        return (q + k + v + scale + mask).sigmoid()

    def reference(self, prepared):
        def attend(q, k, v, scale, mask):
            attended = F.scaled_dot_product_attention(q * scale, k, v, mask, scale=1)
            return {"attention": F.elu(attended, 0.7)}

        return attend

    def edit_blob(self, graph, constants):
        from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as schema

        inputs = sorted(graph.input_ids, key=lambda i: graph.xvalues[i].xvalue_union.external_id)
        last = graph.xnodes[-1].xnode_union
        graph.xnodes = [
            schema.XNode(schema.XNNScaledDotProductAttention(*inputs, last.input_id, 0), 0),
            schema.XNode(schema.XNNELU(0.7, last.input_id, last.output_id, 0), 0),
        ]


class ArgmaxPooling(StockCase):
    """Nor does it emit this one, which takes the place of two pools."""

    operators = "argmax_pooling"

    def examples(self):
        yield (torch.randn(2, 3, 4, 9),)

    def forward(self, x):
        x = x.tanh()
        return F.max_pool2d(x, (2, 3)), F.avg_pool2d(x, (2, 3))

    def reference(self, prepared):
        def pool(x):
            by_column = x.tanh().unfold(3, 3, 3).unfold(2, 2, 2).flatten(-2)
            return {"largest": by_column.amax(-1), "index": by_column.argmax(-1).float()}

        return pool

    def edit_blob(self, graph, constants):
        from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as schema

        first, second = (n for n in graph.xnodes if isinstance(n.xnode_union, schema.XNNPooling2D))
        ids = first.xnode_union.input_id, first.xnode_union.output_id, second.xnode_union.output_id
        first.xnode_union = schema.XNNArgMaxPooling2d(0, 0, 0, 0, 2, 3, *ids, 0)
        graph.xnodes.remove(second)


class TransposedProduct(StockCase):
    """The exporter never sets this flag."""

    operators = "batch_matrix_multiply"

    def examples(self):
        yield torch.randn(2, 3, 4), torch.randn(2, 4, 4)

    def forward(self, a, b):
        return {"product": a @ b}

    def reference(self, prepared):
        return lambda a, b: self(a, b.mT)

    def edit_blob(self, graph, constants):
        for node in graph.xnodes:
            node.xnode_union.flags = int("BatchMatrix" in type(node.xnode_union).__name__)


class ConstantsInTheBlob(StockCase):
    """Early releases stored constants after the blob's tables, and not under a name."""

    operators = "fully_connected"

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(5, 1, bias=False)

    def examples(self):
        yield (torch.randn(3, 5),)

    def forward(self, x):
        return self.linear(x)

    def reference(self, prepared):
        return lambda x: {"product": x @ torch.arange(4.0, 9.0)[:, None]}

    def edit_blob(self, graph, constants):
        constants += torch.arange(12.0).numpy().tobytes()
        graph.constant_data[1].offset, graph.constant_data[1].named_key = 16, ""


CASES = [Elementwise, Movement, Layers, HalfPrecision, BrainFloat, ChannelsLast, DynamicShapes]


@pytest.mark.parametrize(
    "case", [*CASES, RetiredNodes, ArgmaxPooling, TransposedProduct, ConstantsInTheBlob]
)
def test_nodes_agree_with_pytorch(case, limits):
    for outputs, expected in results(case()):
        assert_outputs(outputs, expected)


class Misedited(StockCase):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def extra_repr(self):
        return self.fault

    def examples(self):
        yield (torch.randn(1, 2, 4, 4),)

    def forward(self, x):
        return F.max_pool2d(x, 2)

    def edit_blob(self, graph, constants):
        setattr(graph.xnodes[1].xnode_union, self.fault, 77)


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        ("input_id", pteron.FormatError, "XNNPACK blob points outside itself"),
        ("padding_top", pteron.UnsupportedError, "xnnpack::max_pooling: its padding differs"),
    ],
)
def test_a_wrong_node_is_refused(fault, error, words):
    with pytest.raises(error, match=words):
        pteron.load(stock_export(Misedited(fault)))


def test_a_damaged_blob_is_refused_or_loads():
    contents = stock_export(Layers()).read_bytes()
    start = contents.index(b"XH00")
    size = int.from_bytes(contents[start + 10 : start + 14], "little")
    refusals = 0
    for at in range(start, start + size, 7):
        damaged = bytearray(contents)
        damaged[at] ^= 0x83
        try:
            Program(bytes(damaged), [])
        except pteron.Error:
            refusals += 1
    assert refusals > 0
