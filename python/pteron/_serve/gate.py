"""Decides who may call, bounds what calls can hold, and ends those whose client has left."""

import asyncio
import dataclasses
import hmac
import ipaddress
import socket
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .refusals import Refusal

MIB = 2**20
MOST_JSON_BYTES = 4 * MIB
MOST_AUDIO_BYTES = 25 * MIB
MOST_SECONDS_FOR_BODY = 120


@dataclasses.dataclass(frozen=True)
class Access:
    key: str | None
    hosts: Sequence[str]
    origins: Sequence[str]
    most_requests: int


class Gate:
    """A page in a browser can reach loopback: from its own origin, or by pointing its name here."""

    def __init__(self, app: ASGIApp, access: Access, host: str, *, is_loopback: bool) -> None:
        self._app, self._access, self._is_loopback = app, access, is_loopback
        own = [] if is_loopback else [socket.gethostname()]
        self._names = {name.lower() for name in ("localhost", host, *own, *access.hosts)}
        self._origins = [origin.rstrip("/") for origin in access.origins]
        self._for_pages = CORSMiddleware(self._admit, self._origins, ["GET", "POST"], ["*"])
        self._requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check_place(Headers(scope=scope))
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        else:
            await self._for_pages(scope, receive, send)

    def _check_place(self, headers: Headers) -> None:
        host = headers.get("host", "")
        if not self._is_own(host):
            raise Refusal(403, f"{host!r} is no name of this server; start it with --allow-host")
        origin = headers.get("origin")
        if origin is not None and origin not in (f"http://{host}", *self._origins):
            raise Refusal(403, f"a page at {origin!r} may not call; start with --allow-origin")

    def _is_own(self, host: str) -> bool:
        try:
            parts = urlsplit(f"//{host}")
            if parts.netloc != host or parts.username is not None:
                return False
            name = parts.hostname or ""
            return (
                name in self._names
                or ipaddress.ip_address(name).is_loopback
                or not self._is_loopback
            )
        except ValueError:
            return False

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._requests += 1
        try:
            self._check_key(request.headers)
            if self._requests > (most := self._access.most_requests):
                raise Refusal(
                    429, f"the queue of {most} is full; try again soon", code="queue_full"
                )
            await self._answer(scope, await _read_body(request), receive, send)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        except (ClientDisconnect, asyncio.CancelledError):
            pass  # uvicorn cancels what outlasts Ctrl-C, and would print that as a fault.
        finally:
            self._requests -= 1

    def _check_key(self, headers: Headers) -> None:
        key = self._access.key
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if key and not (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.encode("latin-1"), key.encode())
        ):
            raise Refusal(
                401, "the key is wrong or missing; pass $PTERON_API_KEY", code="invalid_api_key"
            )

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        messages: asyncio.Queue[Message] = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": body})
        answering = asyncio.ensure_future(self._app(scope, messages.get, send))
        # After the body, all that can still come is word that the client has left.
        leaving = asyncio.ensure_future(receive())
        leaving.add_done_callback(lambda _: answering.cancel())
        try:
            await asyncio.wait([answering])
        finally:
            leaving.cancel()
        if not answering.cancelled():
            answering.result()


async def _read_body(request: Request) -> bytes:
    is_audio = request.scope["path"].startswith("/v1/audio/")
    most = MOST_AUDIO_BYTES if is_audio else MOST_JSON_BYTES
    too_large = Refusal(413, f"the body is over {most // MIB} MiB; send less at a time")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(MOST_SECONDS_FOR_BODY):
            async for part in request.stream():
                body += part
                if len(body) > most:
                    raise too_large
    except TimeoutError:
        raise Refusal(408, f"the body took over {MOST_SECONDS_FOR_BODY} s; send it again") from None
    return bytes(body)
