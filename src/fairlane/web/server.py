"""Runs an ASGI app on uvicorn."""

import asyncio
import socket
from collections.abc import Callable
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from fairlane.errors import InvalidOption

_GRACE = 2
"""Seconds that open requests get to end in, once the server is told to stop."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, announce: Callable[[], object]) -> None:
        super().__init__(config)
        self._announce = announce

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._announce()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_GRACE, self._hang_up)
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again, and the caller would not get to clean up."""
        self.force_exit, self.should_exit = self.should_exit, True

    def _hang_up(self) -> None:
        for connection in [*self.server_state.connections]:
            connection.transport.close()


def run(site: ASGIApp, host: str, port: int, ready: Callable[[str], object] | None) -> None:
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except (OSError, TypeError) as error:  # the second is for a name that cannot be a host's
        why = getattr(error, "strerror", None) or error
        raise InvalidOption(
            f"Cannot listen on {host}, port {port}: {why}. Choose another port or host."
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
    )
    with listener:
        _Server(config, lambda: ready and ready(url)).run([listener])
