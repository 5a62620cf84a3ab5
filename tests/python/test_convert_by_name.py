"""What `pteron convert` says when the hub, here a local stand-in, does not give a model."""

import http.server
import threading

import huggingface_hub.constants
import pytest

import pteron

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
