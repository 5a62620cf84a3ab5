"""Each Python example and each command of the docs runs as it is written, on small models."""

import re
import shlex
import shutil
import sys

import numpy as np
import pytest
import soundfile
import torch
from command import FASHION, ROOT, succeed
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from PIL import Image
from test_docs import snippets
from torch import nn

import pteron
from checkpoints import checkpoint, converted, tones
from test_serve import serving
from traced import Net, image

FOLDERS = {"smol": "llama", "qwen3": "llama", "whisper": "whisper", "minilm": "bert"}
CHECKPOINTS = {"openai/whisper-tiny": "whisper", "HuggingFaceTB/SmolLM2-135M-Instruct": "llama"}
X = torch.linspace(-1, 1, 12).reshape(3, 4)


class Pair(nn.Linear):
    """Whatever a page asks of a module: two results, named inputs, or two methods."""

    def forward(self, x):
        return x.tanh(), super().forward(x)

    def encode(self, features):
        return features.tanh()

    def decode(self, ids, hidden):
        return ids + hidden


class Product(nn.Module):
    def forward(self, input_ids, attention_mask):
        return input_ids * attention_mask


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    soundfile.write("clip.wav", tones(2), 16000)
    soundfile.write("talk.mp3", tones(2), 16000)
    for name, kind in CHECKPOINTS.items():
        shutil.copytree(checkpoint(kind), name)


@pytest.fixture
def folders():
    for name, kind in FOLDERS.items():
        shutil.copytree(converted(kind, context=128 if kind == "llama" else None), name)
    shutil.copy("smol/tokenizer.json", ".")
    shutil.copy("smol/model.pte", "llama.pte")


def loaded(module, *args, **options):
    return pteron.load(pteron.export(module, args, "model.pte", **options))


def run_python(page, *given):
    """Each of `given` has the names that one block takes for granted, or makes them."""
    names = {"pteron": pteron, "torch": torch, "numpy": np}
    for block, own in zip(snippets(f"docs/{page}", "python"), given, strict=True):
        exec(block, names := names | (own() if callable(own) else own))
    return names


def commands(page):
    """Those of a synopsis name a MODEL."""
    text = (ROOT / "docs" / page).read_text().replace("\\\n", "")
    lines = re.findall(r"^(?: {4}|\$ )?pteron (\w+ .*)", text, re.MULTILINE)
    return [
        shlex.split(line.split(" > ")[0], comments=True) for line in lines if "MODEL" not in line
    ]


def run_commands(page):
    assert commands(page)
    for words in commands(page):
        succeed("-m", "pteron", *words, program=sys.executable, stdin=b"Hi\n")


def with_weights_apart():
    lowered = to_edge_transform_and_lower(torch.export.export(nn.Linear(4, 2), (X,)))
    program = lowered.to_executorch(ExecutorchBackendConfig(external_constants=True))
    program.save("model.pte")
    program.write_tensor_data_to_file(".")
    shutil.move("_default_external_constant.ptd", "model.ptd")
    return {"image": X}


def test_python():
    wide = nn.Linear(4, 1000)
    names = run_python(
        "python.md",
        {"module": wide, "x": X},
        lambda: {"model": loaded(wide, X, metadata={"get_max_seq_len": 7})},
        {"three_images": X},
        lambda: (
            {"encoder": loaded(nn.Tanh(), X), "decoder": loaded(Product(), X, X)}
            | {"features": X, "ids": X}
        ),
        {"module": nn.ReLU(), "images": torch.ones(1, 1, 70, 70)},
        {"module": Pair(4, 2), "hidden": X},
        with_weights_apart,
    )
    assert names["length"] == 7
    np.testing.assert_allclose(names["room"][:3], wide(X).detach(), atol=1e-5)


def test_certificates():
    names = run_python("certificates.md", {"model": loaded(Pair(4, 2), X), "x": X})
    assert names["logits"] is None
    run_commands("certificates.md")


def test_debugging():
    batch = {"input_ids": X, "attention_mask": X + 1}
    names = run_python(
        "debugging.md",
        {"module": Product(), "dynamic_shapes": None, "batch": batch, "texts": ["a"]}
        | {"tokenizer": lambda *_, **__: batch},
        {"module": Net(), "args": (image(1),), "VulkanPartitioner": VulkanPartitioner}
        | {"to_edge_transform_and_lower": to_edge_transform_and_lower},
        {},
        {},
    )
    assert names["report"].first_bad is None
    pteron.lineage.save_reference(names["exported"], names["args"], "model.reference")
    np.save("x.npy", image(1))
    run_commands("debugging.md")


def test_converting():
    assert run_python("converting.md", {})["folder"].is_dir()
    run_commands("converting.md")


@pytest.mark.usefixtures("folders")
def test_generation():
    assert len(run_python("generation.md", {}, {}, {})["chat"].messages) == 3


@pytest.mark.usefixtures("folders")
def test_tasks():
    assert len(run_python("tasks.md", {}, {})["vectors"]) == 2
    run_commands("tasks.md")


@pytest.mark.usefixtures("folders")
def test_serving():
    ((_, *words),), (block,) = commands("serving.md"), snippets("docs/serving.md", "python")
    with serving(*words) as server:
        exec(block.replace(":8000", f":{server.client.base_url.port}"), names := {})
    assert names["reply"].choices[0].message.content


@pytest.mark.usefixtures("folders")
def test_the_command_line():
    ids, batch = torch.ones(1, 3, dtype=torch.long), torch.ones(1, 3, 224, 224)
    pteron.export(Pair(4, 2), (X,), "model.pte")
    pteron.export(Product(), (X, torch.tensor(2.0)), "scaled.pte")
    pteron.export(Product(), (ids, ids), "bert.pte")
    pteron.export(nn.Sequential(nn.Conv2d(3, 10, 224), nn.Flatten()), (batch,), "resnet.pte")
    np.save("ids.npy", ids)
    np.save("mask.npy", ids)
    Image.new("RGB", (300, 260)).save("cat.jpg")
    shutil.copy(FASHION / "labels.txt", "imagenet.txt")
    run_commands("cli.md")


def test_no_page_is_left_out():
    """The backend's tests run the one about ExecuTorch."""
    pages = {page.stem for page in ROOT.glob("docs/*.md") if snippets(page, "python")}
    assert {page for page in pages if f"test_{page}" not in globals()} == {"executorch"}
