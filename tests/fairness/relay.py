"""A loopback relay in front of a test's own server, which can go silent as a broken network does."""

import select
import socket
import threading
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, url):
        parts = urlsplit(url)
        self._server = parts.hostname, parts.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._cut = threading.Event()
        self._sockets = ExitStack()
        self._sockets.enter_context(self._listener)
        self._thread = threading.Thread(target=self._forward, daemon=True)
        self._thread.start()
        self.url = url.replace(f":{parts.port}", f":{self._listener.getsockname()[1]}")

    def cut(self):
        """Connections stay open, and nothing more passes."""
        self._cut.set()
        self._thread.join()

    def close(self):
        self.cut()
        self._sockets.close()

    def _forward(self):
        peers = {}
        while not self._cut.is_set():
            for ready in select.select([self._listener, *peers], [], [], 0.02)[0]:
                if ready is self._listener:
                    near = self._sockets.enter_context(ready.accept()[0])
                    far = self._sockets.enter_context(socket.create_connection(self._server))
                    peers |= {near: far, far: near}
                elif ready in peers and not _pass_on(ready, peers[ready]):
                    del peers[peers.pop(ready)]


def _pass_on(source, target):
    with suppress(ConnectionError):
        if data := source.recv(1 << 16):
            target.sendall(data)
            return True
    return False
