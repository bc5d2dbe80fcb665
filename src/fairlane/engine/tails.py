"""Wakes those who follow streams. One subscription serves a whole process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fairlane.engine import keys
from fairlane.store import Store, hints


class Tails:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._followers: dict[str, list[Callable[[], None]]] = {}
        """By the job's id in hex."""
        self._listener: hints.Listener | None = None

    @contextmanager
    def following(self, job_id: bytes, wake: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            self._followers.setdefault(job_id.hex(), []).append(wake)
            self._listener = self._listener or hints.Listener(
                self._store.backend, [hints.RECORDS, hints.FINISHED], self._hear, self._store.url.timeout
            )
        try:
            yield
        finally:
            with self._lock:
                self._followers[job_id.hex()].remove(wake)
                if not self._followers[job_id.hex()]:
                    del self._followers[job_id.hex()]
                if not self._followers:
                    self.close()

    def close(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            listener.close()

    def _hear(self, topic: str, items: hints.Items) -> None:
        with self._lock:
            ids = (
                self._followers
                if hints.EVERYTHING in items
                else (i.removeprefix(f"{keys.JOURNAL}/") for i in items)
            )
            for wake in [wake for id in ids for wake in self._followers.get(id, ())]:
                wake()
