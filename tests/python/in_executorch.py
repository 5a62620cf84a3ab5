"""ExecuTorch's own runtime, with Pteron as its Vulkan backend."""

import ctypes
from pathlib import Path

import torch

LIBRARY = Path(__file__).resolve().parents[2] / "build" / "libpteron_executorch.so"


class Method:
    """A loaded method, which runs as a `pteron.Model` does."""

    def __init__(self, path, name="forward", **options):
        from executorch.runtime import Runtime

        ctypes.CDLL(str(LIBRARY))
        self.program = Runtime.get().load_program(Path(path), **options)
        self._method = self.program.load_method(name)

    def run(self, *inputs) -> list:
        outputs = self._method.execute([x.clone() if torch.is_tensor(x) else x for x in inputs])
        return [_as_array(x) if torch.is_tensor(x) else x for x in outputs]


def _as_array(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()
