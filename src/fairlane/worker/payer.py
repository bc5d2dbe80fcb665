"""Pays what this worker's endings owe, and the overdue debts of others."""

import threading
import time
from collections import deque

from fairlane.engine import debts, keys
from fairlane.model.stored import Record
from fairlane.store import Store

_LOOK_EVERY = 1.0


class Payer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._owed: deque[Record] = deque()
        self._bell = threading.Event()
        self._look_at = 0.0

    def add(self, owed: list[Record]) -> None:
        if owed:
            self._owed += owed
            self._bell.set()

    def wake(self) -> None:
        self._bell.set()

    def step(self) -> None:
        """Whatever is dropped here by an error or a shutdown is found again when it is overdue."""
        self._bell.clear()
        if time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_EVERY
            self._owed += self._store.due_records(keys.OWED, self._store.now())
        if owed := {record.key: record for record in [self._owed.popleft() for _ in range(len(self._owed))]}:
            self._owed += debts.pay_some(self._store, list(owed.values()))
        else:
            self._bell.wait(self._look_at - time.monotonic())
