"""Runs the tests of ExecuTorch's backend suite on Pteron, more strictly than its own runner does.

That runner allows an error of 0.1, runs a dynamic case at one shape, and passes a case with nothing
delegated unrun. This one takes its place as the `test_runner` fixture.
"""

import contextlib
import hashlib
import importlib
import pkgutil
import unittest.mock
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils import _pytree as pytree

import in_executorch
import pteron

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "suite-exports"
# The last runs the files of "vulkan" in ExecuTorch's runtime, with Pteron as its backend.
FLOWS = ("undelegated", "vulkan", "xnnpack", "hosted")
TOLERANCE = 1e-3  # Of the largest expected value.


def suite_tests(part: str) -> dict:
    """The tests of "operators" or "models", by name, including those that the suite skips."""
    package = importlib.import_module(f"executorch.backends.test.suite.{part}")
    tests = {}
    for file in pkgutil.iter_modules(package.__path__):
        with unittest.mock.patch("unittest.skip", lambda reason: lambda kept: kept):
            module = importlib.import_module(f"{package.__name__}.{file.name}")
        for name, test in vars(module).items():
            if name.startswith("test_") and callable(test):
                tests[f"{file.name}__{name.removeprefix('test_')}"] = test
    return tests


def partitioners(flow: str) -> list:
    if flow == "vulkan":
        from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

        import pteron._vulkan_partitioner  # noqa: F401  It caches the backend's patterns.

        return [VulkanPartitioner()]
    if flow == "xnnpack":
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        return [XnnpackPartitioner()]
    return []


def export(model, inputs, dynamic_shapes, flow: str) -> bytes:
    """With ExecuTorch's own calls, as the files that people already have were made."""
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

    edge = to_edge_transform_and_lower(
        torch.export.export(model, copies(inputs), dynamic_shapes=dynamic_shapes),
        partitioner=partitioners(flow),
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return edge.to_executorch().buffer


def copies(inputs) -> tuple:
    return pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(), tuple(inputs))


def fingerprint(model, inputs) -> str:
    digest = hashlib.sha256(f"{version('executorch')} {torch.__version__} {model}".encode())
    for tensor in (*model.state_dict().values(), *pytree.tree_leaves(inputs)):
        digest.update(np.ascontiguousarray(torch.as_tensor(tensor).detach()).data)
    return digest.hexdigest()[:16]


def sizes_allowed(dim) -> list[int]:
    if root := getattr(dim, "root", None):
        return [dim.fn(size) for size in sizes_allowed(root)]
    return list(range(dim.min, dim.max + 1))


def shrunk(inputs, dynamic_shapes) -> tuple:
    """The inputs, with each dynamic axis cut by a tenth or a little more."""
    specs = dynamic_shapes.values() if isinstance(dynamic_shapes, dict) else dynamic_shapes
    smaller = []
    for x, dims in zip(inputs, specs, strict=True):
        for axis, dim in dims.items():
            x = x.narrow(axis, 0, max(n for n in sizes_allowed(dim) if n <= 0.9 * x.shape[axis]))
        smaller.append(x)
    return tuple(smaller)


def assert_agrees(loaded, model, inputs) -> None:
    with torch.no_grad():
        expected = [x.numpy() for x in pytree.tree_leaves(model(*copies(inputs)))]
    # An input that the model changes comes back too, before the results.
    outputs = loaded.run(*pytree.tree_leaves(inputs))[-len(expected) :]
    for got, want in zip(outputs, expected, strict=True):
        allowed = 0
        if want.dtype.kind == "f":
            allowed = TOLERANCE * np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=allowed, strict=True)


class Runner:
    """A test hands it one or more cases. Each ends in `outcomes`, with the reason if it failed."""

    def __init__(self, flow: str, test: str):
        self._is_hosted = flow == "hosted"
        name = "vulkan" if self._is_hosted else flow
        self._flow = SimpleNamespace(name=name, quantize=False)  # The suite's tests read this.
        self._test = test.replace(flow, name)
        self.outcomes: list[tuple[str, str]] = []

    def lower_and_run_model(
        self, model, inputs, generate_random_test_inputs=True, dynamic_shapes=None
    ):
        model.eval()
        path = CACHE / f"{self._test}-{len(self.outcomes)}-{fingerprint(model, inputs)}.pte"
        refusal = path.with_suffix(".error")
        if not path.exists() and not refusal.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            try:
                target, contents = path, export(model, inputs, dynamic_shapes, self._flow.name)
            except (MemoryError, ImportError):
                raise
            except Exception as error:
                target, contents = refusal, f"{type(error).__name__}: {error}".encode()
            partial = path.with_suffix(".partial")
            partial.write_bytes(contents)
            partial.rename(target)
        if refusal.exists():
            self.outcomes.append(("not exported", refusal.read_text().splitlines()[0]))
            return

        try:
            with self._load(path) as loaded:
                assert_agrees(loaded, model, inputs)
                if dynamic_shapes:
                    assert_agrees(loaded, model, shrunk(inputs, dynamic_shapes))
        except Exception:
            self.outcomes.append(("failed", ""))
            raise
        self.outcomes.append(("passed", ""))

    def _load(self, path: Path):
        if self._is_hosted:
            return contextlib.nullcontext(in_executorch.Method(path))
        return pteron.load(path)


@pytest.fixture(params=FLOWS)
def test_runner(request):
    torch.manual_seed(0)  # Tests make their own weights and inputs.
    runner = Runner(request.param, request.node.name)
    yield runner
    request.node.user_properties.append(("suite cases", (request.param, runner.outcomes)))
