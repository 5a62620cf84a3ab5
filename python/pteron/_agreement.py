"""Whether two exported programs give the same results and state, on the CPU."""

from typing import Any

import torch
from torch.utils import _pytree as pytree


def agree(program: Any, reference: Any, args: tuple[Any, ...]) -> bool:
    """Both are functional. Inputs and state are disturbed, since zeros would hide a difference.

    Other integers may be no valid input, so they count only if the reference takes them.
    """
    for flips_integers in (False, True):
        try:
            expected = _results(reference, args, flips_integers)
        except (IndexError, RuntimeError):
            return flips_integers
        results = _results(program, args, flips_integers)
        if not all(_is_close(*pair) for pair in zip(results, expected, strict=True)):
            return False
    return True


def _results(program: Any, args: tuple[Any, ...], flips_integers: bool) -> Any:
    """The new state and the outputs, without PyTorch's check of the sizes."""
    generator = torch.Generator().manual_seed(0)

    def disturbed(x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return x
        if x.is_floating_point() or x.is_complex():
            return (x + torch.rand(x.shape, generator=generator).to(x.dtype)).contiguous()
        return (x ^ x.new_tensor(flips_integers)).contiguous()

    signature = program.graph_signature
    given = iter([disturbed(leaf) for leaf in pytree.tree_leaves(args)])
    stored = program.state_dict | program.constants
    stored |= {
        name: disturbed(stored[name]) for name in sorted(signature.buffers_to_mutate.values())
    }
    specs = signature.input_specs
    with torch.random.fork_rng(devices=[]):
        return program.graph_module(*(stored[s.target] if s.target else next(given) for s in specs))


def _is_close(result: Any, expected: Any) -> bool:
    if not isinstance(expected, torch.Tensor):
        return bool(result == expected)
    if result.shape != expected.shape or not expected.is_floating_point() or not expected.numel():
        return bool(torch.equal(result, expected))
    largest = expected.nan_to_num(0, 0, 0).abs().max().item()
    tolerance = max(1e-4, 8 * torch.finfo(expected.dtype).eps) * largest
    return bool(torch.allclose(result, expected, rtol=0, atol=tolerance, equal_nan=True))
