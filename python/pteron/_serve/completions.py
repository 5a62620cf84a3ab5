"""Generated text as OpenAI's objects, whole or as a stream of events."""

import json
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from .._errors import Error
from .parameters import Parameters
from .refusals import json_response, refusal_for
from .served import Ending, Served
from .worker import Work

Batches = AsyncGenerator[list[str | Ending], None]


class Completion:
    def __init__(self, served: Served, given: Parameters, *, is_chat: bool) -> None:
        self._worker, self._is_chat = served.worker, is_chat
        self._streams = given.take("stream", bool, default=False)
        options = Parameters(given.take("stream_options", dict, default={}))
        self._streams_usage = options.take("include_usage", bool, default=False)
        chunk = ".chunk" if self._streams else ""
        self._heading = {
            "id": f"{'chatcmpl' if is_chat else 'cmpl'}-{secrets.token_hex(12)}",
            "object": f"chat.completion{chunk}" if is_chat else "text_completion",
            "created": int(time.time()),
            "model": served.name,
        }

    async def respond(self, work: Work[str | Ending]) -> Response:
        if self._streams:
            batches = self._worker.stream(work)
            # Until something is sent, a refusal can still have its status.
            return _Events(self._events(await anext(batches), batches), batches)
        *pieces, ending = await self._worker.gather(work)
        assert isinstance(ending, Ending)
        choice = self._choice("message", "".join(map(str, pieces)), ending.reason, opens=True)
        return json_response(self._heading | {"choices": [choice], "usage": _usage(ending)})

    async def _events(self, batch: list[str | Ending], rest: Batches) -> AsyncIterator[str]:
        try:
            if self._is_chat:
                yield self._event([self._choice("delta", "", None, opens=True)])
            while batch:
                yield "".join(map(self._events_for, batch))
                batch = await anext(rest, [])
            yield "data: [DONE]\n\n"
        except Error as error:
            yield f"data: {json.dumps(refusal_for(error).body)}\n\n"

    def _events_for(self, item: str | Ending) -> str:
        if isinstance(item, str):
            return self._event([self._choice("delta", item, None)])
        last = self._event([self._choice("delta", "", item.reason)])
        return last + self._event([], _usage(item)) if self._streams_usage else last

    def _event(self, choices: list[Any], usage: Any = None) -> str:
        counted = {"usage": usage} if self._streams_usage else {}
        return f"data: {json.dumps(self._heading | {'choices': choices} | counted)}\n\n"

    def _choice(self, key: str, text: str, reason: str | None, *, opens: bool = False) -> Any:
        message = {"role": "assistant", "content": text} if opens else {"content": text}
        said = {key: message if text or opens else {}} if self._is_chat else {"text": text}
        return {"index": 0, **said, "logprobs": None, "finish_reason": reason}


class _Events(StreamingResponse):
    """However the response ends, so does the work behind it."""

    def __init__(self, events: AsyncIterator[str], batches: Batches) -> None:
        super().__init__(events, 200, {"Cache-Control": "no-cache"}, "text/event-stream")
        self._batches = batches

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.stream_response(send)
        finally:
            await self._batches.aclose()


def _usage(ending: Ending) -> dict[str, int]:
    return {
        "prompt_tokens": ending.prompt_tokens,
        "completion_tokens": ending.completion_tokens,
        "total_tokens": ending.prompt_tokens + ending.completion_tokens,
    }
