"""Runs the SQLite backend on a caller's connection. Our own would wait for the lock that the caller holds."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from fairlane.errors import InvalidOption
from fairlane.store.clock import Clock
from fairlane.store.front import Store
from fairlane.store.joined.transaction import Foreign, Reply, Transaction
from fairlane.store.joined.view import View
from fairlane.store.sqlite.backend import SqliteBackend
from fairlane.store.sqlite.database import Database


class SqliteHost:
    def __init__(self, store: Store) -> None:
        self.has_listeners = False
        """Whether it may have. Workers put the file in WAL mode, and we must not while a caller writes."""
        self._store = store
        self._backend = cast(SqliteBackend, store.backend)
        self._path = Path(store.url.location[1:])
        self._clock = Clock(self._backend.now)

    def check(self, transaction: Transaction) -> None:
        file = transaction.execute("PRAGMA database_list", ()).rows[0][2]
        if not isinstance(file, str):
            raise InvalidOption("connection= needs a SQLite connection whose text_factory makes str.")
        with suppress(FileNotFoundError):
            if file and (file == str(self._path) or self._path.samefile(file)):
                return
        raise Foreign(
            f"The connection is to {file or 'a database in memory'}, and the store is {self._path}."
        )

    @contextmanager
    def view(self, transaction: Transaction) -> Iterator[View]:
        borrowed = _Borrowed(transaction)
        backend = self._backend.on(cast(Database, borrowed))
        # Writing before reading lets SQLite wait for the lock, which it will not do for a reader. It also
        # makes a driver that begins by itself begin; without that, releasing the savepoint would commit.
        take_lock = backend.statement("take_write_lock")
        try:
            borrowed.execute(take_lock)
        except Exception as error:
            if "no such table" not in str(error):
                raise
            borrowed.execute(backend.statement("create_format"))
            borrowed.execute(take_lock)
        with borrowed.savepoint():
            borrowed.execute(take_lock)  # in autocommit mode, the first one let go of it
            self._store.check_format(backend.complete_schema(cast(sqlite3.Connection, borrowed)))
            if not self.has_listeners:
                self.has_listeners = borrowed.execute("PRAGMA journal_mode").fetchall()[0][0] == "wal"
            view = View(self._store, backend)
            view.clock, view.now = self._clock, self._clock.now
            yield view


class _Cursor:
    def __init__(self, reply: Reply) -> None:
        self._rows, self.rowcount = reply

    def __iter__(self) -> Iterator[Sequence[Any]]:
        return iter(self._rows)

    def fetchall(self) -> Sequence[Sequence[Any]]:
        return self._rows


class _Borrowed:
    """Stands in for both the backend's database and its connection, with savepoints for transactions."""

    def __init__(self, transaction: Transaction) -> None:
        self._execute = transaction.execute

    @contextmanager
    def reading(self) -> Iterator[_Borrowed]:
        yield self

    @contextmanager
    def writing(self) -> Iterator[_Borrowed]:
        # Left to be released with the enqueue's own.
        self.execute("SAVEPOINT fairlane_change")
        yield self

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.execute("SAVEPOINT fairlane")
        try:
            yield
            self.execute("RELEASE fairlane")
        except BaseException:
            with suppress(Exception):  # some errors end the whole transaction, and the savepoint with it
                self.execute("ROLLBACK TO fairlane")
                self.execute("RELEASE fairlane")
            raise

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> _Cursor:
        return _Cursor(self._execute(statement, tuple(parameters)))

    def executemany(self, statement: str, rows: Sequence[tuple[object, ...]]) -> _Cursor:
        return _Cursor(self._execute(statement, list(rows)) if rows else Reply([], 0))

    def rollback(self) -> None:
        self.execute("ROLLBACK TO fairlane_change")
