"""Runs an ASGI app on uvicorn."""

from __future__ import annotations

import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from fairlane.errors import InvalidOption

_GRACE = 2
"""Seconds that open streams get to end in, once the server is told to stop."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, announce: Callable[[], object]) -> None:
        super().__init__(config)
        self._announce = announce

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._announce()


def run(site: ASGIApp, host: str, port: int, ready: Callable[[str], object] | None) -> None:
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise InvalidOption(
            f"Cannot listen on {host}, port {port}: {error.strerror or error}. Choose another port or host."
        ) from None
    # Connections inherit it. Without it, each reply's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}/"
    config = uvicorn.Config(
        site,
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_GRACE,
    )
    with listener, suppress(KeyboardInterrupt):
        _Server(config, lambda: ready and ready(url)).run([listener])
