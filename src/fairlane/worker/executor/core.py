"""An executor: takes orders, and reports what has ended since its last report."""

from __future__ import annotations

import threading
import time
from asyncio import AbstractEventLoop
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from queue import Empty, SimpleQueue

from fairlane import context
from fairlane.engine.runtime import Runtime
from fairlane.model.attempt import UNSTARTED, Assignment, Ending
from fairlane.model.details import Progress
from fairlane.worker.executor.coroutines import Coroutines
from fairlane.worker.executor.running import Runner
from fairlane.worker.executor.threads import Threads
from fairlane.worker.messages import Order, Ready, Recall, Reply, Report, Start, Stop

_TICK = 0.05
"""How often progress is sent, and jobs that have waited too long are given back."""


class Executor:
    def __init__(
        self,
        runtime: Runtime,
        begun: memoryview[float],
        reply: Callable[[Reply], None],
        loop: AbstractEventLoop | None = None,
    ) -> None:
        self._reply = reply
        self._tasks = runtime.registry.implemented()
        self._held: dict[int, Assignment] = {}
        self._ended: deque[Ending] = deque()
        self._progress: dict[int, Progress] = {}
        self._unsent_progress: set[int] = set()
        self._bell: SimpleQueue[bool] = SimpleQueue()
        self._rung = False
        self._asleep = False

        base = Context()
        base.run(context.host.set, self)
        runner = Runner(self._tasks, runtime.max_payload, begun, self._report)
        self._threads = Threads(runner.run, base)
        self._coroutines = Coroutines(runner.arun, base, loop)
        self._async_tasks = {name for name, task in self._tasks.items() if task.is_async}
        threading.Thread(target=self._keep_reporting, name="fairlane-reporter", daemon=True).start()

    def obey(self, order: Order) -> None:
        if isinstance(order, Start):
            self._start(order)
        elif isinstance(order, Stop):
            for job in filter(None, map(self._held.get, order.tickets)):
                job.stopped = True
                self._coroutines.cancel(job)
        elif isinstance(order, Recall):
            self._give_back(float("inf"))
        else:
            self._give_back(float("inf"))
            self._threads.close()
            self._coroutines.close()
            self._bell.put(False)

    def report_progress(self, job: Assignment, progress: Progress) -> None:
        if self._held.get(job.ticket) is job:
            self._progress[job.ticket] = progress
            self._unsent_progress.add(job.ticket)

    def _start(self, order: Start) -> None:
        self._threads.limit, self._coroutines.limit = order.threads, order.coroutines
        for job in order.jobs:
            job.start_by = order.start_by
            self._held[job.ticket] = job
            (self._coroutines if job.task in self._async_tasks else self._threads).waiting.append(job)
        self._threads.wake()
        self._coroutines.wake()
        if self._asleep:
            self._bell.put(True)

    def _report(self, ending: Ending) -> None:
        self._ended.append(ending)
        if not self._rung:
            self._rung = True
            self._bell.put(True)

    def _give_back(self, now: float) -> None:
        for slots in (self._threads, self._coroutines):
            with suppress(IndexError):  # a thread got there first
                while slots.waiting[0].start_by < now:
                    self._report(Ending(slots.waiting.popleft().ticket, UNSTARTED))

    def _keep_reporting(self) -> None:
        self._reply(Ready(list(self._tasks)))
        cpu, ticked = time.process_time(), 0.0
        while True:
            # Set before looking, so that a job that arrives in between still rings the bell.
            self._asleep = True
            self._asleep = not self._held
            with suppress(Empty):
                if not self._bell.get(timeout=None if self._asleep else _TICK):
                    return
            progress = {}
            if (now := time.monotonic()) - ticked >= _TICK:
                ticked = now
                self._give_back(now)
                tickets = [self._unsent_progress.pop() for _ in range(len(self._unsent_progress))]
                progress = {ticket: self._progress[ticket] for ticket in tickets if ticket in self._progress}
            self._rung = False
            endings = [self._ended.popleft() for _ in range(len(self._ended))]
            for ending in endings:
                del self._held[ending.ticket]
                if self._progress:
                    ending.progress = self._progress.pop(ending.ticket, None)
            if endings or progress:
                before, cpu = cpu, time.process_time()
                self._reply(Report(endings, progress, cpu - before))
