"""Errors, in the shape that OpenAI's clients expect."""

import json
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from .._errors import ArgumentError, Error, FormatError, UnsupportedError

_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class Refusal(Exception):
    def __init__(
        self, status: int, message: str, *, param: str | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        kind = _KINDS.get(status, "invalid_request_error" if status < 500 else "server_error")
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> Response:
        return json_response(self.body, self.status, _HEADERS.get(self.status))


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail)
    if isinstance(error, ArgumentError | FormatError | UnsupportedError):
        return Refusal(400, str(error))
    return Refusal(
        500, str(error) if isinstance(error, Error) else "the server failed; see its log"
    )


def json_response(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Starlette's own fails on a lone surrogate, which a request can make a message quote."""
    return Response(json.dumps(body), status, headers, "application/json")
