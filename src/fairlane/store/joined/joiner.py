"""What one store keeps between enqueues in callers' transactions."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Protocol

from fairlane.store.front import Store
from fairlane.store.joined.lookout import Lookout
from fairlane.store.joined.transaction import POSTGRESQL, SQLITE, Foreign, Transaction
from fairlane.store.joined.view import View
lazy from fairlane.store.joined.postgres import PostgresHost
lazy from fairlane.store.joined.sqlite import SqliteHost


class Host(Protocol):
    """A database that keeps both the jobs and the caller's data."""

    has_listeners: bool

    def check(self, transaction: Transaction) -> None:
        """Raise `Foreign` unless the transaction is in this database."""

    def view(self, transaction: Transaction) -> AbstractContextManager[View]: ...


class Joiner:
    def __init__(self, store: Store) -> None:
        self._url = store.url
        self._dialect, self._host = _host_of(store)
        self._lookout = Lookout(store)
        self.threads = ThreadPoolExecutor(sys.maxsize, "fairlane-joined")
        """Unbounded, or transactions that wait for a lock could leave no thread for the one that holds it."""

    def check(self, transaction: Transaction) -> None:
        if transaction.dialect != self._dialect:
            raise Foreign(f"The connection is to {transaction.dialect}, and the store is {self._url}.")
        self._host.check(transaction)

    def run(self, transaction: Transaction, write: Callable[[Store], None]) -> None:
        self.check(transaction)
        with self._host.view(transaction) as view:
            write(view)
        for change in view.applied if self._host.has_listeners else ():
            self._lookout.watch(change)

    def close(self) -> None:
        self._lookout.close()
        self.threads.shutdown(wait=False)


def _host_of(store: Store) -> tuple[str, Host]:
    if store.url.is_sqlite:
        return SQLITE, SqliteHost(store)
    if store.url.scheme.startswith("postgres"):
        return POSTGRESQL, PostgresHost(store)
    raise Foreign(f"The store is {store.url}, which can share no transaction with a SQL database.")
