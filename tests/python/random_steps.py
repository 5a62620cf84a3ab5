"""The operators that random programs are made of, with random arguments.

A maker looks at an operand and returns a function of it, followed by the function's further
operands. It need not be careful: a step that PyTorch refuses is drawn again.
"""

import functools
import math

import torch
from torch.nn import functional as F

MAKERS = []
FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


def maker(weight=1, *, rounds=True, jumps=False):
    """`rounds` if results can differ in their last bits, and `jumps` if it would magnify that."""

    def register(make):
        make.rounds, make.jumps = rounds, jumps
        MAKERS.extend([make] * weight)
        return make

    return register


def bound(function, *args, **kwargs):
    return lambda *operands: function(*operands, *args, **kwargs)


@maker(4)
def smooth(d, x):
    return d.pick(
        *(torch.sigmoid, torch.tanh, torch.sin, torch.cos, torch.exp, torch.erf, torch.square),
        *(F.silu, F.hardswish, F.hardsigmoid, F.softplus, F.selu, F.mish, F.gelu),
        bound(F.gelu, approximate="tanh"),
        bound(d.pick(F.elu, F.celu, F.leaky_relu), d.pick(0.01, 0.5, 1.0, 2.0)),
        bound(torch.pow, d.pick(2, 3, 2.0)),
        *(lambda x, f=f: f(x.abs() + 0.5) for f in (torch.log, torch.sqrt, torch.rsqrt)),
    )


@maker(5, rounds=False)
def clamp(d, x):
    low, high = d.pick(-2, -1.0, -0.5, 0.0, 0.25), d.pick(0.5, 1.0, 2, 6.0, math.inf)
    return d.pick(
        *(torch.relu, torch.relu, F.relu6, F.hardtanh, torch.abs, torch.neg),
        bound(F.hardtanh, low, high),
        bound(torch.clamp, *d.pick((low, high), (low, None), (None, high), (1, -1))),
    )


@maker(rounds=False, jumps=True)
def rounding(d, x):
    return d.pick(torch.floor, torch.ceil, torch.round, torch.trunc, torch.sign, F.hardshrink)


@maker(6)
def arithmetic(d, x):
    function = d.pick(
        *(torch.add, torch.sub, torch.mul, torch.mul, torch.minimum, torch.maximum),
        bound(d.pick(torch.add, torch.sub), alpha=d.pick(2, -1, 0.5)),
        lambda x, y: x / (y.abs() + 1),
        lambda x, y: F.silu(x) * y,
        lambda x, y: (x.abs() + 1) ** y,
    )
    return function, d.partner(x)


@maker(2)
def with_number(d, x):
    number = d.pick(2, -3, 1, 0.5, 1.0, -0.3, 7e4, 100_003)
    return d.pick(
        *(bound(f, number) for f in (torch.add, torch.sub, torch.mul, torch.div, torch.rsub)),
        lambda x: x * x.shape[0],
    )


@maker(rounds=False, jumps=True)
def whole_division(d, x):
    divide = d.pick(
        torch.remainder, torch.fmod, bound(torch.div, rounding_mode=d.pick("floor", "trunc"))
    )
    return bound(divide, d.pick(2, -4, 0.5))


@maker(2, rounds=False, jumps=True)
def comparison(d, x):
    compare = d.pick(torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge)
    return d.pick(
        bound(compare, d.pick(0, 1, 0.5, -1.5)),
        (compare, d.partner(x)),
        (lambda x, y: torch.where(compare(x, y), x, y), d.partner(x)),
        lambda x: x.masked_fill(compare(x, 0), 3),
        (d.pick(torch.logical_and, torch.logical_or, torch.bitwise_xor), d.partner(x)),
    )


@maker(2, rounds=False, jumps=True)
def cast(d, x):
    # A float that an integer type cannot hold has no defined result.
    integers = INTEGERS[:3] if x.is_floating_point() else INTEGERS
    return bound(torch.Tensor.to, d.pick(torch.float32, torch.bool, *FLOATS, *integers))


@maker(3, rounds=False)
def copy(d, x):
    layout = d.pick(torch.contiguous_format, torch.channels_last)
    return d.pick(
        torch.clone,
        bound(torch.clone, memory_format=layout),
        bound(torch.Tensor.contiguous, memory_format=layout),
        bound(torch.Tensor.to, memory_format=layout),
        bound(torch.permute, list(range(x.dim()))),
        lambda x: x.expand(x.shape),
        lambda x: x.view(x.shape),
    )


