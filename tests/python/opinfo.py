"""Runs PyTorch's own operator samples through `pteron.export`, and lists each operator's result.

A pair is an operator and a dtype. It is right if each of its samples that exports gives PyTorch's
answer, and the run fails if any pair is wrong.
"""

import argparse
import collections
import itertools
import logging
import multiprocessing
import os
import re
import sys
import warnings
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

import pteron
import pteron._lowering  # Once, before the workers fork.
import quick_exports  # noqa: F401

SAMPLES = 6
SECONDS_FOR_A_PAIR = 240
OPERATORS = {f"{op.name}.{op.variant_test_name}".rstrip("."): op for op in op_db}

# Where PyTorch leaves part of the answer open, only the rest is compared.
UNSET_VALUES = re.compile(
    r"empty|^rand|bernoulli|normal|uniform|cauchy|exponential|geometric|multinomial|dropout|rrelu"
    r"|^resize|fractional|svd_lowrank|pca_lowrank"
)
OPEN_SIGNS = re.compile(r"svd$|eigh$")
OPEN_TIES = re.compile(r"^(topk|kthvalue|mode|median|nanmedian|sort)$")


class Samples(torch.nn.Module):
    """Applies an operator to several samples, whose tensors are the inputs."""

    def __init__(self, operator, samples):
        super().__init__()
        self.operator = operator
        given = [(sample.input, sample.args, sample.kwargs) for sample in samples]
        self.leaves, self.structure = pytree.tree_flatten(given)

    def inputs(self):
        return tuple(x.detach().clone().contiguous() for x in self.leaves if torch.is_tensor(x))

    def forward(self, *tensors):
        rest = iter(tensors)
        leaves = [next(rest) if torch.is_tensor(x) else x for x in self.leaves]
        calls = pytree.tree_unflatten(leaves, self.structure)
        return [pytree.tree_leaves(self.operator(x, *args, **named)) for x, args, named in calls]


def prepare(name, dtype, folder):
    """Exports the samples together, which is quick, or else one by one."""
    torch.manual_seed(0)
    samples = list(itertools.islice(OPERATORS[name].sample_inputs("cpu", dtype), 200))
    samples = [sample for sample in samples if not sample.kwargs.get("dropout_p")]
    samples = samples[:: max(1, -(-len(samples) // SAMPLES))]
    for number, group in enumerate([samples, *([sample] for sample in samples[:3])]):
        module = Samples(OPERATORS[name].op, group)
        try:
            expected = module(*module.inputs())
            pteron.export(module, module.inputs(), folder / f"{number}.pte")
            torch.save((module.inputs(), expected), folder / f"{number}.pt")
        except Exception as error:
            (folder / "why").write_text(str(error))
        else:
            if number == 0:
                return


def compare(name, got, want, place):
    if place and name.endswith("flash_attention_for_cpu"):
        return None  # The exporter puts another tensor in the place of one that serves gradients.
    if not torch.is_tensor(want):
        return torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-5)
    got, want = torch.as_tensor(got), want.detach().resolve_conj()
    if want.is_complex():
        want = torch.view_as_real(want)
    if want.dtype == torch.bfloat16:
        want = want.float()
    if UNSET_VALUES.search(name) or (place and OPEN_TIES.search(name)):
        got, want = torch.zeros_like(got), torch.zeros_like(want)
    elif OPEN_SIGNS.search(name) and want.dim() > 1:
        size = min(want.shape[-2:]) if name.endswith("eigh") else 1
        got, want = got[..., :size, :size].abs(), want[..., :size, :size].abs()
    if not want.is_floating_point():
        return torch.testing.assert_close(got, want)
    tolerance = {torch.float16: 2**-9, torch.float64: 1e-11}.get(want.dtype, 1e-4)
    scale = float(want[want.isfinite()].abs().median().nan_to_num())
    return torch.testing.assert_close(
        got, want, rtol=tolerance, atol=tolerance * max(scale, 0.1), equal_nan=True
    )


def check(name, dtype, cache):
    folder = cache / f"{name}-{dtype}"
    if not folder.exists():
        folder.mkdir(parents=True)
        prepare(name, getattr(torch, dtype), folder)
    files = sorted(folder.glob("*.pt"))
    if not files:
        return "unexported", (folder / "why").read_text()
    refusal = None
    for file in files:
        inputs, expected = torch.load(file, weights_only=False)
        try:
            outputs = pteron.load(file.with_suffix(".pte")).run(*inputs)
        except pteron.Error as error:
            refusal = str(error)
            continue
        # The new values of inputs that were changed come first.
        outputs = iter(outputs[len(outputs) - sum(map(len, expected)) :])
        for number, results in enumerate(expected):
            for place, want in enumerate(results):
                try:
                    compare(name, next(outputs), want, place)
                except AssertionError as error:
                    return "wrong", f"sample {number}, result {place}: {error}"
    return ("refused", refusal) if refusal else ("right", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only operators that match it")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "int64"])
    parser.add_argument("--exports", type=Path, required=True, help="a folder to keep them in")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    pairs = [
        (name, dtype)
        for name, operator in OPERATORS.items()
        for dtype in options.dtypes
        if re.search(options.pattern, name)
        and getattr(torch, dtype) in operator.supported_dtypes("cpu")
    ]
    counts = collections.Counter()
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        pending = [pool.apply_async(check, (*pair, options.exports)) for pair in pairs]
        for (name, dtype), result in zip(pairs, pending, strict=True):
            try:
                verdict, detail = result.get(SECONDS_FOR_A_PAIR)
            except Exception as error:
                verdict, detail = "wrong", repr(error)
            counts[verdict] += 1
            print(f"{verdict:<10} {name} {dtype}  {' '.join(detail.split())[:240]}", flush=True)
    exported = counts.total() - counts["unexported"]
    print(f"{dict(counts)}: {counts['right'] / max(exported, 1):.1%} of exported pairs are right")
    return bool(counts["wrong"])


if __name__ == "__main__":
    sys.exit(main())
