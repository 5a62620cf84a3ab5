"""What ExecuTorch's backends get wrong, and `pteron.export` therefore keeps out of their blobs."""

import importlib
import math

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

import pteron
from harness import Case, assert_matches, exported, integers, randomized


def parameter(*shape):
    return nn.Parameter(torch.randn(shape))


class Products(Case):
    def __init__(self):
        super().__init__()
        self.w, self.b, self.column = parameter(4, 4), parameter(4), parameter(4, 1)

    def examples(self):
        yield torch.randn(4, 4), torch.randn(4, 4)

    def forward(self, x, y):
        return {
            "beta and alpha": torch.addmm(self.b, x, self.w, beta=0.5, alpha=2),
            "alpha and a transpose": torch.addmm(self.b, x, self.w.t(), alpha=2),
            "a bias for each row": torch.addmm(self.column, x, self.w),
            "idle permute": x @ y.permute(0, 1),
            "idle permute of weights": torch.addmm(self.b, x, self.w.permute(-2, -1)),
            "linear of a vector": F.linear(x, self.b),
        }


class Images(Case):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(4, 4, 1) for _ in range(5))
        self.channels_last = nn.Conv2d(4, 4, 3).to(memory_format=torch.channels_last)
        self.slopes = parameter(4)

    def examples(self):
        x = torch.randn(1, 4, 5, 7) * 3
        images = x.flip(1), torch.randn(1, 4, 4, 4)
        yield x, *(image.contiguous(memory_format=torch.channels_last) for image in images)

    def forward(self, x, last, cube):
        a, b, c, d, e = (conv(x) for conv in self.convs)
        resized = {
            f"bilinear by {scale}": F.interpolate(x, scale_factor=scale, mode="bilinear")
            for scale in (1.5, 0.5, 2.0)
        }
        return resized | {
            "softmax after a convolution": a.tanh().softmax(-1),
            "softmax of channels last": last.softmax(-1),
            "after a pool outside": F.avg_pool2d(cube, 3, 1, 1) + self.slopes,
            "two activations": F.hardtanh(b.relu(), -2.0, 2.0),
            "one bound by default": F.hardtanh(c, 0.0, 1.0),
            "infinite bound": F.hardtanh(d, -1.0, math.inf),
            "slice from before the start": e[..., -99:3],
            "divisor": F.avg_pool2d(x, 3, 1, 1, False, False, 9),
            "tanh GELU": F.gelu(x, approximate="tanh"),
            "weights channels last": self.channels_last(x),
            "pool of one image": F.max_pool2d(x[0], 2),
            "PReLU of rows": F.prelu(x[:, :, 0], self.slopes),
            "largest channel": x.max(1).values,
            "NaN as padding": F.pad(x, (1, 1), value=math.nan),
            "shuffled integers": F.pixel_shuffle(x.to(torch.int16), 2),
        }


class SharedWeights(Case):
    def __init__(self):
        super().__init__()
        self.tied, self.conv, self.conv1d = (
            parameter(4, 4, 3, 3),
            nn.Conv2d(4, 4, 1),
            nn.Conv1d(4, 4, 2),
        )
        self.depthwise, self.linear = nn.ConvTranspose2d(4, 4, 2, groups=4), nn.Linear(4, 4)
        self.norms = randomized(
            nn.ModuleList([*(nn.BatchNorm2d(4) for _ in range(3)), nn.BatchNorm1d(4)])
        )
        self.learned = nn.Buffer(torch.randn(4, 4))

    def examples(self):
        for _ in range(2):
            yield (torch.randn(1, 4, 4, 4),)

    def forward(self, x):
        results = {
            "tied": F.conv_transpose2d(F.conv2d(x, self.tied), self.tied),
            "twice in one dimension": self.conv1d(self.conv1d(x[0])),
            "two norms of one layer": self.norms[0](self.conv(x)) * self.norms[1](self.conv(-x)),
            "norm of groups": self.norms[2](self.depthwise(x)),
            "norm of another axis": self.norms[3](self.linear(x[0])),
            "weights that are state": F.linear(x, self.learned),
        }
        self.learned.add_(x[0, 0])
        return results


