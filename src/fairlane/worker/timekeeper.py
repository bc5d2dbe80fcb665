"""Fires schedules, and ends waits for signals, as they fall due."""

import threading
import time
from collections.abc import Callable
from functools import partial

from fairlane.engine import bell, keys, schedules
from fairlane.engine.runtime import Runtime
from fairlane.model.stored import Record
from fairlane.model.time import SECOND
from fairlane.worker.logs import log

_LOOK_EVERY = SECOND
_DECLARE_EVERY = 2.0


class Timekeeper:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._caps, self._declared = (
            runtime.store,
            runtime.link.backlog_caps,
            dict(runtime.schedules),
        )
        self._bell = threading.Event()
        self._declare_at = 0.0
        self._firing: dict[str, Callable[[list[Record]], None]] = {}

    def start(self, *, catch_up: bool) -> None:
        """Call it once the worker has a lease. `catch_up` fires what is due before it returns."""
        store = self._store
        own = {name: definition.fingerprint() for name, definition in self._declared.items()}
        self._firing = {
            keys.SCHEDULE: partial(
                schedules.fire, store, self._caps, up_since=(began := store.now()), declared=own
            ),
            keys.WAKE: partial(bell.fire_timers, store),
        }
        for name in self._declare():
            log.warning(
                "Schedule %r was set at run time, so its declaration is ignored until it is deleted.", name
            )
        while catch_up and self.fire_due() <= began:
            pass

    def wake(self) -> None:
        self._bell.set()

    def step(self) -> None:
        self._bell.clear()
        if self._declared and time.monotonic() >= self._declare_at:
            self._declare()
        self._bell.wait((self.fire_due() - self._store.now()) / SECOND)

    def fire_due(self) -> int:
        """Fire a page of each kind. Returns when to look again."""
        store = self._store
        again = (now := store.now()) + _LOOK_EVERY
        for kind, fire in self._firing.items():
            first = store.due_records(kind, now + _LOOK_EVERY, 1)
            if first and (first[0].due or 0) <= now:
                fire(store.due_records(kind, now))
            again = min([again, *(record.due or 0 for record in first)])
        return again

    def _declare(self) -> list[str]:
        self._declare_at = time.monotonic() + _DECLARE_EVERY
        return schedules.declare(self._store, self._declared)