@maker(3, rounds=False)
def permute(d, x):
    order = [axis - d.pick(0, x.dim()) for axis in d.sample(range(x.dim()), x.dim())]
    return d.pick(bound(torch.permute, order), bound(torch.transpose, d.axis(x), d.axis(x)))


@maker(4, rounds=False)
def reshape(d, x):
    sizes = d.sample([*x.shape, *[1] * d.pick(0, 1)], x.dim()) if x.dim() else [1]
    sizes[d.randrange(len(sizes))] = -1
    order = d.sample(range(x.dim() + 1), x.dim() + 1)
    return d.pick(
        bound(torch.reshape, sizes if d.is_fixed(x) else [-1, x.shape[d.fixed_axis(x)]]),
        lambda x: x.reshape([(*x.shape, 1)[axis] for axis in order]),
        bound(torch.flatten, d.axis(x)),
        bound(torch.unsqueeze, d.pick(-1, d.axis(x))),
        bound(torch.squeeze, d.fixed_axis(x)),
    )


@maker(3, rounds=False)
def part(d, x):
    axis = d.fixed_axis(x)
    span = slice(d.pick(None, 1, 2, -2, -99), d.pick(None, -1, 3, 99), d.pick(1, 1, 1, 2))
    indices = d.constant(torch.tensor([d.randrange(x.shape[axis]) for _ in range(3)]))
    return d.pick(
        lambda x: x[(*[slice(None)] * (axis % x.dim()), span)],
        lambda x: x[(*[slice(None)] * (axis % x.dim()), span)],
        bound(torch.select, axis, d.pick(0, 1, -1)),
        lambda x: x.split(2, axis)[-1],
        (lambda x, indices: x.index_select(axis, indices), indices),
        (lambda x, indices: x[(*[slice(None)] * (axis % x.dim()), indices)], indices),
        bound(torch.flip, [d.axis(x)]),
    )


@maker(3, rounds=False)
def join(d, x):
    axis, picks = d.axis(x), [0, 1, *d.choices((0, 1), k=d.pick(0, 0, 1, 4))]
    function = d.pick(torch.cat, torch.cat, torch.stack)
    return (lambda *pair: function([pair[i] for i in picks], axis)), d.partner(x)


@maker(2, rounds=False)
def enlarge(d, x):
    widths = [d.pick(0, 1, 2) for _ in range(2 * d.randint(1, 3))]
    return d.pick(
        bound(F.pad, widths, value=d.pick(None, 1.5, -2)),
        bound(F.pad, [-1, *widths[1:]]),
        bound(F.pad, widths, mode=d.pick("reflect", "replicate", "circular")),
        bound(torch.Tensor.repeat, [d.pick(1, 2) for _ in range(x.dim())]),
        bound(d.pick(F.pixel_shuffle, F.pixel_unshuffle), 2),
    )


@maker(3)
def reduction(d, x):
    axes = d.pick([d.axis(x)], [d.axis(x), d.axis(x)], [-1, -2], [2, 3], None)
    axis, keepdim = d.axis(x), d.pick(True, True, False)
    return d.pick(
        bound(d.pick(torch.sum, torch.mean, torch.mean, torch.amax, torch.amin), axes, keepdim),
        bound(torch.var, axes, correction=d.pick(0, 1), keepdim=keepdim),
        lambda x: x.max(axis, keepdim).values,
        bound(torch.cumsum, axis),
    )


@maker(rounds=False, jumps=True)
def search(d, x):
    return bound(d.pick(torch.argmax, torch.argmin, torch.any), d.axis(x), d.pick(True, False))


@maker(3)
def softmax(d, x):
    return bound(d.pick(torch.softmax, torch.softmax, torch.log_softmax), d.pick(-1, d.axis(x)))


@maker(5)
def product(d, x):
    depth, width = x.shape[-1], d.pick(x.shape[-1], 1, 3, 4)
    weight = functools.partial(d.weight, x, scale=depth**-0.5)
    view = d.pick(torch.t, bound(torch.permute, (0, 1)), lambda w: w, lambda w: w * 2)
    bias = d.weight(x, *d.pick([width], [width], [1], [1, width], [*x.shape[:1], 1]))
    scale = None if d.is_fixed(x, -1) else 0.5  # ExecuTorch cannot store the root of a size.
    scales = d.pick({}, {"beta": 0.5}, {"alpha": 2}, {"beta": 0, "alpha": -1})
    return d.pick(
        (F.linear, weight(width, depth)),
        (F.linear, weight(width, depth), d.weight(x, width)),
        (lambda x, w, b: F.linear(x, view(w), b), weight(width, depth), bias),
        (lambda x, w: x @ view(w), weight(depth, width)),
        (lambda x, w, b: torch.addmm(b, x, view(w), **scales), weight(depth, width), bias),
        (lambda x, y: x @ y.mT, d.partner(x)),
        (lambda x, y: F.scaled_dot_product_attention(x, y, y, scale=scale), d.partner(x)),
    )


