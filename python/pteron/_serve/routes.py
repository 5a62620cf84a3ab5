"""The paths of OpenAI's API."""

import base64
import dataclasses
from collections.abc import Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from .._errors import Error
from .._transcript import Transcript
from .completions import Completion
from .parameters import Parameters, invalid, take_messages, take_sampling, unsupported
from .refusals import Refusal, json_response, refusal_for
from .served import Served

MOST_TEXTS = 2048
USUAL_COMPLETION_TOKENS = 16


def make_app(models: Mapping[str, Served]) -> Starlette:
    routes = [
        Route("/v1/models", _list_models),
        Route("/v1/models/{name}", _describe_model),
        Route("/v1/chat/completions", _chat, methods=["POST"]),
        Route("/v1/completions", _complete, methods=["POST"]),
        Route("/v1/embeddings", _embed, methods=["POST"]),
        Route("/v1/audio/transcriptions", _transcribe, methods=["POST"]),
    ]
    handlers = dict.fromkeys((Refusal, Error, HTTPException, Exception), _refuse)
    app = Starlette(routes=routes, exception_handlers=handlers)
    app.state.models = models
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    return refusal_for(error).response()


def _find(request: Request, name: str) -> Served:
    models: Mapping[str, Served] = request.app.state.models
    if name not in models:
        message = f"there is no model {name!r}; choose from {', '.join(models)}"
        raise Refusal(404, message, param="model", code="model_not_found")
    return models[name]


async def _read(request: Request) -> tuple[Served, Parameters]:
    given = Parameters.parse(await request.body())
    return _find(request, given.require("model", str)), given


def _description(served: Served) -> dict[str, Any]:
    return {"id": served.name, "object": "model", "created": served.created, "owned_by": "pteron"}


async def _list_models(request: Request) -> Response:
    described = list(map(_description, request.app.state.models.values()))
    return json_response({"object": "list", "data": described})


async def _describe_model(request: Request) -> Response:
    return json_response(_description(_find(request, request.path_params["name"])))


async def _chat(request: Request) -> Response:
    served, given = await _read(request)
    work = served.reply([*take_messages(given)], take_sampling(given, None))
    completion = Completion(served, given, is_chat=True)
    if given.take("logprobs", bool):
        raise unsupported("logprobs")
    given.refuse_rest()
    return await completion.respond(work)


async def _complete(request: Request) -> Response:
    served, given = await _read(request)
    prompt, *others = _texts(given, "prompt")
    if others:
        raise invalid("prompt", "must be one string; send a request for each")
    work = served.complete(prompt, take_sampling(given, USUAL_COMPLETION_TOKENS))
    completion = Completion(served, given, is_chat=False)
    given.refuse_rest()
    return await completion.respond(work)


def _texts(given: Parameters, name: str) -> list[str]:
    """Token ids are refused, since clients make them with OpenAI's tokenizer."""
    value = given.require(name, str, list)
    texts = [value] if isinstance(value, str) else value
    if not 0 < len(texts) <= MOST_TEXTS or not all(isinstance(text, str) for text in texts):
        raise invalid(name, f"must be a string, or from 1 to {MOST_TEXTS} of them")
    return texts


async def _embed(request: Request) -> Response:
    served, given = await _read(request)
    work = served.embed(_texts(given, "input"), given.take("dimensions", int))
    is_packed = given.choose("encoding_format", "float", "base64") == "base64"
    given.refuse_rest()
    *_, result = await served.worker.gather(work)
    assert result is not None
    vectors = (
        base64.b64encode(x.astype("<f4").tobytes()).decode() if is_packed else x.tolist()
        for x in result.vectors
    )
    data = [{"object": "embedding", "index": i, "embedding": x} for i, x in enumerate(vectors)]
    usage = {"prompt_tokens": result.tokens, "total_tokens": result.tokens}
    return json_response({"object": "list", "data": data, "model": served.name, "usage": usage})


async def _transcribe(request: Request) -> Response:
    async with request.form(max_files=1, max_fields=32) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise invalid("file", "must be a recording, in a multipart form")
        if set(form.getlist("timestamp_granularities[]")) - {"segment"}:
            raise invalid("timestamp_granularities", "must be segment")
        audio = await file.read()
    given = Parameters(
        {k: v for k, v in form.items() if k not in ("file", "timestamp_granularities[]")}
    )
    served = _find(request, given.require("model", str))
    kind = given.choose("response_format", "json", "text", "verbose_json", "srt", "vtt")
    work = served.transcribe(
        audio, given.take("language", str) or None, kind not in ("json", "text")
    )
    given.choose("temperature", "0", "0.0")
    given.choose("stream", "false")
    given.refuse_rest()
    *_, transcript = await served.worker.gather(work)
    assert transcript is not None
    return _transcript_response(transcript, kind)


def _transcript_response(transcript: Transcript, kind: str) -> Response:
    if kind == "json":
        return json_response({"text": transcript.text})
    if kind != "verbose_json":
        return PlainTextResponse(transcript.format(kind))  # type: ignore[arg-type]
    fields = dataclasses.asdict(transcript)
    segments = [{"id": index, **each} for index, each in enumerate(fields["segments"])]
    return json_response({"task": "transcribe", **fields, "segments": segments})
