"""What a test sees: the jobs that were enqueued, the clock, and running them."""

from __future__ import annotations

import asyncio
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fairlane.app import App
from fairlane.job import Job
from fairlane.model.ids import parse_id
from fairlane.model.info import JobInfo
from fairlane.model.time import Duration, instant, micros, seconds, to_datetime
from fairlane.store import Store
from fairlane.store.url import StoreUrl
from fairlane.testing.inline import InlineWorker
from fairlane.worker.executor.hooks import OnLoop

_NOT_STARTED = ("scheduled", "ready", "waiting")
MOST_RUNS = 100_000


@dataclass(frozen=True)
class Enqueued:
    job: Job[Any]
    info: JobInfo
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    """Both as the task would get them. They are empty while it waits for a workflow's results."""


@contextmanager
def harness(app: App, *, start: datetime | None = None) -> Iterator[Harness]:
    """Inside the block the app uses a new SQLite store, whose clock begins at `start`, or now."""
    runtime = app._runtime
    before = runtime.url, runtime._link, runtime.clock
    with tempfile.TemporaryDirectory(prefix="fairlane-test-") as folder, closing(asyncio.Runner()) as loop:
        runtime.url = StoreUrl.parse(f"sqlite:///{folder}/test.db?synchronous=normal")
        runtime._link = None
        try:
            yield Harness(app, loop, start)
        finally:
            runtime.close()
            runtime.url, runtime._link, runtime.clock = before


class Harness:
    def __init__(self, app: App, loop: asyncio.Runner, start: datetime | None) -> None:
        self.app, self._loop = app, loop
        self._ahead = 0 if start is None else instant("start", start) - time.time_ns() // 1000
        app._runtime.clock = lambda: time.time_ns() // 1000 + self._ahead
        self._worker = InlineWorker(app._runtime, self._move_to)

    @property
    def _store(self) -> Store:
        return self.app._runtime.store

    @property
    def now(self) -> datetime:
        """By the store's clock, which also goes on by itself."""
        return to_datetime(self._store.now())

    def enqueued(
        self,
        task: str | Callable[..., Any] | None = None,
        *,
        state: str | Iterable[str] | None = _NOT_STARTED,
    ) -> list[Enqueued]:
        """The jobs that have yet to run, oldest first. `state=None` gives all."""
        found = sorted(
            self.app.jobs.list(task=task, state=state), key=lambda info: (info.enqueued_at, info.id)
        )
        stored = self._store.get([parse_id(info.id) for info in found], payload=True)
        return [
            Enqueued(self.app.job(info.id), info, *self._worker.arguments(stored[parse_id(info.id)]))
            for info in found
        ]

    def advance(self, duration: Duration) -> None:
        """Move the store's clock at one jump, as if no worker had been up meanwhile."""
        self._worker.declare_schedules()
        self._move_to(self._store.now() + micros(seconds("duration", duration)))

    def drain(self, *, limit: int = MOST_RUNS) -> list[JobInfo]:
        """Run jobs in this thread until none is due. Returns each as its run left it."""
        return self._run(0, limit, self._loop.run)

    def run_for(self, duration: Duration, *, limit: int = MOST_RUNS) -> list[JobInfo]:
        """Move the clock from one due time to the next, and drain at each."""
        return self._run(duration, limit, self._loop.run)

    async def adrain(self, *, limit: int = MOST_RUNS) -> list[JobInfo]:
        """Async jobs run on this event loop, and sync jobs on a thread."""
        return await self.arun_for(0, limit=limit)

    async def arun_for(self, duration: Duration, *, limit: int = MOST_RUNS) -> list[JobInfo]:
        loop = asyncio.get_running_loop()
        return await asyncio.to_thread(
            self._run,
            duration,
            limit,
            lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result(),
        )

    def _run(self, duration: Duration, limit: int, on_loop: OnLoop) -> list[JobInfo]:
        until = self._store.now() + micros(seconds("duration", duration))
        return self._worker.run(until, limit, on_loop)

    def _move_to(self, at: int) -> None:
        self._ahead += max(0, at - self._store.clock.sync())
        self._store.clock.sync()