@maker(8)
def convolution(d, x):
    rank, channels = x.dim() - 2, x.shape[1]
    groups = d.pick(1, 1, channels, math.gcd(channels, 2))
    outputs = d.pick(channels, groups, 2 * groups)
    kernel = d.sizes(rank, 1, 2, 3)
    options = {"stride": d.sizes(rank, 1, 1, 2), "dilation": d.sizes(rank, 1, 1, 2)}
    options |= {"padding": d.sizes(rank, 0, 1, 2), "groups": groups}
    if d.random() < 0.3:
        name, shape = f"conv_transpose{rank}d", (channels, outputs // groups)
        options["output_padding"] = [d.randrange(stride) for stride in options["stride"]]
    else:
        name, shape = f"conv{rank}d", (outputs, channels // groups)
        options |= d.pick({}, {}, {}, {"padding": "same", "stride": 1})
    weight = d.weight(x, *shape, *kernel, scale=(shape[1] * math.prod(kernel)) ** -0.5)
    return bound(getattr(F, name), **options), weight, *d.pick([], [d.weight(x, outputs)])


@maker(4)
def pool(d, x):
    rank = d.pick(2, 2, x.dim() - 2 if d.is_fixed(x, -1) else 2)  # max_pool1d fixes its length.
    kernel = d.sizes(rank, 1, 2, 3)
    window = kernel, d.sizes(rank, 1, 2, 3), [d.randint(0, size // 2) for size in kernel]
    # PyTorch ties a program to the example's side of a rounding.
    ceil_mode = d.is_fixed(x) and d.pick(True, False)
    divisor = d.pick([], [], [math.prod(kernel)], [5])
    return d.pick(
        bound(getattr(F, f"max_pool{rank}d"), *window, d.pick(1, 1, 2), ceil_mode=ceil_mode),
        bound(getattr(F, f"avg_pool{rank}d"), *window, ceil_mode, d.pick(True, False), *divisor),
        bound(F.adaptive_avg_pool2d, d.pick(1, 2, (3, 1)) if d.is_fixed(x) else 1),
    )


@maker(2)
def resize(d, x):
    modes = {3: ["linear"], 4: ["bilinear", "bilinear", "bilinear", "bicubic"]}[x.dim()]
    mode = d.pick("nearest", *modes)
    scales = d.sizes(x.dim() - 2, 2.0, 1.5, 0.5, 1.1) if d.is_fixed(x) else 2.0
    target = d.pick({"size": d.sizes(x.dim() - 2, 1, 4, 7)}, {"scale_factor": scales})
    corners = None if mode == "nearest" else d.pick(True, False, False)
    return bound(F.interpolate, mode=mode, align_corners=corners, **target)


@maker(4)
def batch_norm(d, x):
    channels = x.shape[1]
    variance = d.constant((d.tensor([channels], torch.float32).abs() + 0.5).to(x.dtype))
    affine = [d.weight(x, channels) for _ in range(d.pick(0, 1, 2, 2, 2))]
    return bound(F.batch_norm, eps=d.pick(1e-5, 0.5)), d.weight(x, channels), variance, *affine


@maker(3)
def layer(d, x):
    last, channels = x.shape[-d.pick(1, 1, 2) :], x.shape[1]
    alpha, epsilon = d.pick(1, 1, 3), d.pick(1e-5, 0.5, 1)

    def rms_norm(x, gain, epsilon=epsilon):
        return x * torch.add(x.pow(2).mean(-1, keepdim=True), epsilon, alpha=alpha).rsqrt() * gain

    return d.pick(
        (lambda x, w: F.layer_norm(x, w.shape, w, w, epsilon), d.weight(x, *last)),
        (lambda x, w: F.rms_norm(x, w.shape, w, epsilon), d.weight(x, *last)),
        (lambda x, w: F.group_norm(x, math.gcd(channels, 2), w, w), d.weight(x, channels)),
        (rms_norm, d.pick(d.weight(x, x.shape[-1]), d.partner(x))),
        (rms_norm, d.weight(x, x.shape[-1]), d.constant(torch.full(d.pick((), last), 0.25))),
        (F.prelu, d.weight(x, d.pick(1, channels))),
    )
