"""The chores that every worker shares: recovery, expiry, abandoned enqueues and retention."""

import threading
import time
from collections.abc import Callable, Iterator

from fairlane.engine import duplicates, expire, keys, leases, ledgers, leftovers, recheck, staging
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
    def __init__(self, chores: list[_Chore], stopping: threading.Event) -> None:
        self._chores, self._stopping = chores, stopping

    def step(self) -> None:
        for chore in self._chores:
            if time.monotonic() >= chore.next_at and not self._stopping.is_set():
                chore.advance()
        self._stopping.wait(min(chore.next_at for chore in self._chores) - time.monotonic())


def urgent_chores(runtime: Runtime, keeper: LeaseKeeper, lease: float) -> list[_Chore]:
    """Those that jobs wait for."""
    store = runtime.store

    def recover() -> None:
        now = store.now()
        if keeper.may_judge_others(store.clock):
            leases.end_expired(store, now)
        leases.recover_ended(store)

    return [
        _Chore(min(1, lease / 6), recover),
        _Chore(1, lambda: expire.fire_timers(store, runtime.registry)),
        _Chore(2, lambda: staging.finish_abandoned(store)),
        _Chore(2, store.tidy),
    ]


def cleaning_chores(runtime: Runtime) -> list[_Chore]:
    """For a thread of their own: a caller's open transaction may hold a key that is to be cleared."""
    store, retention = runtime.store, runtime.retention
    every = min(60, max(1, min(retention.seconds_by_state().values(), default=60) / 2))
    return [
        _Chore(30, lambda: ledgers.drop_idle(store)),
        _Chore(3, lambda: recheck.run(store)),
        _Chore(600, lambda: leftovers.drop_due(store, keys.RECEIPT)),
        _Chore(600, lambda: leftovers.drop_due(store, keys.STATS)),
        _Chore(every, lambda: leftovers.clear_graphs(store, retention)),
        _Chore(every, lambda: prune(store, retention)),
        _Chore(every, lambda: leftovers.clear_journals(store, retention)),
        _Chore(every, lambda: duplicates.drop_free(store)),
    ]
