"""`pteron serve`, through OpenAI's own client."""

import contextlib
import http.client
import io
import json
import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import psutil
import pytest
import soundfile

import pteron
from checkpoints import converted, tones

KEY = "a secret"
logging.getLogger("httpx2").setLevel(logging.WARNING)  # or it reports each request
ENDLESS = {"logit_bias": {"97": -100}, "max_tokens": 4000}


class Server:
    def __init__(self, process):
        self.process = psutil.Process(process.pid)
        url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
        self.client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0)

    def chat(self, text, **options):
        options = {"model": "llama", "max_tokens": 10} | options
        messages = [{"role": "user", "content": text}]
        return self.client.chat.completions.create(messages=messages, **options)

    def reply(self, text, **options):
        return self.chat(text, **options).choices[0].message.content

    def send(self, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.client.base_url.port)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", f"/v1/{path}", body, headers)
        return connection

    def ask(self, *request, **headers):
        with contextlib.closing(self.send(*request, **headers)) as connection:
            response = connection.getresponse()
            return response.status, json.load(response)


def command(*words):
    return [sys.executable, "-m", "pteron", "serve", *map(str, words), "--port", "0"]


@contextlib.contextmanager
def serving(*words, key=""):
    environment = os.environ | {"PTERON_API_KEY": key}
    with subprocess.Popen(command(*words), stderr=subprocess.PIPE, text=True, env=environment) as p:
        try:
            yield Server(p)
        finally:
            p.terminate()
        assert "Traceback" not in p.stderr.read()


@pytest.fixture(scope="module")
def server():
    with serving(*map(converted, ("llama", "bert", "whisper", "t5"))) as server:
        yield server


@pytest.fixture(scope="module")
def guarded():
    options = ("--queue", 2, "--allow-origin", "http://app.test", "--allow-host", "models.test")
    with serving(converted("llama"), *options, key=KEY) as server:
        yield server


@pytest.fixture(scope="module")
def alone():
    """The library's own reply, which test_convert.py holds to transformers'."""
    with pteron.load(converted("llama")) as model:
        yield lambda text, **options: "".join(model.chat().reply(text, max_tokens=10, **options))


def test_models_are_named_by_their_folders(server):
    assert [model.id for model in server.client.models.list()] == ["llama", "bert", "whisper", "t5"]
    assert server.client.models.retrieve("t5").object == "model"
    with pytest.raises(openai.NotFoundError, match="choose from llama"):
        server.chat("Hi", model="gpt")


def test_a_reply_whole_and_streamed(server, alone):
    whole = server.chat("Hi")
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (
        alone("Hi"),
        "length",
    )
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (21, 10)
    *chunks, last = server.chat("Hi", stream=True, stream_options={"include_usage": True})
    assert chunks[0].choices[0].delta.role == "assistant"
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == alone("Hi")
    assert (chunks[-1].choices[0].finish_reason, last.usage) == ("length", whole.usage)


