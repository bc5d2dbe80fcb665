"""The supervisor's line to one executor, in another process or in this one."""

import os
import signal
import socket
import subprocess
import sys
import threading
from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

import psutil
from msgspec import msgpack

from fairlane.engine.runtime import Runtime
from fairlane.worker.board import Board
from fairlane.worker.executor.core import Executor
from fairlane.worker.messages import Order, Reply, Setup, merged
from fairlane.worker.wire import Inbox, frame

_decode_reply = msgpack.Decoder(Reply).decode


class LocalLink:
    def __init__(
        self, runtime: Runtime, board: Board, hear: Callable[[Reply], None], loop: AbstractEventLoop | None
    ) -> None:
        self.send = Executor(runtime, board.begun, hear, loop).obey


class ProcessLink:
    """What the socket will not take at once is left to a thread, so a deaf executor holds nobody up."""

    def __init__(
        self, setup: Setup, board: Board, hear: Callable[[Reply], None], exited: Callable[[str], None]
    ) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            for end in (ours, theirs):
                end.setblocking(True)  # whatever default timeout the app has set
            descriptors = theirs.fileno(), board.file.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "fairlane.worker.executor", *map(str, descriptors)],
                stdin=subprocess.PIPE,
                pass_fds=descriptors,
                # Out of reach of Ctrl-C, and killable together with its children.
                start_new_session=True,
            )
            self._socket = ours.dup()
        self.pid = self._process.pid
        self._stats = psutil.Process(self.pid)
        self._outbox: SimpleQueue[memoryview | None] = SimpleQueue()
        self._queued = self._written = 0
        self._sending = threading.Lock()
        self.send(setup)
        self._writer = threading.Thread(target=self._write, name="fairlane-writer", daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, args=(hear, exited), name="fairlane-reader", daemon=True).start()

    def send(self, order: Setup | Order) -> None:
        rest = memoryview(frame(order))
        with self._sending, suppress(OSError):
            if self._queued == self._written:
                with suppress(BlockingIOError):
                    rest = rest[self._socket.send(rest, socket.MSG_DONTWAIT) :]
            if rest:
                self._queued += 1
                self._outbox.put(rest)

    def memory(self) -> int:
        try:
            return int(self._stats.memory_info().rss)
        except psutil.Error:
            return 0

    def kill(self) -> None:
        """End the process and all that it started."""
        descendants = []
        with suppress(psutil.Error):
            descendants = self._stats.children(recursive=True)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        for descendant in descendants:  # those that left the process group
            with suppress(psutil.Error):
                descendant.kill()

    def _write(self) -> None:
        with suppress(OSError):
            while rest := self._outbox.get():
                self._socket.sendall(rest)
                self._written += 1

    def _read(self, hear: Callable[[Reply], None], exited: Callable[[str], None]) -> None:
        try:
            inbox = Inbox(self._socket)
            while True:
                try:
                    replies = merged(map(_decode_reply, inbox.arrived()))
                except EOFError, OSError:
                    break
                for reply in replies:
                    hear(reply)
            # The socket closes a moment before a process that is leaving by itself has left.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        finally:
            self.kill()
            status = self._process.wait()
            self._outbox.put(None)
            self._writer.join()
            with self._sending:
                self._socket.close()
            if self._process.stdin:
                self._process.stdin.close()
            exited(_describe(status))


def _describe(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"
