"""The chores that every worker shares: recovery, expiry, abandoned enqueues and retention."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator

from fairlane.engine import expire, leases, ledgers, receipts, staging
from fairlane.engine.prune import prune
from fairlane.engine.runtime import Runtime
from fairlane.worker.keeper import LeaseKeeper


class _Chore:
    """Work that is done a page at a time, so that no chore holds up another."""

    def __init__(self, every: float, begin: Callable[[], Iterator[None] | None]) -> None:
        self.next_at = 0.0
        self._every, self._begin = every, begin
        self._pages: Iterator[None] | None = None

    def advance(self) -> None:
        self.next_at = time.monotonic() + self._every
        pages, self._pages = self._pages or self._begin(), None
        if pages and next(pages, True) is None:
            self._pages, self.next_at = pages, 0


class Housekeeper:
    def __init__(
        self, runtime: Runtime, keeper: LeaseKeeper, lease: float, stopping: threading.Event
    ) -> None:
        self._store, self._keeper, self._stopping = runtime.store, keeper, stopping
        store, kept = runtime.store, runtime.retention.seconds_by_state().values()
        self._chores = [
            _Chore(min(1, lease / 6), self._recover),
            _Chore(1, lambda: expire.fire_timers(store, runtime.registry)),
            _Chore(2, lambda: staging.finish_abandoned(store)),
            _Chore(2, store.tidy),
            _Chore(30, lambda: ledgers.drop_idle(store)),
            _Chore(600, lambda: receipts.drop_old(store)),
            _Chore(min(60, max(1, min(kept, default=60) / 2)), lambda: prune(store, runtime.retention)),
        ]

    def step(self) -> None:
        for chore in self._chores:
            if time.monotonic() >= chore.next_at and not self._stopping.is_set():
                chore.advance()
        self._stopping.wait(min(chore.next_at for chore in self._chores) - time.monotonic())

    def _recover(self) -> None:
        now = self._store.now()
        if self._keeper.may_judge_others(self._store.clock):
            leases.end_expired(self._store, now)
        leases.recover_ended(self._store)
