"""`pteron serve`: OpenAI's API, through Starlette and uvicorn."""

import ipaddress
import os
import socket
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import python_multipart  # noqa: F401  Starlette would miss it only at the first recording.
import uvicorn

from .._errors import ArgumentError
from .._model import Model
from .gate import Access, Gate
from .routes import make_app
from .served import Served

__all__ = ["Access", "serve"]


def serve(
    folders: Sequence[str], load: Callable[[str], Model], host: str, port: int, access: Access
) -> None:
    """Returns when it is interrupted."""
    names = [Path(os.path.abspath(folder)).name for folder in folders]  # noqa: PTH100
    if twice := [name for name in names if names.count(name) > 1]:
        raise ArgumentError(f"two folders are named {twice[0]}; rename one, or link to it")
    if access.most_requests < 1:
        raise ArgumentError(f"a queue of {access.most_requests} takes no request; pass 1 or more")
    with _bind(host, port, has_key=access.key is not None) as listener:
        models = {name: Served(name, load(each)) for name, each in zip(names, folders, strict=True)}
        address, port = listener.getsockname()[:2]
        gate = Gate(make_app(models), access, host, is_loopback=_is_loopback(address))
        listener.listen()
        shown = f"[{address}]" if ":" in address else address
        print(
            f"Serving {', '.join(models)} at http://{shown}:{port}/v1", file=sys.stderr, flush=True
        )
        config = uvicorn.Config(
            gate, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([listener])


def _bind(host: str, port: int, *, has_key: bool) -> socket.socket:
    if not 0 <= port < 2**16:
        raise ArgumentError(f"there is no port {port}; pass a number up to 65535")
    try:
        family, kind, protocol, _, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[
            0
        ]
        if not has_key and not _is_loopback(str(place[0])):
            raise ArgumentError(
                f"anyone who reaches {host} could use the server; set PTERON_API_KEY to a secret, "
                "or leave out --host"
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(place)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise ArgumentError(
            f"cannot listen at {host}, port {port}: {cause}; pass another --host or --port"
        ) from None
    return listener


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback
