"""One process's connections to a SQLite file: locking, checkpoints and forks."""

import os
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairlane.errors import StoreError

_WAL_LIMIT = 8 * 2**20
_MEASURE_EVERY = 0.005
"""Not at each write, as a look at the log's size makes the next fsync slower."""


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


class _Line:
    """A connection that threads use in turn, opened when first needed."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.connection: sqlite3.Connection | None = None

    def hang_up(self) -> None:
        if self.connection:
            self.connection.close()
            self.connection = None


def _hang_up_idle(*lines: _Line) -> None:
    """Programs need not close their app, and `sqlite3` warns of a connection that is left open."""
    for line in lines:
        if line.lock.acquire(blocking=False):  # at exit, a daemon thread may be using it
            line.hang_up()
            line.lock.release()


class Database:
    def __init__(self, path: Path, synchronous: str, timeout: float) -> None:
        self._path = path
        self._wal = Path(f"{path}-wal")
        self._measure_at = 0.0
        self._synchronous = synchronous
        self._timeout = timeout
        self._writer = _Line()
        self._reader = _Line()
        with _registry_lock:
            _databases.add(self)
        weakref.finalize(self, _hang_up_idle, self._writer, self._reader)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._reader.lock:
            if not self._reader.connection:
                self._reader.connection = self._connect()
                self._reader.connection.execute(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")
            yield self._reader.connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A write transaction, committed on leaving unless the body has rolled it back."""
        deadline = time.monotonic() + self._timeout
        with self._writer.lock:
            if not self._writer.connection:
                self._writer.connection = self._connect()
            connection = self._writer.connection
            try:
                self._insist(connection, "BEGIN IMMEDIATE", deadline)
                if self._log_is_long():
                    self._checkpoint(connection, deadline)
                yield connection
                connection.commit()
            except BaseException as error:
                connection.rollback()
                if getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
                    raise StoreError(
                        f"Could not write to {self._path}: {error}. The disk may be full, or the file past a "
                        "limit on its size. What was stored before is safe."
                    ) from error
                raise

    def close(self) -> None:
        with self._writer.lock, self._reader.lock:
            self._writer.hang_up()
            self._reader.hang_up()

    def _log_is_long(self) -> bool:
        if (now := time.monotonic()) < self._measure_at:
            return False
        self._measure_at = now + _MEASURE_EVERY
        return self._wal.stat().st_size > _WAL_LIMIT

    def _checkpoint(self, writer: sqlite3.Connection, deadline: float) -> None:
        # Before 3.51.3, a checkpoint beside a write can corrupt the file. So automatic checkpoints are
        # off, and this one runs on the other connection while the write lock is held.
        with self.reading() as reader:
            reader.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        # Only a transaction that begins after the checkpoint rewinds the log.
        writer.rollback()
        self._insist(writer, "BEGIN IMMEDIATE", deadline)

    def _connect(self) -> sqlite3.Connection:
        if not self._path.parent.is_dir():
            raise StoreError(
                f"The folder {self._path.parent} does not exist, so it cannot hold the SQLite file "
                f"{self._path.name}. Make the folder, or correct the store's URL."
            )
        connection = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
        deadline = time.monotonic() + self._timeout
        try:
            for setting in (
                "journal_mode = WAL",
                f"synchronous = {self._synchronous}",
                f"fullfsync = {self._synchronous == 'full'}",  # a plain fsync on macOS is not durable
                "wal_autocheckpoint = 0",
                f"journal_size_limit = {_WAL_LIMIT}",
                "cache_size = -16000",
                "secure_delete = FAST",
                "temp_store = MEMORY",
            ):
                self._insist(connection, f"PRAGMA {setting}", deadline)
        except BaseException:
            connection.close()
            raise
        return connection

    @staticmethod
    def _insist(connection: sqlite3.Connection, statement: str, deadline: float) -> None:
        # SQLite's own busy handler backs off to 100 ms, and so starves behind a busy worker.
        while True:
            try:
                connection.execute(statement).fetchall()
                return
            except sqlite3.OperationalError as error:
                if not is_busy(error) or time.monotonic() > deadline:
                    raise
            time.sleep(_jitter.uniform(0.0001, 0.001))


_jitter = random.SystemRandom()
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_registry_lock = threading.Lock()
_held_over_fork: list[_Line] = []


def _before_fork() -> None:
    # A child inherits SQLite's memory of file locks, but not the locks. With every connection closed
    # there is no such memory, and each process opens its own afterwards.
    _registry_lock.acquire()
    for database in _databases:
        for line in (database._writer, database._reader):
            line.lock.acquire()
            _held_over_fork.append(line)
            line.hang_up()


def _after_fork() -> None:
    while _held_over_fork:
        _held_over_fork.pop().lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