class Views(Case):
    dynamic_shapes = ({0: Dim.DYNAMIC(max=8)}, {2: Dim.DYNAMIC(max=8)}, None)

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 8)

    def examples(self):
        for size in (4, 8, 3):
            yield torch.randn(size, 4), torch.randn(1, 2, size, 3), torch.randn(6, 1)

    def forward(self, x, image, column):
        y = column.sin()
        return {
            "square at the bound": self.linear(x).view(8, -1).sum(0),
            "not an unsqueeze": column.view(1, 1, 6) + column,
            "not an unsqueeze, merged": column.view(2, 3).abs().view(1, 1, 6) + column,
            "largest of a dynamic axis": image.max(2, keepdim=True).values,
            "original": y,
            "clone": y.clone(),
            "idle permute": column.permute(0, 1),
            "idle permute again": column.permute(0, 1),
        }


class Numbers(Case):
    def __init__(self):
        super().__init__()
        self.mask = nn.Buffer(torch.tensor([0, -math.inf], dtype=torch.float64))

    def examples(self):
        half = torch.tensor([0.25, 2048], dtype=torch.float16)
        yield torch.tensor([100_000, 2**24 + 1]).int(), torch.tensor([5, 2**24]), half

    def forward(self, words, longs, half):
        return {
            "int32 wraps": (words * words).float(),
            "int32 wraps between floats": (half.int() * 2**21).float(),
            "two widths": words > longs,
            "half and integers": half == half.int() + 1,
            "half and a float with no axes": half >= torch.tensor(0.25001),
            "half to an integer power": half ** (words % 2),
            "infinite float64": self.mask.float() + half,
            "half times a large number": half[:1] * 100_000.0,
            "half over a large number": half / 100_000,
            "half times a small number": half * 1e-8 * 1000,
        }


class NearlyRmsNorms(Case):
    def __init__(self):
        super().__init__()
        self.gain, self.epsilon = parameter(4), nn.Buffer(torch.tensor(0.5))

    def examples(self):
        yield torch.randn(3, 4), torch.rand(3, 1)

    def forward(self, x, y):
        def normalized(epsilon, alpha=1):
            return x * torch.add(x.pow(2).mean(-1, keepdim=True), epsilon, alpha=alpha).rsqrt()

        return {
            "alpha": normalized(0.5, alpha=3) * self.gain,
            "epsilon in a buffer": normalized(self.epsilon) * self.gain,
            "epsilon for each row": normalized(y) * self.gain,
            "gain that broadcasts": normalized(0.5) * y[:, None],
        }


def turned_halves(q, k, cos, sin, cut=2):
    """As the Vulkan backend spells it, if `cut` is 2."""
    cos, sin = cos.unsqueeze(1), sin.unsqueeze(1)

    def turned(x):
        head, tail = x[..., :4], x[..., 4:]
        first, second = head[..., :cut], head[..., cut:]
        return torch.cat([head * cos + torch.cat((-second, first), -1) * sin, tail], -1)

    return turned(q), turned(k)


class NearlyRotations(Case):
    def examples(self):
        yield (*torch.randn(2, 1, 3, 3, 6), *torch.randn(2, 8, 4))

    def forward(self, q, k, cos, sin):
        pairs = {
            "as spelled": turned_halves(q, k, cos[2:5], sin[2:5]),
            "another cut": turned_halves(q, k, cos[2:5], sin[2:5], cut=1),
            "other rows": turned_halves(q, k, cos[2:5], sin[1:4]),
            "every other row": turned_halves(q, k, cos[:6:2], sin[:6:2]),
            "heads first": turned_halves(q, k, cos[None, :3].neg(), sin[None, :3].neg()),
        }
        return {f"{name}[{i}]": y for name, pair in pairs.items() for i, y in enumerate(pair)}


