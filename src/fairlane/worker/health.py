"""Answers `/health` and `/metrics` on a worker's `--health-port`."""

import socket
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from fairlane.errors import FairlaneError, WorkerError
from fairlane.worker.logs import log


class HealthServer(ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    block_on_close = False
    request_queue_size = 64

    def __init__(
        self, host: str, port: int, ailment: Callable[[], str | None], metrics: Callable[[], bytes]
    ) -> None:
        """`ailment` says why the worker cannot take jobs, if it cannot."""
        self.ailment, self.metrics = ailment, metrics
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, TypeError) as error:
            raise WorkerError(f"Cannot listen for health checks on {host} port {port}: {error}.") from None
        threading.Thread(target=self.serve_forever, args=(0.25,), name="fairlane-health", daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """A probe that gives up waiting is no news, and anything else belongs in the log."""
        if not isinstance(sys.exception(), ConnectionError):
            log.exception("Could not answer on the health port.")

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: HealthServer
    timeout = 10

    def do_GET(self) -> None:
        status, body = self._answer(self.path.partition("?")[0].rstrip("/"))
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """A probe every few seconds would bury the worker's own lines."""

    def _answer(self, path: str) -> tuple[int, bytes]:
        if path in ("", "/health", "/healthz"):
            ailment = self.server.ailment()
            return (503, f"{ailment}\n".encode()) if ailment else (200, b"ok\n")
        if path != "/metrics":
            return 404, b"There are /health and /metrics.\n"
        try:
            return 200, self.server.metrics()
        except FairlaneError as error:
            return 503, f"{error}\n".encode()
