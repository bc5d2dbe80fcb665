"""The threads that run sync jobs."""

import threading
from collections import deque
from collections.abc import Callable
from contextvars import Context
from queue import SimpleQueue

from fairlane.model.attempt import Assignment


class Threads:
    """A thread goes from job to job without a lock, and threads are started as they are needed."""

    def __init__(self, run: Callable[[Assignment], None], base: Context) -> None:
        self.waiting: deque[Assignment] = deque()
        self.limit = 0
        self._run = run
        self._base = base
        self._lock = threading.Lock()
        self._calls: SimpleQueue[bool] = SimpleQueue()
        self._threads = 0
        self._active = 0

    def wake(self) -> None:
        with self._lock:
            for _ in range(min(len(self.waiting), self.limit - self._active)):
                self._active += 1
                if self._active > self._threads:
                    self._threads += 1
                    threading.Thread(
                        target=self._work, name=f"fairlane-job-{self._threads}", daemon=True
                    ).start()
                self._calls.put(True)

    def close(self) -> None:
        for _ in range(self._threads):
            self._calls.put(False)

    def _work(self) -> None:
        while self._calls.get():
            while True:
                self._drain()
                with self._lock:
                    if not self.waiting or self._active > self.limit:
                        self._active -= 1
                        break

    def _drain(self) -> None:
        next_job, new_context, run = self.waiting.popleft, self._base.copy, self._run
        while self._active <= self.limit:
            try:
                job = next_job()
            except IndexError:
                return
            # What one job puts in a context variable must not be seen by the next tenant's.
            new_context().run(run, job)
