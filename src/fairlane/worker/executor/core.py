"""An executor: takes orders, and reports what has ended since its last report."""

import itertools
import threading
import time
from asyncio import AbstractEventLoop
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from queue import Empty, SimpleQueue
from typing import Any

from fairlane import context
from fairlane.engine.journal import Journal
from fairlane.engine.runtime import Runtime
from fairlane.errors import NotInJob
from fairlane.model.attempt import UNSTARTED, Assignment, Ending
from fairlane.model.details import Progress
from fairlane.model.limits import Amounts
from fairlane.worker.board import GUARD
from fairlane.worker.executor import hooks
from fairlane.worker.executor.coroutines import Coroutines
from fairlane.worker.executor.running import Runner, counts_spending
from fairlane.worker.executor.threads import Threads
from fairlane.worker.logs import log
from fairlane.worker.messages import Answer, Order, Ready, Recall, Reply, Report, Spend, Start, Stop

_TICK = 0.05
"""How often progress is sent, and jobs that have waited too long are given back."""


class Executor:
    def __init__(
        self,
        runtime: Runtime,
        begun: memoryview[float],
        reply: Callable[[Reply], None],
        loop: AbstractEventLoop | None = None,
        on_overstay: Callable[[], None] | None = None,
    ) -> None:
        """`on_overstay` is called if a job holds a concurrency slot once the lease is in doubt."""
        self._reply = reply
        self._tasks = runtime.registry.implemented()
        self._held: dict[int, Assignment] = {}
        self._ended: deque[Ending] = deque()
        self._progress: dict[int, Progress] = {}
        self._runtime = runtime
        self._journals: dict[int, Journal] = {}
        self._unsent_progress: set[int] = set()
        self._bell: SimpleQueue[bool] = SimpleQueue()
        self._spends: deque[Spend] = deque()
        self._unanswered: dict[int, Future[None]] = {}
        self._numbers = itertools.count()
        self._begun = begun
        self._on_overstay = on_overstay
        self._rung = False
        self._asleep = False
        self._alone = False
        self._sending = threading.Lock()
        self._cpu = self._ticked = 0.0

        base = Context()
        base.run(context.host.set, self)
        middleware, on_loop = runtime.registry.middleware, self._on_loop
        tasks = {name: hooks.wrapped(task, middleware, on_loop) for name, task in self._tasks.items()}
        runner = Runner(tasks, runtime.max_payload, begun, self._finish)
        self._threads = Threads(runner.run, base)
        self._coroutines = Coroutines(runner.arun, base, loop)
        self._async_tasks = {name for name, task in self._tasks.items() if task.is_async}
        try:
            self._lifespans = hooks.enter_all(runtime.registry.lifespans, on_loop)
        except BaseException:
            self._coroutines.close()
            raise
        self._sending.acquire()  # until the reporter has said that it is ready
        threading.Thread(target=self._keep_reporting, name="fairlane-reporter", daemon=True).start()

    def obey(self, order: Order) -> None:
        if isinstance(order, Start):
            self._start(order)
        elif isinstance(order, Stop):
            if self._alone:  # a kill may follow
                self._give_back(float("inf"))
            for job in filter(None, map(self._held.get, order.tickets)):
                job.stopped = True
                self._coroutines.cancel(job)
        elif isinstance(order, Answer):
            self._unanswered.pop(order.number).set_result(None)
        elif isinstance(order, Recall):
            self._give_back(float("inf"))
        else:
            self._give_back(float("inf"))
            self._threads.close()
            try:
                self._lifespans.close()
            except Exception:
                log.exception("A lifespan failed as it ended.")
            self._coroutines.close()
            self._bell.put(False)

    def report_progress(self, job: Assignment, progress: Progress) -> None:
        if self._held.get(job.ticket) is job:
            self._progress[job.ticket] = progress
            self._unsent_progress.add(job.ticket)

    def journal(self, job: Assignment) -> Journal:
        if self._held.get(job.ticket) is not job:
            raise NotInJob("A durable call was made after its job had ended.")
        return self._journals.get(job.ticket) or self._journals.setdefault(
            job.ticket, Journal(self._runtime, job)
        )

    def spend(self, job: Assignment, amounts: Amounts) -> Future[None]:
        recorded: Future[None] = Future()
        recorded.set_running_or_notify_cancel()
        if counts_spending(self._tasks[job.task], job, amounts):
            if self._held.get(job.ticket) is not job:
                raise NotInJob("spend() was called after its job had ended.")
            self._unanswered[number := next(self._numbers)] = recorded
            self._spends.append(Spend(number, job.ticket, amounts))
            self._bell.put(True)
        else:
            recorded.set_result(None)
        return recorded

    def _on_loop(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return self._coroutines.run_there(coroutine)

    def _start(self, order: Start) -> None:
        self._threads.limit, self._coroutines.limit = order.threads, order.coroutines
        self._alone = order.alone
        for job in order.jobs:
            job.start_by = order.start_by
            self._held[job.ticket] = job
            (self._coroutines if job.task in self._async_tasks else self._threads).waiting.append(job)
        self._threads.wake()
        self._coroutines.wake()
        if self._asleep:
            self._bell.put(True)

    def _finish(self, ending: Ending) -> None:
        """On the job's own thread."""
        self._ended.append(ending)
        if self._alone:
            self._send_report()
        elif not self._rung:
            self._rung = True
            self._bell.put(True)

    def _give_back(self, now: float) -> None:
        for slots in (self._threads, self._coroutines):
            with suppress(IndexError):  # a thread got there first
                while slots.waiting[0].start_by < now:
                    self._ended.append(Ending(slots.waiting.popleft().ticket, UNSTARTED))
                    self._bell.put(True)

    def _keep_reporting(self) -> None:
        self._cpu = time.process_time()
        self._reply(Ready(list(self._tasks)))
        self._sending.release()
        while True:
            # Set before looking, so that a job that arrives in between still rings the bell.
            self._asleep = True
            self._asleep = not self._held
            with suppress(Empty):
                if not self._bell.get(timeout=None if self._asleep else _TICK):
                    return
            self._rung = False
            self._send_report()

    def _send_report(self) -> None:
        with self._sending:
            # The endings are counted first, so that none is sent before its job's spends.
            ended = len(self._ended)
            report = Report([], {}, [self._spends.popleft() for _ in range(len(self._spends))], [], 0)
            if (now := time.monotonic()) - self._ticked >= _TICK:
                self._ticked = now
                self._tick(now, report)
            report.endings = [self._ended.popleft() for _ in range(ended)]
            for ending in report.endings:
                del self._held[ending.ticket]
                if self._journals:
                    self._journals.pop(ending.ticket, None)
                if self._progress:
                    ending.progress = self._progress.pop(ending.ticket, None)
            if report.endings or report.progress or report.spends or report.excused:
                before, self._cpu = self._cpu, time.process_time()
                report.cpu = self._cpu - before
                self._reply(report)

    def _tick(self, now: float, report: Report) -> None:
        self._give_back(now)
        tickets = [self._unsent_progress.pop() for _ in range(len(self._unsent_progress))]
        report.progress = {ticket: self._progress[ticket] for ticket in tickets if ticket in self._progress}
        report.excused = [
            job.ticket for job in self._coroutines.kept_waiting() if self._held.get(job.ticket) is job
        ]
        is_overdue = now > self._begun[GUARD]
        if is_overdue and self._on_overstay and any(job.holds_slot for job in list(self._held.values())):
            self._on_overstay()
