"""Wakes those who wait for results. One thread and one subscription serve a whole process."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fairlane.errors import StoreError
from fairlane.model.state import FINISHED
from fairlane.model.stored import StoredJob
from fairlane.store import Store, hints

log = logging.getLogger("fairlane")

POLL = 1.0
_LINGER = 30

Wake = Callable[[StoredJob | None], object]
"""Told the finished job with its result, or None if the job is gone. It may be told more than once."""


class Watcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._changed = threading.Condition(threading.Lock())
        self._waiters: dict[bytes, list[Wake]] = {}
        self._suspects: set[bytes] = set()
        self._running = False
        self._linger = _LINGER

    @contextmanager
    def watching(self, job_id: bytes, wake: Wake) -> Iterator[None]:
        with self._changed:
            self._waiters.setdefault(job_id, []).append(wake)
            self._suspects.add(job_id)
            if not self._running:
                threading.Thread(target=self._run, name="fairlane-watcher", daemon=True).start()
                self._running = True
            self._changed.notify()
        try:
            yield
        finally:
            with self._changed:
                self._waiters[job_id].remove(wake)
                if not self._waiters[job_id]:
                    del self._waiters[job_id]

    def close(self) -> None:
        with self._changed:
            self._linger = 0
            self._changed.notify()

    def _hear(self, topic: str, items: hints.Items) -> None:
        with self._changed:
            named = self._waiters if hints.EVERYTHING in items else map(bytes.fromhex, items)
            if finished := [job_id for job_id in named if job_id in self._waiters]:
                self._suspects.update(finished)
                self._changed.notify()

    def _run(self) -> None:
        listener = self._store.listen([hints.FINISHED], self._hear)
        polled = wanted = time.monotonic()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._suspects or not (self._linger or self._waiters), POLL)
                now = time.monotonic()
                if self._waiters:
                    wanted = now
                elif now - wanted >= self._linger:
                    self._running = False
                    listener.close()
                    return
                if now - polled >= POLL:
                    polled = now
                    self._suspects.update(self._waiters)
                suspects, self._suspects = [*self._suspects & self._waiters.keys()], set()
            self._check(suspects)

    def _check(self, ids: list[bytes]) -> None:
        try:
            jobs = self._store.get(ids, result=True)
        except StoreError as error:
            log.debug("Still waiting for results: %s", error)
            return
        with self._changed:
            for job_id in ids:
                job = jobs.get(job_id)
                if job is None or job.state in FINISHED:
                    for wake in self._waiters.get(job_id, ()):
                        wake(job)
