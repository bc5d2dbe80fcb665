"""Sends the hints for jobs that joined a transaction, once they are seen to be committed."""

import atexit
import logging
import os
import threading
import time
from contextlib import suppress

from fairlane.model.change import Change
from fairlane.store.front import Store
from fairlane.store.hints import Hints, hints_of

log = logging.getLogger("fairlane.store")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.25
_PAUSE_BY_AGE = 0.2
_DUTY = 0.05
"""The most of its time that the thread spends looking, so that it does not add to a busy server's load."""
# A rollback looks like a transaction that is still open. Past these bounds, the workers' scan finds the jobs.
_WATCH_FOR = 60.0
_MOST_WATCHED = 1000
_LINGER = 30


class Lookout:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pid = os.getpid()
        self._changed = threading.Condition(threading.Lock())
        self._looking = threading.Lock()
        self._watched: dict[bytes, tuple[float, Hints]] = {}
        """By one job of each change, oldest first: when it was written, and the change's hints."""
        self._look_at = float("inf")
        self._rested_at = 0.0
        self._running = False

    def watch(self, change: Change) -> None:
        if not change.add:
            return
        hints, now = hints_of(change), time.monotonic()
        with self._changed:
            self._watched[change.add[0].id] = now, hints
            if len(self._watched) > _MOST_WATCHED:
                del self._watched[next(iter(self._watched))]
            if (soon := max(now + _SHORTEST_PAUSE, self._rested_at)) < self._look_at:
                self._look_at = soon
                self._changed.notify()
            if not self._running:
                with suppress(RuntimeError):  # no thread starts while the interpreter exits
                    threading.Thread(target=self._run, name="fairlane-lookout", daemon=True).start()
                    self._running = True
                    atexit.register(self.close)

    def close(self) -> None:
        """Look one last time, for a program that commits and ends."""
        if os.getpid() != self._pid:
            return
        self._look()
        with self._looking, self._changed:
            self._watched.clear()
        self._store.announcer.flush()

    def _run(self) -> None:
        while self._wait():
            self._look()

    def _wait(self) -> bool:
        with self._changed:
            while (pause := self._look_at - time.monotonic()) > 0:
                if not self._changed.wait(min(pause, _LINGER)) and not self._watched:
                    self._running = False
                    atexit.unregister(self.close)
                    return False
            return True

    def _look(self) -> None:
        with self._looking:
            began = time.monotonic()
            with self._changed:
                ids = list(self._watched)
            try:
                # Not through the store, which would repeat the call, and might try to make the schema.
                seen = self._store.backend.get(ids, payload=False, result=False) if ids else []
            except Exception as error:
                log.debug("Could not look for committed jobs: %s", error)
                seen = []
            with self._changed:
                committed = [self._watched.pop(job.id) for job in seen if job.id in self._watched]
                self._plan(began)
            for _, hints in committed:
                self._store.announcer.announce(hints)

    def _plan(self, began: float) -> None:
        now = time.monotonic()
        self._rested_at = now + min((now - began) / _DUTY, _LONGEST_PAUSE)
        self._watched = {id: each for id, each in self._watched.items() if now - each[0] < _WATCH_FOR}
        self._look_at = float("inf")
        if self._watched:
            age = now - next(reversed(self._watched.values()))[0]
            pause = min(max(age * _PAUSE_BY_AGE, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._look_at = max(now + pause, self._rested_at)
