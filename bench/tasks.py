"""Whole tasks on converted folders, from the user's input to text, by the wall clock."""

import json
import subprocess
import sys
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import pteron
from bench import zoo
from bench.isolation import Failure
from bench.measure import timed, warm_median

SAMPLE_RATE = 16_000
PROMPT = "w5 w6 w7 w8"
REPLY_TOKENS = 256
AGREEING_TOKENS = 8  # later, a near tie can part two right answers


@dataclass(frozen=True)
class Transcription:
    runner: str
    median_ms: float
    first_tokens: list[int]


@dataclass(frozen=True)
class Serving:
    """In tokens a second, over a whole reply."""

    generate: float
    whole: float
    streamed: float


def transcribe(folder: Path, device: str | None, seconds: float, half: bool) -> Transcription:
    model, samples = pteron.load(folder, device=device, half_precision=half), _recording()
    return _time_transcription(
        "Pteron, `half_precision`" if half else "Pteron",
        lambda: list(model.transcribe(samples, language="en").segments[0].tokens),
        seconds,
    )


def transcribe_on_cuda(seconds: float) -> Transcription:
    import transformers

    from bench import converted

    model, samples = converted.whisper().cuda(), _recording()
    extract = transformers.WhisperFeatureExtractor()

    def run() -> Any:
        heard = extract(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", device="cuda")
        features = heard.input_features.cuda().half()
        options = {"language": "en", "task": "transcribe", "max_new_tokens": zoo.SPOKEN_TOKENS}
        return model.generate(features, **options)[0].tolist()

    return _time_transcription("transformers, CUDA f16", run, seconds)


def check_agreement(results: list[Transcription]) -> None:
    for result in results[1:]:
        if result.first_tokens != results[0].first_tokens:
            raise Failure(f"{result.runner} says other tokens than {results[0].runner}")


def serve(folder: Path, device: str | None, seconds: float) -> Serving:
    with pteron.load(folder, device=device) as model, model.generator() as generator:

        def generate() -> str:
            return "".join(
                generator.generate(PROMPT, max_tokens=REPLY_TOKENS, replace_history=True)
            )

        text, direct = generate(), warm_median(timed(generate), seconds)
        tokens = generator.report.generated_tokens

    command = [sys.executable, "-m", "pteron", "serve", str(folder), "--port", "0"]
    command += ["--device", device] if device else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(x.split()[-1] for x in server.stderr or () if x.startswith("Serving"))
            if json.loads(_complete(url, folder.name, False))["choices"][0]["text"] != text:
                raise Failure("the server's text is not the generator's")
            whole = warm_median(timed(lambda: _complete(url, folder.name, False)), seconds)
            streamed = warm_median(timed(lambda: _complete(url, folder.name, True)), seconds)
        finally:
            server.kill()
    return Serving(*(1e3 * tokens / ms for ms in (direct, whole, streamed)))


def _complete(url: str, model: str, streams: bool) -> bytes:
    asked = {"model": model, "prompt": PROMPT, "max_tokens": REPLY_TOKENS, "stream": streams}
    with urllib.request.urlopen(f"{url}/completions", json.dumps(asked).encode()) as response:
        return bytes(response.read())


def _recording() -> zoo.Array:
    return np.random.default_rng(0).standard_normal(30 * SAMPLE_RATE, np.float32) / 8


def _time_transcription(runner: str, run: Callable[[], list[int]], seconds: float) -> Transcription:
    tokens = run()
    if len(tokens) != zoo.SPOKEN_TOKENS:
        raise Failure(f"it said {len(tokens)} tokens, not {zoo.SPOKEN_TOKENS}")
    return Transcription(runner, warm_median(timed(run), seconds), tokens[:AGREEING_TOKENS])
