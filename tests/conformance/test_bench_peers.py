"""The benchmark's peers whose packages the quick tests do without: ONNX Runtime, and GGUF files."""

import gguf
import pytest
from bench import comparison, llama_cpp, llama_sizes, runners, to_onnx

from test_bench import PICTURES, RIGHT, module, root  # noqa: F401


def test_onnx_runtime_replays_a_captured_graph_on_new_input(root, module, tmp_path):  # noqa: F811
    file = tmp_path / "model.onnx"
    to_onnx.write(module, (PICTURES[0],), file)
    to_onnx.drop_final_flatten(file)
    peer = next(each for each in runners.installed_peers()[0] if each.reads == "onnx")
    outcome = comparison.try_settings(peer, file, root / f"{RIGHT}-vulkan-b1", 0, None)
    assert not outcome.problems
    assert outcome.best.settings["enableGraphCapture"] == "1"


def test_llama_cpp_gets_every_weight_of_the_llama_in_4_bits(tmp_path, monkeypatch):
    small = {"DIM": 128, "HIDDEN": 320, "KV_DIM": 32, "LAYERS": 2, "VOCABULARY": 300}
    for name, size in small.items():
        monkeypatch.setattr(llama_sizes, name, size)
    tensors = gguf.GGUFReader(llama_cpp.ensure(tmp_path)).tensors

    matrices = [each for each in tensors if each.tensor_type == gguf.GGMLQuantizationType.Q4_0]
    assert len(tensors) - len(matrices) == 2 * 2 + 1
    layer = 128 * (2 * 128 + 2 * 32 + 3 * 320)
    assert sum(each.n_elements for each in matrices) == 2 * layer + 2 * 300 * 128
    for each in matrices:
        weights = gguf.dequantize(each.data, each.tensor_type)
        assert weights.var() * weights.shape[1] == pytest.approx(1, abs=0.1)
