"""What is changed in PyTorch's and ExecuTorch's exporters for as long as an export lasts."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from executorch.exir import tensor as tensor_specs
from executorch.exir.pass_base import map_args
from executorch.exir.passes import memory_format_ops_pass, replace_view_copy_with_view_pass
from executorch.exir.passes.scalar_to_tensor_pass import ScalarToTensorPass
from executorch.exir.passes.sym_to_tensor_pass import SymToTensorPass
from torch._library.fake_impl import FakeImplCtx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, optimization_hint


@contextlib.contextmanager
def patched_exporter() -> Iterator[None]:
    with (
        _without_idle_warnings(),
        _without_rounding_doubles(),
        _without_narrowing_items(),
        _with_linalg_checks_as_assertions(),
        _ordering_data_dependent_strides(),
        # torchvision would tell the trace that `nms` keeps at least two boxes.
        mock.patch.object(FakeImplCtx, "create_unbacked_symint", FakeImplCtx.new_dynamic_size),
        # To split a `map`'s rows, of which only one is wanted, fixes their number.
        mock.patch("executorch.exir.pass_base._unstack_pytree", _first_row),
        mock.patch("torch._export.pass_base._unstack_pytree", _first_row),
    ):
        yield


def _first_row(tensors: list[Any]) -> list[list[Any]]:
    return [[tensor[0] for tensor in tensors]]


@contextlib.contextmanager
def _without_idle_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mutation on a buffer in the model is detected")
        warnings.filterwarnings("ignore", r"`isinstance\(treespec, LeafSpec\)` is deprecated")
        warnings.filterwarnings("ignore", r"The tensor attributes? \S*_flat_weights")
        yield


def _without_rounding_doubles() -> Any:
    """The exporter makes a float32 tensor of a number, even beside float64."""
    make_tensors = ScalarToTensorPass.call_operator

    def widen(number: Any, declared: Any) -> Any:
        if not isinstance(number, float) or not isinstance(declared.type, torch.TensorType):
            return number
        with torch.utils._python_dispatch._disable_current_modes():
            return torch.tensor(number, dtype=torch.float64)

    def call_operator(self: Any, operator: Any, args: Any, kwargs: Any, meta: Any) -> Any:
        dtypes = {getattr(getattr(each, "data", None), "dtype", None) for each in args}
        if dtypes & {torch.float64, torch.complex128}:
            self._modified = True
            args, kwargs = map_args(operator, widen, args, kwargs)
        return make_tensors(self, operator, args, kwargs, meta)

    return mock.patch.object(ScalarToTensorPass, "call_operator", call_operator)


def _without_narrowing_items() -> Any:
    """The exporter makes a 32-bit tensor of what `item()` gives, even beside one of 64 bits."""
    make_tensors = SymToTensorPass.call_operator

    def call_operator(self: Any, operator: Any, args: Any, kwargs: Any, meta: Any) -> Any:
        dtypes = {getattr(getattr(each, "data", None), "dtype", None) for each in args}

        def widen(number: Any, declared: Any) -> Any:
            symbol = getattr(number, "data", None)
            wide = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64}.get(type(symbol))
            if not (wide and isinstance(declared.type, torch.TensorType)) or not (
                dtypes & {wide, torch.float64} and free_unbacked_symbols(symbol)
            ):
                return number
            self._modified = True
            make = torch.ops.aten.scalar_tensor.default
            return make_tensors(self, make, (number,), {"dtype": wide}, meta)

        return make_tensors(self, operator, *map_args(operator, widen, args, kwargs), meta)

    return mock.patch.object(SymToTensorPass, "call_operator", call_operator)


@contextlib.contextmanager
def _ordering_data_dependent_strides() -> Iterator[None]:
    """The exporter cannot tell the strides of `x[:, mask]` apart, since the first could be 0."""
    find_order = tensor_specs.dim_order_from_stride

    def dim_order_from_stride(strides: Any, *sizes: Any) -> Any:
        if free_unbacked_symbols(strides):
            return find_order([optimization_hint(stride, fallback=2) for stride in strides])
        return find_order(strides, *sizes)

    with contextlib.ExitStack() as patches:
        for user in (tensor_specs, memory_format_ops_pass, replace_view_copy_with_view_pass):
            patch = mock.patch.object(user, "dim_order_from_stride", dim_order_from_stride)
            patches.enter_context(patch)
        yield


def _with_linalg_checks_as_assertions() -> Any:
    """The exporter cannot emit PyTorch's own check of a factorization."""

    def check(info: Any, api_name: str, *, is_matrix: bool) -> None:
        kind = "positive-definite" if "cholesky" in api_name else "not singular"
        torch._assert_async((info == 0).all(), f"{api_name} needs a matrix that is {kind}")

    kernels = torch.ops.aten._linalg_check_errors.default.py_kernels
    return mock.patch.dict(kernels, {torch._C.DispatchKey.CompositeImplicitAutograd: check})
