"""Seeded programs of several operators, with varied arguments, dtypes, layouts and sizes."""

import random
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.export import Dim

import random_steps
from harness import Case
from random_steps import FLOATS, INTEGERS, MAKERS
from tolerances import TOLERANCES

FLOWS = {"undelegated": None, "vulkan": "vulkan", "xnnpack": "xnnpack"}
# A dynamic axis has these sizes in turn. The first is exported, and static axes have it too.
DYNAMIC_SIZES = (6, 8, 5)


@dataclass(eq=False)
class Value:
    """An input, a constant or a step's result, as PyTorch gives it in each run."""

    runs: list[torch.Tensor]
    precise: list[torch.Tensor]  # The same, computed in float64.
    is_exact: bool = True
    is_constant: bool = False
    name: str = ""
    function: object = None
    operands: tuple = ()


def widened(x):
    return x.double() if x.is_floating_point() else x


def given(runs, **facts) -> Value:
    return Value(runs, [widened(x) for x in runs], **facts)


def is_comparable(value: Value) -> bool:
    """Whether a result is small, and so little moved by rounding that a difference is a fault."""
    shapes = [x.shape for x in value.runs]
    if any(len(set(sizes)) > 1 and min(sizes) < 2 for sizes in zip(*shapes, strict=True)):
        return False  # PyTorch exports a dynamic size as 2 or more.
    for x, precise in zip(value.runs, value.precise, strict=True):
        if not 0 < x.numel() <= 4096 or x.dim() > 5:
            return False
        largest = x.double().abs().max()
        error = (x.double() - precise.double()).abs().max()
        if not (largest < 1e6 or x.dtype == torch.int32):
            return False
        if not error <= TOLERANCES.get(x.dtype, [0])[0] / 3 * largest:
            return False
    return True


class Draw(random.Random):
    """The choices that make one program. Each step is tried in PyTorch as it is drawn."""

    def __init__(self, seed):
        super().__init__(seed)
        self.generator = torch.Generator().manual_seed(seed)
        shape = [
            self.pick(1, 2, 3, 4, 4, 6, 7) for _ in range(self.pick(1, 2, 2, 3, 3, *[4] * 7, 5))
        ]
        if len(shape) > 2:
            shape[0] = self.pick(1, 1, 2)  # Vulkan takes a convolution only of one image.
        self.dynamic_axes = [self.randrange(len(shape))] if self.random() < 0.3 else []
        dtype = self.pick(*[torch.float32] * 16, torch.float16, *FLOATS, *INTEGERS, torch.int32)
        self.inputs = [self.input(shape, dtype), self.input(shape, self.pick(dtype, dtype, None))]
        self.constants, self.steps = [], []
        length = self.randint(3, 6)
        with warnings.catch_warnings(action="ignore"):
            while len(self.steps) < length:
                self.try_step()
        read = {operand for step in self.steps for operand in step.operands}
        self.outputs = [step for step in self.steps if step not in read or self.random() < 0.15]

    def try_step(self):
        is_chained = self.steps and self.random() < 0.8
        self.operand = self.steps[-1] if is_chained else self.choice(self.inputs + self.steps)
        make = self.choice(MAKERS)
        try:
            made = make(self, self.operand.runs[0])
            function, *others = made if isinstance(made, tuple) else (made,)
            operands = self.operand, *others
            runs = [function(*run) for run in zip(*(v.runs for v in operands), strict=True)]
            precise = [function(*run) for run in zip(*(v.precise for v in operands), strict=True)]
        except (RuntimeError, LookupError, ValueError, TypeError, AttributeError, AssertionError):
            return
        keeps_shape = [x.shape == y.shape for x, y in zip(self.operand.runs, runs, strict=True)]
        if keeps_shape[0] and not all(keeps_shape):
            return  # PyTorch would fix the dynamic size at the example's.
        is_exact = all(operand.is_exact for operand in operands)
        if make.jumps and not is_exact:
            return
        is_exact &= not (make.rounds and runs[0].is_floating_point())
        step = Value(runs, [widened(x) for x in precise], is_exact, False, make.__name__)
        step.function, step.operands = function, operands
        if is_comparable(step):
            self.steps.append(step)

    def pick(self, *options):
        return self.choice(options)

    def sizes(self, count, *options):
        return self.choices(options, k=count)

    def axis(self, x):
        return self.randrange(-x.dim(), x.dim())

    def fixed_axis(self, x):
        return self.choice([axis for axis in range(-x.dim(), x.dim()) if self.is_fixed(x, axis)])

    def is_fixed(self, x, axes=slice(None)):
        return all(run.shape[axes] == x.shape[axes] for run in self.operand.runs)

    def tensor(self, shape, dtype):
        """Multiples of an eighth, which every float type holds, and which often tie."""
        whole = torch.randint(-20, 21, shape, generator=self.generator)
        return (whole / 8 if dtype.is_floating_point else whole).to(dtype)

    def input(self, shape, dtype) -> Value:
        dtype = dtype or self.pick(*FLOATS, *INTEGERS, torch.bool)
        is_channels_last = len(shape) == 4 and self.random() < 0.25
        layout = torch.channels_last if is_channels_last else torch.contiguous_format
        shapes = [
            [size if axis in self.dynamic_axes else fixed for axis, fixed in enumerate(shape)]
            for size in DYNAMIC_SIZES
        ]
        return given([self.tensor(s, dtype).contiguous(memory_format=layout) for s in shapes])

    def constant(self, tensor) -> Value:
        self.constants.append(given([tensor] * len(DYNAMIC_SIZES), is_constant=True))
        return self.constants[-1]

    def weight(self, x, *shape, scale=1) -> Value:
        """A constant of `x`'s dtype, which may be tied to an earlier step's."""
        used = [v for step in self.steps for v in step.operands if v.is_constant]
        tied = [v for v in used if (v.runs[0].shape, v.runs[0].dtype) == (shape, x.dtype)]
        if tied and self.random() < 0.5:
            return self.choice(tied)
        tensor = (self.tensor(shape, x.dtype) * scale).to(x.dtype)
        if len(shape) == 4 and self.random() < 0.15:
            tensor = tensor.contiguous(memory_format=torch.channels_last)
        return self.constant(tensor)

    def partner(self, x) -> Value:
        """A second operand: an earlier value of the same shape, or a constant that broadcasts."""
        earlier = [v for v in self.inputs + self.steps if v.runs[0].shape == x.shape]
        if self.random() < 0.6:
            return self.choice(earlier)
        return self.weight(x, *(self.pick(1, n) for n in x.shape[self.randint(0, x.dim()) :]))


