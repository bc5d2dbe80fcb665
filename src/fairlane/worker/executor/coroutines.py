"""The event loop that runs async jobs."""

import asyncio
import contextlib
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context
from typing import Any

from fairlane.model.attempt import Assignment


class Coroutines:
    """Runs each job as a task, on the given loop or on one that is started when first needed."""

    def __init__(
        self,
        run: Callable[[Assignment], Awaitable[None]],
        base: Context,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self.waiting: deque[Assignment] = deque()
        self.limit = 0
        self._run = run
        self._base = base
        self._loop = loop
        self._closing: asyncio.Event | None = None
        self._tasks: dict[int, asyncio.Task[Any] | None] = {}
        """By the job's identity, as its ticket may be reused before a cancellation gets here."""
        self._undelivered: dict[int, Assignment] = {}
        self._active = 0
        self._starting = threading.Lock()

    def wake(self) -> None:
        if self.waiting:
            self._started_loop()
            self._soon(self._fill)

    def run_there(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """From another thread."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._started_loop()).result()

    def cancel(self, job: Assignment) -> None:
        if id(job) in self._tasks:
            self._undelivered[id(job)] = job
        self._soon(lambda: self._cancel(job))

    def kept_waiting(self) -> list[Assignment]:
        """The jobs whose cancellation is held up by other code that blocks the loop."""
        blocker = asyncio.current_task(self._loop) if self._undelivered else None
        return [
            job
            for job in list(self._undelivered.values())
            if self._tasks.get(id(job), blocker) is not blocker
        ]

    def close(self) -> None:
        if self._closing:
            self._soon(self._closing.set)

    def _started_loop(self) -> asyncio.AbstractEventLoop:
        with self._starting:
            if self._loop is None:
                self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
                threading.Thread(target=self._serve, name="fairlane-loop", daemon=True).start()
            return self._loop

    def _serve(self) -> None:
        loop, closing = self._loop, self._closing
        assert loop and closing
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            asyncio.set_event_loop(loop)
            closed = loop.create_task(closing.wait())
            while not closed.done():
                # A task that a job started can stop the loop with sys.exit(), or by asking it to.
                with contextlib.suppress(SystemExit, KeyboardInterrupt, RuntimeError):
                    runner.get_loop().run_until_complete(closed)

    def _soon(self, callback: Callable[[], None]) -> None:
        if self._loop:
            with contextlib.suppress(RuntimeError):  # the caller's loop has closed
                self._loop.call_soon_threadsafe(callback)

    def _fill(self) -> None:
        for _ in range(min(len(self.waiting), self.limit - self._active)):
            self._spawn()

    def _spawn(self) -> None:
        assert self._loop
        self._active += 1
        self._loop.create_task(self._run_next(), context=self._base.copy())

    async def _run_next(self) -> None:
        # The job is picked only now, so that those behind a blocked loop can still be given back.
        try:
            job = self.waiting.popleft()
        except IndexError:
            self._active -= 1
            return
        self._tasks[id(job)] = asyncio.current_task(self._loop)
        try:
            await self._run(job)
        finally:
            del self._tasks[id(job)]
            self._active -= 1
            if self.waiting and self._active < self.limit:
                self._spawn()

    def _cancel(self, job: Assignment) -> None:
        self._undelivered.pop(id(job), None)
        if task := self._tasks.get(id(job)):
            job.noticed_stop = True
            task.cancel()
