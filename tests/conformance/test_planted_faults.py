"""One weight of the reference is changed at a time, and `compare` must name the line that uses it.

The right line comes from PyTorch: it is the one that calls the weight's module in an eager run.
"""

import contextlib
import copy
import functools
import json
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
import torch
import torchvision
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.examples.models.llama import export_llama_lib
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from executorch.exir import to_edge_transform_and_lower
from executorch.extension.llm.export.builder import LLMEdgeManager
from executorch.extension.llm.export.config.llm_config import LlmConfig
from torch import nn
from torch.export import Dim

import pteron
import pteron._vulkan_partitioner  # It caches the Vulkan backend's patterns.

Place = tuple[str, int]
PARTITIONERS = {"vulkan": VulkanPartitioner, "xnnpack": XnnpackPartitioner}


@dataclass(frozen=True)
class Subject:
    path: Path
    exported: Any
    args: tuple[Any, ...]
    """Where the export has dynamic shapes, these have another shape than its example."""
    places: dict[str, Place]
    """The line that reads each weight."""


class Block(nn.Module):
    def __init__(self, width: int = 64, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        normed = self.first_norm(x)
        qkv = self.qkv(normed)
        q, k, v = qkv.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        attended = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        normed = self.second_norm(x)
        hidden = nn.functional.gelu(self.up(normed))
        return x + self.down(hidden)


def calling_places(module: nn.Module, run: Callable[[], object]) -> dict[str, Place]:
    """The innermost line outside PyTorch at the moment that each module's weight is read."""
    owners = {id(weight): name for name, weight in module.state_dict(keep_vars=True).items()}
    places: dict[str, Place] = {}

    class Watcher(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            for value in (*args, *(kwargs or {}).values()):
                if id(value) in owners and function.__name__ != "__get__":
                    outside = [
                        frame
                        for frame in traceback.extract_stack()[:-1]
                        if not Path(frame.filename).is_relative_to(Path(torch.__file__).parent)
                    ]
                    places.setdefault(owners[id(value)], (outside[-1].filename, outside[-1].lineno))
            return function(*args, **(kwargs or {}))

    with torch.no_grad(), Watcher():
        run()
    return places


def lowered(
    module: nn.Module, example: Any, shapes: Any, args: Any, delegate: str | None, folder: Path
):
    with pteron.lineage.record() as recording:
        exported = torch.export.export(module.eval(), (example,), dynamic_shapes=(shapes,))
        recording.add("float", exported)
        partitioners = [PARTITIONERS[delegate]()] if delegate else None
        program = to_edge_transform_and_lower(exported, partitioner=partitioners).to_executorch()
    path = recording.save(program, folder / "model.pte")
    return Subject(path, exported, args, calling_places(module, lambda: module(*args)))


def resnet(folder: Path, delegate: str | None) -> Subject:
    module = torchvision.models.resnet18()
    if delegate == "vulkan":  # The partitioner takes convolutions only for a batch of one.
        image = torch.randn(1, 3, 64, 64)
        return lowered(module, image, None, (image,), delegate, folder)
    batch = {0: Dim("batch", max=4)}
    return lowered(
        module, torch.randn(2, 3, 64, 64), batch, (torch.randn(3, 3, 64, 64),), delegate, folder
    )


def block(folder: Path, delegate: str | None) -> Subject:
    time = {1: Dim("time", max=32)}
    return lowered(
        Block(), torch.randn(2, 16, 64), time, (torch.randn(2, 11, 64),), delegate, folder
    )


def llama(folder: Path) -> Subject:
    """Two layers at 4 bits with a KV cache, through ExecuTorch's own script."""
    sizes = {"dim": 128, "hidden_dim": 256, "n_layers": 2, "n_heads": 4, "n_kv_heads": 2}
    (folder / "params.json").write_text(json.dumps({**sizes, "vocab_size": 512}))
    flags = f"""--model=llama3_1 --params={folder}/params.json --output_name={folder}/script.pte
        --checkpoint={folder}/checkpoint.pth --dtype-override=fp32 --quantization_mode=4w
        --group_size=32 --embedding-quantize=4,32 --use_kv_cache --max_seq_length=32
        --max_context_length=64 --vulkan --use_sdpa_with_kv_cache"""
    config = LlmConfig.from_args(export_llama_lib.build_args_parser().parse_args(flags.split()))
    config.quantization.use_hqq = False
    eager = construct_transformer(ModelArgs(**sizes, vocab_size=512))
    torch.save(eager.state_dict(), folder / "checkpoint.pth")
    args = torch.randint(512, (1, 7)), torch.tensor([0])

    exports, modules = [], []
    real_export = LLMEdgeManager._export

    def remember(manager: Any, *arguments: Any, **named: Any) -> Any:
        modules.append(copy.deepcopy(manager.model))  # Quantized, and with caches of its own.
        exports.append(real_export(manager, *arguments, **named))
        return recording.add(f"export{len(exports)}", exports[-1])

    with pteron.lineage.record() as recording, pytest.MonkeyPatch.context() as patch:
        patch.setattr(LLMEdgeManager, "_export", remember)
        program = export_llama_lib._export_llama(config).export_program
    path = recording.save(program, folder / "model.pte")
    places = calling_places(modules[0], lambda: modules[0](args[0], {"input_pos": args[1]}))
    return Subject(path, exports[-1], args, places)


SUBJECTS = {
    "resnet18-vulkan": lambda folder: resnet(folder, "vulkan"),
    "resnet18-xnnpack": lambda folder: resnet(folder, "xnnpack"),
    "resnet18-undelegated": lambda folder: resnet(folder, None),
    "block-vulkan": lambda folder: block(folder, "vulkan"),
    "block-xnnpack": lambda folder: block(folder, "xnnpack"),
    "block-undelegated": lambda folder: block(folder, None),
    "llama-4bit": llama,
}
FAULTS = {
    "resnet18": [
        *("conv1", "layer1.0.bn1", "layer1.1.conv2", "layer2.0.downsample.0"),
        *("layer3.0.conv1", "layer3.1.bn2", "layer4.1.conv1", "fc"),
    ],
    "block": ["first_norm", "qkv", "merge", "second_norm", "up", "down"],
    "llama": [
        *("tok_embeddings", "layers.0.attention_norm", "layers.0.attention.wq"),
        *("layers.0.attention.wv", "layers.0.feed_forward.w3", "layers.1.attention.wk"),
        *("layers.1.attention.wo", "layers.1.feed_forward.w2", "norm", "output"),
    ],
}


@pytest.fixture(scope="module")
def subjects(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Subject]:
    @functools.cache
    def subject(name: str) -> Subject:
        torch.manual_seed(0)
        return SUBJECTS[name](tmp_path_factory.mktemp(name))

    return subject


@contextlib.contextmanager
def changed_weight(exported: Any, owner: str) -> Iterator[None]:
    """Scales a module's first float tensor: its weight or, at 4 bits, its scales."""
    table, name = next(
        (table, name)
        for table in (exported.state_dict, exported.constants)
        for name, tensor in table.items()
        if name.startswith(f"{owner}.") and tensor.is_floating_point()
    )
    original = table[name]
    table[name] = original.detach() * 1.02
    try:
        yield
    finally:
        table[name] = original


@pytest.mark.parametrize(
    ("name", "owner"), [(name, owner) for name in SUBJECTS for owner in FAULTS[name.split("-")[0]]]
)
def test_fault_is_found_at_its_line(subjects: Any, name: str, owner: str) -> None:
    subject = subjects(name)
    with changed_weight(subject.exported, owner):
        report = pteron.compare(subject.path, subject.args, reference=subject.exported)
    bad = report.first_bad
    assert subject.places[f"{owner}.weight"] in [(each.file, each.line) for each in bad.sources]
    nodes = pteron.lineage.trace(subject.path).nodes
    assert owner in [nodes[node].module for node in bad.nodes]
    assert len({nodes[node].module for node in bad.nodes}) <= 3
    assert report.rerun.bad


@pytest.mark.parametrize("name", SUBJECTS)
def test_sound_model_has_no_bad_operator(subjects: Any, name: str) -> None:
    subject = subjects(name)
    report = pteron.compare(subject.path, subject.args, reference=subject.exported)
    print(f"{name}: {report.uncompared} of {report.operators} operators were not compared")
    assert report.first_bad is None
    # The pieces of a decomposed attention have no equal in the graph, which has one node for it.
    attention = pteron.lineage.trace(subject.path).nodes.get("scaled_dot_product_attention")
    pieces = len(attention.operators) - 1 if attention else 0
    assert report.uncompared - pieces < (report.operators - pieces) / 2


@pytest.mark.parametrize("name", SUBJECTS)
def test_dispatched_operators_have_source_lines(subjects: Any, name: str) -> None:
    subject = subjects(name)
    profile = pteron.profile(subject.path, subject.args, runs=1)
    operators = {op for dispatch in profile.dispatches for op in dispatch.operators}
    placed = sum(op.line is not None for op in operators)
    print(f"{name}: {placed} of {len(operators)} operators have a line")
    assert placed >= 0.95 * len(operators) > 0
