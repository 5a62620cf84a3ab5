"""How far a result may lie from PyTorch's."""

import numpy as np
import torch

# Each element may be off by the first times its own size, plus the second times the median size.
# The absolute part is for sums whose terms cancel. Other dtypes must be equal.
TOLERANCES = {
    torch.float64: (2**-40, 2**-43),
    torch.float32: (1e-4, 3e-5),
    torch.float16: (2**-9, 2**-9),
    torch.bfloat16: (2**-6, 2**-6),
}


def are_close(got, want, relative: float, absolute: float):
    sizes = np.abs(want[np.isfinite(want) & (want != 0)]).astype(np.float64)
    typical, largest = (np.median(sizes), sizes.max()) if sizes.size else (0, 0)
    within_own = np.isclose(got, want, rtol=relative, atol=absolute * typical, equal_nan=True)
    return within_own & np.isclose(got, want, rtol=0, atol=relative * largest, equal_nan=True)


def difference(got, want) -> str | None:
    """Says how an output differs from PyTorch's, if it does."""
    if not torch.is_tensor(want):
        return None if type(got) is type(want) and got == want else f"{got!r}, expected {want!r}"
    tolerance = TOLERANCES.get(want.dtype)
    want = (want.float() if want.dtype == torch.bfloat16 else want).numpy(force=True)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    right = got == want if tolerance is None else are_close(got, want, *tolerance)
    if right.all():
        return None
    first = tuple(int(i) for i in np.argwhere(~right)[0])
    return (
        f"{np.count_nonzero(~right)} of {list(want.shape)} wrong; "
        f"at {list(first)} is {got[first]}, expected {want[first]}"
    )


def assert_outputs(outputs: list, expected: dict, context=""):
    """Reports every wrong output at once, by name."""
    __tracebackhide__ = True
    assert len(outputs) == len(expected)
    wrong = [
        f"  {name}: {problem}"
        for got, (name, want) in zip(outputs, expected.items(), strict=True)
        if (problem := difference(got, want))
    ]
    if wrong:
        heading = f"{len(wrong)} of {len(expected)} outputs differ from PyTorch's{context}:"
        raise AssertionError("\n".join([heading, *wrong]))
