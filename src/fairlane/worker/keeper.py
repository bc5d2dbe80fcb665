"""Keeps the worker's lease alive, and takes a new one if it was ended."""

import os
import socket
import threading
import time
from collections.abc import Callable

from fairlane.engine import leases
from fairlane.engine.runtime import Runtime
from fairlane.model.attempt import TaskPolicy
from fairlane.store import Store
from fairlane.store.clock import Clock
from fairlane.worker.logs import log
from fairlane.worker.options import WorkerOptions

_RENEWALS_PER_LEASE = 6
_SAFE_SHARE = 0.8


def profile_of(runtime: Runtime, options: WorkerOptions) -> leases.Profile:
    tasks = [runtime.registry.tasks[name] for name in options.serves.tasks or ()]
    return leases.Profile(
        f"{socket.gethostname()}:{os.getpid()}",
        options.serves,
        {task.name: task.policy for task in tasks if task.policy != TaskPolicy(task.policy.retry)},
        {task.name: (task.limits.limits, task.limits.fixed_cost) for task in tasks if task.limits},
        {name: definition.fingerprint() for name, definition in runtime.schedules.items()},
        leases.Status(0, options.processes, options.threads, options.coroutines),
    )


class LeaseKeeper:
    def __init__(
        self,
        store: Store,
        profile: leases.Profile,
        seconds: float,
        changed: Callable[[str], None],
        guard: Callable[[float], None],
    ) -> None:
        """`guard` is told until when the lease is safe, by `time.monotonic()`."""
        self._guard = guard
        self.profile = profile
        self.lease = ""
        self._store, self._seconds, self._changed = store, seconds, changed
        self._renewed = float("-inf")
        self._in_touch_since = 0.0
        self._doubted = threading.Event()
        self._lock = threading.Lock()
        self._released = False

    def valid_lease(self) -> str | None:
        """The lease, unless it may have expired."""
        fresh = time.monotonic() - self._renewed < _SAFE_SHARE * self._seconds and not self._doubted.is_set()
        return self.lease if fresh else None

    def safe_until(self, lease: str) -> float:
        """Until when the lease cannot be ended, by `time.monotonic()`."""
        until = self._renewed + _SAFE_SHARE * self._seconds  # read first, as it may be the next lease's
        return until if lease == self.lease else 0

    def may_judge_others(self, clock: Clock) -> bool:
        """Only after a whole lease period in touch with the store, and with no jump of its clock.

        In an outage nobody can renew, and after a jump everybody seems late.
        """
        now, steady_since = time.monotonic(), max(self._in_touch_since, clock.stepped_at)
        return now - self._renewed < self._seconds / 2 and now - steady_since >= self._seconds

    def doubt(self, lease: str) -> None:
        """The store has refused a write under this lease."""
        if lease == self.lease:
            self._doubted.set()

    def step(self) -> None:
        self._doubted.wait(self._renewed + self._seconds / _RENEWALS_PER_LEASE - time.monotonic())
        self.renew()

    def renew(self) -> None:
        with self._lock:
            if self._released:
                return
            sent = time.monotonic()
            if not (self.lease and leases.renew(self._store, self.lease, self.profile, self._seconds)):
                if self.lease:
                    log.warning(
                        "This worker's lease was ended while it was stalled or cut off. Stopping its jobs."
                    )
                    self.lease = ""
                    self._changed("")
                lease = leases.acquire(self._store, self.profile, self._seconds)
                self._changed(lease)
                self.lease = lease
            self._doubted.clear()
            if time.monotonic() - self._renewed > self._seconds / 2:
                self._in_touch_since = time.monotonic()
            self._guard(sent + _SAFE_SHARE * self._seconds)
            self._renewed = sent

    def release(self) -> None:
        with self._lock:
            self._released = True
            self._doubted.set()
            if self.lease:
                leases.release(self._store, self.lease, self.profile)
            self._store.close()