def test_stop_strings_and_seeds(server, alone):
    stop = alone("Hi")[4:7]
    (choice,) = server.chat("Hi", stop=[stop]).choices
    assert (choice.message.content, choice.finish_reason) == (alone("Hi").split(stop)[0], "stop")
    assert server.reply("Hi", temperature=1, seed=3) == alone("Hi", temperature=1, seed=3)


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_completions(server, name):
    expected = "".join(pteron.load(converted(name)).generator().generate("Once", max_tokens=16))
    create = server.client.completions.create
    assert create(model=name, prompt="Once").choices[0].text == expected
    chunks = create(model=name, prompt=["Once"], stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == expected


@pytest.mark.parametrize("encoding", [openai.omit, "float"], ids=["base64", "float"])
def test_embeddings(server, encoding):
    texts = ["one", "and another"]
    answer = server.client.embeddings.create(model="bert", input=texts, encoding_format=encoding)
    expected = pteron.load(converted("bert")).embed(texts)
    np.testing.assert_array_equal([each.embedding for each in answer.data], expected)
    assert answer.usage.prompt_tokens == 18


def test_transcriptions(server):
    file = io.BytesIO()
    soundfile.write(file, tones(5, 22050), 22050, format="FLAC")
    expected = pteron.load(converted("whisper")).transcribe(file.getvalue(), language="fr")

    def create(audio=None, **options):
        file_ = ("clip.flac", file.getvalue() if audio is None else audio)
        transcriptions = server.client.audio.transcriptions
        return transcriptions.create(model="whisper", file=file_, language="fr", **options)

    assert create().text == expected.text
    assert create(response_format="srt") == expected.format("srt")
    verbose = create(response_format="verbose_json", temperature=0)
    assert [each.end for each in verbose.segments] == [each.end for each in expected.segments]
    with pytest.raises(openai.BadRequestError, match="not a recording"):
        create(b"text")


@pytest.mark.parametrize(
    "options",
    [
        {"n": 2},
        {"frequency_penalty": 0.5},
        {"logprobs": True},
        {"response_format": {"type": "json_object"}},
        {"tools": [{"type": "function", "function": {"name": "f"}}]},
        {"temperature": "hot"},
        {"stop": [1]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_parameter_is_used_or_refused(server, options):
    with pytest.raises(openai.BadRequestError) as refusal:
        server.chat("Hi", **options)
    assert refusal.value.param == next(iter(options))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"text": "x" * 5000},
        {"text": "x" * 500_000},
        {"text": "Hi", "temperature": -1},
        {"text": "Hi", "temperature": 10**400},
        {"text": "Hi", "max_tokens": 10**30},
        {"text": "Hi", "logit_bias": {"999": 1}},
        {"text": "Hi", "model": "bert"},
    ],
    ids=["long", "huge", "cold", "hot", "many", "token", "encoder"],
)
def test_a_request_that_cannot_be_answered_spoils_no_other(server, alone, options, stream):
    with pytest.raises(openai.BadRequestError):
        server.chat(**options, stream=stream)
    assert server.reply("Hi") == alone("Hi")


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("models", None, {"Host": "rebound.test"}, 403),
        ("models", None, {"Origin": "http://page.test"}, 403),
        ("models", None, {"Origin": "null"}, 403),
        ("embeddings", b"", {"Content_Length": str(5 * 2**20)}, 413),
        ("embeddings", b"{", {}, 400),
        ("embeddings", b"[" * 100_000, {}, 400),
        ("embeddings", b'{"model": "bert", "input": "\\ud800"}', {}, 400),
        ("audio/transcriptions", b"{}", {}, 400),
        ("embeddings", None, {}, 405),
        ("images", None, {}, 404),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_have_openais_shape(server, path, body, headers, status):
    answered, answer = server.ask(path, body, **headers)
    assert (answered, answer["error"].keys()) == (status, {"message", "type", "param", "code"})


def test_a_key_and_the_names_that_were_allowed(guarded):
    assert guarded.ask("models")[0] == guarded.ask("models", Authorization="Bearer a")[0] == 401
    allowed = {"Host": "models.test:80", "Origin": "http://app.test"}
    assert guarded.ask("models", Authorization=f"Bearer {KEY}", **allowed)[0] == 200


def test_no_other_address_without_a_key():
    environment = os.environ | {"PTERON_API_KEY": ""}
    words = command(converted("llama"), "--host", "0.0.0.0")
    done = subprocess.run(words, capture_output=True, text=True, env=environment, timeout=60)
    assert done.returncode == 1
    assert "set PTERON_API_KEY" in done.stderr


def test_many_clients_each_get_their_own_reply(server, guarded, alone):
    texts = [f"I am client {number}." * (1 + number % 3) for number in range(32)]
    expected = list(map(alone, texts))

    def try_(text):
        with contextlib.suppress(openai.RateLimitError):
            return guarded.reply(text)
        return None

    with ThreadPoolExecutor(len(texts)) as clients:
        assert list(clients.map(server.reply, texts)) == expected
        replies = list(clients.map(try_, texts))
    assert any(replies)
    assert all(reply in (None, own) for reply, own in zip(replies, expected, strict=True))


def test_a_full_queue_refuses_until_its_clients_leave(guarded, alone):
    request = {"model": "llama", "prompt": "Once"} | ENDLESS
    with guarded.chat("Hi", stream=True, **ENDLESS):
        waiting = guarded.send("completions", json.dumps(request), Authorization=f"Bearer {KEY}")
        time.sleep(0.1)
        with pytest.raises(openai.RateLimitError):
            guarded.chat("Hi")
        waiting.close()
    time.sleep(0.5)
    assert guarded.process.cpu_percent(0.5) < 20
    assert guarded.reply("Hi") == alone("Hi")


def test_ctrl_c_during_a_request_prints_no_traceback():
    with serving(converted("llama")) as server:
        unfinished = server.send("completions", b"{", Content_Length="9")
        server.client.models.list()
        server.process.send_signal(signal.SIGINT)
        with contextlib.closing(unfinished):
            assert unfinished.getresponse().status == 500


def test_memory_stays_flat(server):
    def resident_after(requests):
        for number in range(requests):
            text = "x" * (number % 20)
            server.client.embeddings.create(model="bert", input=text)
            list(server.chat(text, max_tokens=1, stream=True))
        return server.process.memory_info().rss

    warm = resident_after(60)
    assert resident_after(500) - warm < 8 * 2**20