class NearlyQuantizedLayers(Case):
    def __init__(self):
        super().__init__()
        importlib.import_module("torchao.quantization.quant_primitives")
        importlib.import_module("torch.ao.quantization.fx._decomposed")
        for index in range(5):
            self.register_buffer(f"levels{index}", integers(8, 8, low=-8, high=8, dtype=torch.int8))
            self.register_buffer(f"scales{index}", torch.rand(8, 1) + 0.1)
            self.register_buffer(
                f"zeros{index}", torch.full((8, 1), int(index == 0), dtype=torch.int8)
            )
        self.bias = parameter(8)

    def examples(self):
        yield (torch.randn(2, 8),)

    def weights(self, index):
        levels, *grid = (getattr(self, f"{name}{index}") for name in ("levels", "scales", "zeros"))
        return torch.ops.torchao.dequantize_affine(levels, [1, 8], *grid, torch.int8, -8, 7)

    def forward(self, x):
        ops, grid = torch.ops.quantized_decomposed, (0.25, 0, -2, 2, torch.int8)
        return {
            "zero points": F.linear(x, self.weights(0)),
            "scaled weights": F.linear(x, self.weights(1) * 2),
            "no transpose": x @ self.weights(2),
            "scaled bias": F.linear(x, self.weights(3), self.bias * 2),
            "viewed input": F.linear(x.repeat(1, 2).view(4, 8), self.weights(4)),
            "rounding": ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *grid), *grid) + x,
        }


class TorchaoLayers(Case):
    """Its weights are tensor subclasses, whose parts get their names only during the export."""

    def __init__(self):
        super().__init__()
        ao = importlib.import_module("torchao.quantization")
        self.linear = nn.Linear(32, 8)
        ao.quantize_(self, ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(16)))

    def examples(self):
        yield (torch.randn(1, 3, 32),)

    def forward(self, x):
        return {"result": self.linear(x)}


class TwoPositions(Case):
    """Two attentions whose caches are written at different positions."""

    def __init__(self):
        super().__init__()
        importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")
        for name in ("keys0", "values0", "keys2", "values2"):
            self.register_buffer(name, torch.randn(1, 4, 1, 8))

    def examples(self):
        for _ in range(2):
            yield tuple(torch.randn(3, 1, 1, 1, 8))

    def attend(self, q, k, v, position):
        keys, values = getattr(self, f"keys{position}"), getattr(self, f"values{position}")
        torch.ops.llama.update_cache(k, keys, position)
        torch.ops.llama.update_cache(v, values, position)
        return torch.ops.llama.custom_sdpa(q, keys, values, position, None, 0.0, True)

    def forward(self, q, k, v):
        return {f"at {position}": self.attend(q, k, v, position).neg() for position in (0, 2)}


BOTH = [Products, Images, SharedWeights, Views, Numbers]
VULKAN = [NearlyRmsNorms, NearlyRotations, NearlyQuantizedLayers, TorchaoLayers, TwoPositions]


@pytest.mark.parametrize(
    ("case", "backend"),
    [(case, "vulkan") for case in BOTH + VULKAN] + [(case, "xnnpack") for case in BOTH],
)
def test_matches_pytorch(case, backend):
    with pteron.load(exported(case(), backend)) as model:
        assert model.methods["forward"].delegate_calls > 0
        assert_matches(model, case())


@pytest.mark.parametrize(
    ("case", "backend", "operator"),
    [
        (NearlyRotations, "vulkan", "apply_rotary_emb_hf"),
        (TorchaoLayers, "vulkan", "q4gsw"),
        (Images, "xnnpack", "resize_bilinear"),
    ],
)
def test_a_sound_call_stays_in_its_blob(case, backend, operator):
    with pteron.load(exported(case(), backend)) as model:
        operators = model.methods["forward"].operators
        assert [found.count for found in operators if operator in found.name] == [1]
