"""What `pteron convert` fetches from the hub, here a local stand-in, and says when it cannot."""

import http.server
import json
import shutil
import threading

import huggingface_hub.constants
import pytest

import pteron
from checkpoints import checkpoint

ANSWERS = {
    "unknown": (404, "RepoNotFound"),
    "private": (401, "RepoNotFound"),
    "gated": (403, "GatedRepo"),
}


class Hub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, code = next(answer for name, answer in ANSWERS.items() if name in self.path)
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("someone/unknown", "check the name"),
        ("someone/private", "hf auth login"),
        ("someone/gated", "accept its terms"),
        ("./a/missing/folder", "check the path"),
    ],
)
def test_a_refusal_gives_the_next_step(hub, tmp_path, name, advice):
    with pytest.raises(pteron.FileError, match=advice):
        pteron.convert(name, tmp_path / "out", quiet=True)
    assert not (tmp_path / "out").exists()


def test_no_network(hub, tmp_path):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(pteron.FileError, match="cannot reach Hugging Face"):
        pteron.convert("someone/unknown", tmp_path / "out", quiet=True)


@pytest.mark.parametrize("dense", ["model.safetensors", "pytorch_model.bin"])
def test_shards_of_any_name_and_a_dense_layer_are_fetched(monkeypatch, tmp_path, dense):
    import transformers

    from pteron._convert.checkpoint import Checkpoint

    remote, cache = shutil.copytree(checkpoint("vit"), tmp_path / "remote"), tmp_path / "cache"
    shard = "model.safetensors-00001-of-00001.safetensors"
    (remote / "model.safetensors").rename(remote / shard)
    index = {"metadata": {}, "weight_map": {"classifier.weight": shard}}
    (remote / "model.safetensors.index.json").write_text(json.dumps(index))
    (remote / "2_Dense").mkdir()
    for name in ("2_Dense/config.json", f"2_Dense/{dense}", "pytorch_model.bin"):
        (remote / name).touch()

    def download(name, allow_patterns, **_):
        files = [str(file.relative_to(remote)) for file in remote.rglob("*.*")]
        for file in huggingface_hub.utils.filter_repo_objects(files, allow_patterns=allow_patterns):
            (cache / file).parent.mkdir(exist_ok=True, parents=True)
            shutil.copy(remote / file, cache / file)
        return cache

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    found = Checkpoint("someone/model", None, trust_remote_code=False)
    found.load(transformers.AutoModelForImageClassification)
    assert (cache / "2_Dense" / dense).exists()
    assert not (cache / "pytorch_model.bin").exists()
