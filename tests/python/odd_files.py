"""Files as people really have them: a bundled program, and those that are passed by mistake."""

import gzip
import struct
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from harness import cached_folder
from programs import Encoder

AWKWARD_NAME = "mes modèles (é, 模型)"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"
RAW_LINK = "download it again from the link to the raw file"

# What each of `wrong_kinds` must be called, and the fix if that is the same wherever it is given.
WRONG_KINDS = {
    "pointer": ("a Git LFS pointer", "git lfs pull"),
    "page": ("an HTML page", RAW_LINK),
    "padded page": ("an HTML page", RAW_LINK),
    "denial": ("an XML page", RAW_LINK),
    "reserved": ("blank at its start", "download may be incomplete"),
    "packed": ("a gzip archive", "unpack it"),
    "checkpoint": ("a PyTorch .pt file", None),
    "old checkpoint": ("a PyTorch .pt file", None),
    "exported.pt2": ("a .pt2 file", None),
    "package": ("a .ptn package", None),
    "onnx": ("an ONNX model", None),
    "gguf": ("a GGUF model", None),
    "safetensors": ("a .safetensors file", None),
    "arrays.npz": ("a NumPy .npz archive", None),
}


def wrong_kinds() -> Path:
    """A folder with a file for each of WRONG_KINDS."""

    def write(folder):
        from executorch.exir._serialize._ptn import write_ptn

        case = Encoder()
        weights = case.state_dict()
        torch.save(weights, folder / "checkpoint")
        torch.save(weights, folder / "old checkpoint", _use_new_zipfile_serialization=False)
        torch.export.save(torch.export.export(case, case.inputs()[0]), folder / "exported.pt2")
        write_ptn(str(folder / "package"), b"a graph", weights)
        safetensors.torch.save_file(weights, folder / "safetensors")
        np.savez(folder / "arrays.npz", x=np.ones(3))
        contents = {
            "pointer": LFS_POINTER.encode(),
            "page": b'<!DOCTYPE html>\n<html lang="en"><title>Sign in</title></html>\n',
            "padded page": b"\xef\xbb\xbf\r\n\r\n  <HTML><BODY>Moved</BODY></HTML>",
            "denial": b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>',
            "reserved": bytes(4096),
            "packed": gzip.compress(b"a model" * 9),
            "onnx": b"\x08\x0a\x12\x07pytorch\x1a\x062.13.0\x3a\x0c\x12\x0amain_graph",
            "gguf": b"GGUF" + struct.pack("<IQQ", 3, 0, 0),
        }
        for name, content in contents.items():
            (folder / name).write_bytes(content)

    return cached_folder("wrong-kinds", write, origin=wrong_kinds)


def assert_named(message: str, kind: str, usual_fix: str):
    __tracebackhide__ = True
    name, fix = WRONG_KINDS[kind]
    assert kind in message
    assert f" is {name}" in message
    assert (fix or usual_fix) in message.partition("; ")[2]


def bundled() -> Path:
    """An Encoder with a test case, as ExecuTorch bundles them. Its model.pte lies beside it."""

    def write(folder):
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.devtools.bundled_program import config, core, serialize
        from executorch.exir import to_edge_transform_and_lower

        case = Encoder()
        [inputs] = case.inputs()
        traced = torch.export.export(case, inputs)
        edge = to_edge_transform_and_lower(traced, partitioner=[XnnpackPartitioner()])
        program = edge.to_executorch()
        test = config.MethodTestCase(inputs, list(case.expected(*inputs).values()))
        bundle = core.BundledProgram(program, [config.MethodTestSuite("forward", [test])])
        contents = serialize.serialize_from_bundled_program_to_flatbuffer(bundle)
        (folder / "model.bpte").write_bytes(contents)
        (folder / "model.pte").write_bytes(program.buffer)

    return cached_folder("bundled", write, origin=bundled, key=repr(Encoder())) / "model.bpte"
