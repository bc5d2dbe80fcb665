"""What a test sees: the jobs that were enqueued, the clock, and running them."""

import asyncio
import tempfile
import time
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fairlane.app import App
from fairlane.engine.hosted import HostedRuntime
from fairlane.errors import WorkerError
from fairlane.job import Job
from fairlane.model.ids import parse_id
from fairlane.model.info import JobInfo
from fairlane.model.options import whole_number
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
    # With a factory, it leaves the thread's current loop alone, which an async test plugin may have set.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    # A thread that the test left running may open the file again as it is being removed.
    temporary = tempfile.TemporaryDirectory(prefix="fairlane-test-", ignore_cleanup_errors=True)
    with temporary as folder, closing(runner) as loop:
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
        self._host = app._runtime if isinstance(app._runtime, HostedRuntime) else None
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
        task: Any = None,
        *,
        state: str | Iterable[str] | None = _NOT_STARTED,
    ) -> list[Enqueued]:
        """The jobs that have yet to run, oldest first. `state=None` gives all."""
        self._commit()
        task = getattr(task, "module_path", task)  # a task of django.tasks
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
        self._commit()
        self._worker.declare_schedules()
        self._move_to(self._store.now() + micros(seconds("duration", duration)))

    def drain(self, *, limit: int = MOST_RUNS, propagate: bool = False) -> list[JobInfo]:
        """Run jobs in this thread until none is due. Returns each as its run left it.

        With `propagate`, the first attempt that fails is recorded, and then its exception is raised here.
        """
        return self.run_for(0, limit=limit, propagate=propagate)

    def run_for(
        self, duration: Duration, *, limit: int = MOST_RUNS, propagate: bool = False
    ) -> list[JobInfo]:
        """Move the clock from one due time to the next, and drain at each."""
        if self._host and not _is_on_a_loop():
            return self._host.run_async(self.arun_for(duration, limit=limit, propagate=propagate))
        return self._run(duration, limit, propagate, self._on_own_loop)

    async def adrain(self, *, limit: int = MOST_RUNS, propagate: bool = False) -> list[JobInfo]:
        """Async jobs run on this event loop, and sync jobs on a thread."""
        return await self.arun_for(0, limit=limit, propagate=propagate)

    async def arun_for(
        self, duration: Duration, *, limit: int = MOST_RUNS, propagate: bool = False
    ) -> list[JobInfo]:
        if self._host:  # jobs of both kinds must use the test's own database connection
            return await self._host.to_async(self._run)(duration, limit, propagate, self._host.run_async)
        loop = asyncio.get_running_loop()
        return await asyncio.to_thread(
            self._run,
            duration,
            limit,
            propagate,
            lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result(),
        )

    def _run(self, duration: Duration, limit: int, propagate: bool, on_loop: OnLoop) -> list[JobInfo]:
        until = self._store.now() + micros(seconds("duration", duration))
        return self._worker.run(until, whole_number("limit", limit), on_loop, self._commit, propagate)

    def _on_own_loop(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        if _is_on_a_loop():
            coroutine.close()
            raise WorkerError("In an async test, run async jobs with await adrain() or await arun_for().")
        return self._loop.run(coroutine)

    def _commit(self) -> None:
        if self._host:
            self._host.commit_for_test()

    def _move_to(self, at: int) -> None:
        self._ahead += max(0, at - self._store.clock.sync())
        self._store.clock.sync()


def _is_on_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
