"""Small programs from the real exporter. Each is made once, when a test first asks for it."""

from functools import cache
from itertools import count

import numpy as np
import pytest
import torch
from executorch.exir import ExecutorchBackendConfig, to_edge
from torch.export import Dim

import programs
import pteron
import pteron._vulkan_partitioner  # It makes the Vulkan backend trace its patterns once.
import quick_exports  # noqa: F401

pytest.register_assert_rewrite("command")

from command import ROOT, compile_c  # noqa: E402


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    """Exports a function. `bounded` has, for each input, the axes that can shrink."""

    def export(function, *inputs, bounded=None, delegate=None):
        path = tmp_path_factory.mktemp("model") / "model.pte"
        shapes = (tuple(bounded),) if bounded else None
        return pteron.export(Function(function), inputs, path, shapes, delegate=delegate)

    return export


@pytest.fixture(scope="session")
def echo(export):
    """Programs that return their input, and so show what the command gave them."""

    @cache
    def echo(*shape, dtype=torch.float32, dynamic=()):
        bounded = [{axis: Dim(f"axis{axis}", max=shape[axis]) for axis in dynamic}]
        example = torch.zeros(shape, dtype=dtype)
        return export(torch.clone, example, bounded=bounded if dynamic else None)

    return echo


@pytest.fixture(scope="session")
def arithmetic(export):
    """(x * y, x + y), for x of up to [8, 3] and y of [3]."""
    bounded = [{0: Dim("rows", max=8)}, None]
    return export(lambda x, y: (x * y, x + y), torch.ones(8, 3), torch.ones(3), bounded=bounded)


@pytest.fixture(scope="session")
def two_methods(tmp_path_factory):
    """`forward` doubles a [2] and `square` squares a [3]."""
    methods = {
        "forward": torch.export.export(Function(lambda x: x + x), (torch.ones(2),)),
        "square": torch.export.export(Function(lambda x: x * x), (torch.ones(3),)),
    }
    path = tmp_path_factory.mktemp("two_methods") / "model.pte"
    path.write_bytes(to_edge(methods).to_executorch().buffer)
    return path


@pytest.fixture(scope="session")
def external(tmp_path_factory):
    """A linear layer, its .pte, and the .ptd with its weights."""
    torch.manual_seed(0)
    layer = torch.nn.Linear(4, 6)
    edge = to_edge(torch.export.export(layer, (torch.ones(1, 4),)))
    program = edge.to_executorch(ExecutorchBackendConfig(external_constants=True))
    folder = tmp_path_factory.mktemp("external")
    (folder / "model.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(folder))
    [weights] = folder.glob("*.ptd")
    return layer, folder / "model.pte", weights


@pytest.fixture(scope="session")
def sliced_constant():
    return programs.sliced_weight()


@pytest.fixture(scope="session")
def bare_program(tmp_path_factory):
    """The command as it is built where stb and the tokenizer's libraries are missing."""
    left_out = {"bitmap_stb.c", "picture_file.c", "chat.c", "generate.c", "reply.c"}
    left_out |= {"chat_form.c", "chat_prompt.c", "jinja_lexer.c", "outline.c", "system_windows.c"}
    left_out.add("sampling_defaults.c")
    sources = [path for path in ROOT.glob("cli/*.c") if path.name not in left_out]
    base = "dtype", "json", "path_posix", "shape_text", "text", "utf8"
    sources += [ROOT / "src" / "base" / f"{name}.c" for name in base]
    return compile_c(tmp_path_factory.mktemp("bare") / "pteron", f"-I{ROOT / 'src'}", *sources)


@pytest.fixture
def renamed(tmp_path):
    """Copies a program with some of its strings replaced by others of the same length."""

    def renamed(model, names):
        content = model.read_bytes()
        for old, new in names.items():
            assert old in content
            assert len(old) == len(new)
            content = content.replace(old, new)
        (tmp_path / "renamed.pte").write_bytes(content)
        return tmp_path / "renamed.pte"

    return renamed


@pytest.fixture
def npy(tmp_path):
    """Saves an array and returns its path."""
    numbers = count()

    def npy(values, dtype=np.float32):
        path = tmp_path / f"array{next(numbers)}.npy"
        np.save(path, np.asarray(values, dtype))
        return path

    return npy