class RandomProgram(nn.Module):
    def __init__(self, seed):
        super().__init__()
        self.seed, self.draw = seed, Draw(seed)
        read = {operand for step in self.draw.steps for operand in step.operands}
        self.constants = [value for value in self.draw.constants if value in read]
        for index, value in enumerate(self.constants):
            self.register_buffer(f"constant{index}", value.runs[0])

    def forward(self, *inputs):
        values = dict(zip(self.draw.inputs, inputs, strict=True))
        values |= {value: getattr(self, f"constant{i}") for i, value in enumerate(self.constants)}
        results = {}
        for index, step in enumerate(self.draw.steps):
            values[step] = step.function(*(values[operand] for operand in step.operands))
            if step in self.draw.outputs:
                results[f"seed {self.seed}, step {index} ({step.name})"] = values[step]
        return results


class RandomPrograms(Case):
    """Independent programs, side by side so that they share the cost of an export."""

    def __init__(self, seeds):
        super().__init__()
        self.programs = nn.ModuleList(RandomProgram(seed) for seed in seeds)
        size = Dim.DYNAMIC(min=min(DYNAMIC_SIZES), max=max(DYNAMIC_SIZES))
        draws = [program.draw for program in self.programs]
        shapes = [dict.fromkeys(draw.dynamic_axes, size) for draw in draws for _ in draw.inputs]
        self.dynamic_shapes = {"inputs": tuple(shapes)}

    def extra_repr(self):
        """Part of the key of a cached export."""
        steps = zlib.crc32(Path(random_steps.__file__).read_bytes())
        return f"seeds={[program.seed for program in self.programs]}, steps={steps}"

    def examples(self):
        inputs = [value for program in self.programs for value in program.draw.inputs]
        yield from zip(*(value.runs for value in inputs), strict=True)

    def forward(self, *inputs):
        results = {}
        for index, program in enumerate(self.programs):
            results |= program(*inputs[2 * index : 2 * index + 2])
        return results
