"""The benchmark's way of running ONNX Runtime, whose packages the quick tests do without."""

from bench import comparison, runners, to_onnx

from test_bench import PICTURES, RIGHT, module, root  # noqa: F401


def test_onnx_runtime_replays_a_captured_graph_on_new_input(root, module, tmp_path):  # noqa: F811
    file = tmp_path / "model.onnx"
    to_onnx.write(module, (PICTURES[0],), file)
    to_onnx.drop_final_flatten(file)
    peer = next(each for each in runners.installed_peers()[0] if each.reads == "onnx")
    outcome = comparison.try_settings(peer, file, root / f"{RIGHT}-vulkan-b1", 0, None)
    assert not outcome.problems
    assert outcome.best.settings["enableGraphCapture"] == "1"
