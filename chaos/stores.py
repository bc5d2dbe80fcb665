"""The store of a run, with its durability on: how each seat reaches it, and how it is killed."""

import signal
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil

from chaos.proxy import Proxy
from chaos.workers import send
from tests import servers
from tests.fleet import is_gone
from tests.waiting import until

_FIRST_WAL_LOCK, _LAST_WRITERS_LOCK = 120, 122


class File:
    def __init__(self, plan, folder):
        self._path, self._timeout = folder / "jobs.db", plan.timeout
        self.url = f"sqlite:///{self._path}"

    def url_for(self, seat):
        return f"{self.url}?timeout={self._timeout}"

    def lock(self, seconds):
        with closing(sqlite3.connect(self._path, timeout=120, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            time.sleep(seconds)

    def is_held_by(self, pids):
        """Whether one of these stopped processes is in a write, and so holds up all the others."""
        locks = (line.split() for line in Path("/proc/locks").read_text().splitlines())
        return any(
            lock[1:4] == ["POSIX", "ADVISORY", "WRITE"]
            and int(lock[4]) in pids
            and _FIRST_WAL_LOCK <= int(lock[6]) <= _LAST_WRITERS_LOCK
            for lock in locks
        )


class Served:
    """Each seat reaches the server through a port of its own on the proxy."""

    def __init__(self, plan, server, proxy):
        self.url, self.proxy, self._server, self._timeout = server.url, proxy, server, plan.timeout
        self._turn = threading.Lock()

    def url_for(self, seat):
        url = self.url.replace(f":{self._server.port}/", f":{self.proxy.open(seat)}/")
        return f"{url}?timeout={self._timeout}"

    def crash(self, seconds):
        """SIGKILL to all of its processes. Returns once it has recovered its data and answers."""
        with self._turn:
            main = self._server._process
            send(signal.SIGSTOP, [main.pid])
            children = [child.pid for child in psutil.Process(main.pid).children(recursive=True)]
            send(signal.SIGKILL, [*children, main.pid])
            main.wait()
            until(lambda: all(map(is_gone, children)))
            time.sleep(seconds)
            self._server.start()

    def is_held_by(self, pids):
        return False


@contextmanager
def open_store(plan, folder):
    if plan.store == "sqlite":
        yield File(plan, folder)
        return
    with ExitStack() as stack:
        server = stack.enter_context(
            servers.postgres(max_connections=300)
            if plan.store == "postgres"
            else servers.redis(appendonly="yes", appendfsync="always", save="")
        )
        yield Served(plan, server, stack.enter_context(closing(Proxy(server.port))))
