"""A pool of connections to a server."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

MOST_CONNECTIONS = 10


class Pool[C]:
    """Opens connections as threads need them, so a one-off producer makes one, and an error is its own."""

    def __init__(self, connect: Callable[[], C], disconnect: Callable[[C], object], timeout: float) -> None:
        self._connect, self._disconnect, self._timeout = connect, disconnect, timeout
        self._idle: deque[C] = deque()
        self._turns: SimpleQueue[None] = SimpleQueue()
        for _ in range(MOST_CONNECTIONS):
            self._turns.put(None)

    def run[T](self, use: Callable[[C], T]) -> T:
        try:
            self._turns.get(timeout=self._timeout / 2)
        except Empty:
            raise TimeoutError("all connections are busy") from None
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                reply = use(connection)
            except BaseException:
                self._disconnect(connection)
                self.close()  # whatever broke this one has probably broken the idle ones
                raise
            self._idle.append(connection)
            return reply
        finally:
            self._turns.put(None)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._disconnect(self._idle.pop())
