"""A worker with no threads: it admits, runs and settles one job at a time, by priority and then by rank."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from fairlane import context
from fairlane.codec.signature import Arguments, SignatureCodec
from fairlane.engine import controls, debts, expire, keys, leases, schedules
from fairlane.engine.admit import Request, admit
from fairlane.engine.journal import Journal
from fairlane.engine.ledgers import accounts_of
from fairlane.engine.relane import relane
from fairlane.engine.runtime import Runtime
from fairlane.engine.settle import settle
from fairlane.errors import JobFailed, WorkerError
from fairlane.model.attempt import Assignment, Ending
from fairlane.model.details import NEVER, Details, Progress
from fairlane.model.ids import id_text
from fairlane.model.info import JobInfo
from fairlane.model.lane import Lane, LaneFilter
from fairlane.model.limits import Amounts
from fairlane.model.state import READY
from fairlane.model.stored import StoredJob
from fairlane.model.time import LONGEST_SECONDS
from fairlane.store.contract import Want
from fairlane.worker import loading
from fairlane.worker.accountant import Accountant
from fairlane.worker.claims import THREAD, Batch, Claim
from fairlane.worker.executor import hooks
from fairlane.worker.executor.running import Runner, counts_spending
from fairlane.worker.keeper import profile_of
from fairlane.worker.options import WorkerOptions
from fairlane.worker.timekeeper import Timekeeper

_ANY_ARGUMENTS = SignatureCodec("a task", lambda *args, **kwargs: None)


class InlineWorker:
    """It serves every queue and has every capability."""

    def __init__(self, runtime: Runtime, move_clock: Callable[[int], None]) -> None:
        loading.import_included(runtime)
        self._runtime, self._move_clock = runtime, move_clock
        self._lease, self._reopens = "", NEVER
        self._timekeeper = Timekeeper(runtime)
        self._timekeeper.start(catch_up=False)

    def declare_schedules(self) -> None:
        schedules.declare(self._runtime.store, self._runtime.schedules)

    def arguments(self, job: StoredJob) -> Arguments:
        task, node = (
            self._runtime.registry.tasks.get(Lane.parse(job.lane).task),
            Details.decode(job.details).node,
        )
        if node and node.is_template:
            return (), {}
        return (task.codec if task else _ANY_ARGUMENTS).decode(job.payload)

    def run(
        self, until: int, limit: int, on_loop: hooks.OnLoop, commit: Callable[[], None], propagate: bool
    ) -> list[JobInfo]:
        """`commit` writes the jobs that a framework is holding back."""
        runtime, store, ran = self._runtime, self._runtime.store, list[JobInfo]()
        self._take_lease()
        caught_up = 0
        self.declare_schedules()
        with hooks.enter_all(runtime.registry.lifespans, on_loop):
            while True:
                commit()
                next_due = self._catch_up()
                if claim := self._admit():
                    ran.append(_Run(runtime, self._lease, claim).to_its_end(on_loop, propagate))
                    if len(ran) > limit:
                        raise WorkerError(
                            f"Jobs were still due after {limit:,} runs. The last was of {ran[-1].task}."
                        )
                elif (next_due := min(next_due, self._reopens)) <= max(until, store.now()):
                    self._move_clock(next_due)
                elif caught_up < len(ran) and schedules.is_catching_up(store):
                    caught_up = len(ran)  # a missed tick waits a moment for the job before it
                    self._move_clock(next_due)
                else:
                    self._move_clock(until)
                    return ran

    def _take_lease(self) -> None:
        runtime, store = self._runtime, self._runtime.store
        if not runtime.registry.implemented():
            raise WorkerError("The app implements no task. Import the modules that hold them.")
        profile = profile_of(runtime, WorkerOptions.check(runtime.registry, {}))
        profile.serves = LaneFilter(tasks=profile.serves.tasks)
        if not (self._lease and leases.renew(store, self._lease, profile, LONGEST_SECONDS)):
            self._lease = leases.acquire(store, profile, LONGEST_SECONDS)

    def _catch_up(self) -> int:
        """Do what a worker's other threads would. Returns when something next falls due."""
        store = self._runtime.store
        while self._timekeeper.fire_due() <= store.now():
            pass
        for _ in expire.fire_timers(store, self._runtime.registry):
            pass
        debts.pay(store, store.due_records(keys.OWED, NEVER))
        timers = [store.due_records(kind, NEVER, 1) for kind in (keys.SCHEDULE, keys.WAKE, keys.EXPIRY)]
        return min([store.promote().next_due or NEVER, *(first[0].due or 0 for first in timers if first)])

    def _admit(self) -> Claim | None:
        store, tasks = self._runtime.store, self._runtime.registry.implemented()
        settings = controls.Follower(store)
        settings.refresh()
        heads = [head for page in store.lanes(READY, LaneFilter(tasks=frozenset(tasks))) for head in page]
        lanes, self._reopens = {key: Lane.parse(key) for key, _ in heads}, NEVER
        for key, lane in lanes.items():
            limits = tasks[lane.task].limits
            if limits and limits.lacks_keys(lane):
                relane(store, key, tasks[lane.task], keys.worker_of(self._lease))
                self._reopens = 0
                return None
        for key, rank in sorted(heads, key=lambda head: (-lanes[head[0]].priority, head[1])):
            if settings.is_paused(lane := lanes[key]):
                continue
            task = tasks[lane.task]
            accounts = accounts_of(
                lane, task.limits.limits if task.limits else (), settings.concurrency.get(lane.group)
            )
            request = Request(Want(key, 1), lane, task, THREAD, accounts, rank)
            admit(store, store.apply, self._lease, [request])
            for job, grant in request.started:
                claim = Claim(job, Batch(lane, task, THREAD, 0, 0), None, alone=False, grant=grant)
                claim.adopt(Details.decode(job.details))
                return claim
            reopens = 0 if request.failed else request.denied[1].until if request.denied else None
            self._reopens = min(self._reopens, NEVER if reopens is None else reopens)
        return None


class _Run:
    """One run of one job, and the executor as that job sees it."""

    def __init__(self, runtime: Runtime, lease: str, claim: Claim) -> None:
        self._runtime, self._lease, self._claim, self._job = runtime, lease, claim, claim.assignment(0)
        self._job.start_by = float("inf")
        self._accountant = Accountant(runtime.store, runtime.store.apply, lambda *_: None)
        self._journal, self._begun = Journal(runtime, self._job), memoryview(bytearray(8)).cast("d")
        self._lock = threading.Lock()
        self._raised: BaseException | None = None

    def to_its_end(self, on_loop: hooks.OnLoop, propagate: bool) -> JobInfo:
        runtime, store, claim, endings = self._runtime, self._runtime.store, self._claim, list[Ending]()
        task = hooks.wrapped(claim.batch.task, [self._noting_failure, *runtime.registry.middleware], on_loop)
        runner = Runner({task.name: task}, runtime.max_payload, self._begun, endings.append)

        def run() -> None:
            context.host.set(self)
            runner.run(self._job)

        async def arun() -> None:
            context.host.set(self)
            await runner.arun(self._job)

        if task.is_async:
            on_loop(_in_its_own_context(arun))
        else:
            copy_context().run(run)
        [ending] = endings
        ending.progress = claim.progress
        self._accountant.post([(claim, ending)])
        settle(store, self._lease, keys.worker_of(self._lease), [(claim.job, task.policy, ending)])
        if ending.error and ending.error.type == "KeyboardInterrupt":
            raise KeyboardInterrupt
        if propagate and ending.error:
            # Nothing was raised if it was the job's arguments or result that did not fit.
            raise self._raised or JobFailed(id_text(claim.job.id), ending.error)
        return JobInfo.of(store.get([claim.job.id]).get(claim.job.id, claim.job))

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._raised = error
            raise

    def report_progress(self, job: Assignment, progress: Progress) -> None:
        self._claim.progress = progress

    def journal(self, job: Assignment) -> Journal:
        return self._journal

    def spend(self, job: Assignment, amounts: Amounts) -> Future[None]:
        if counts_spending(self._claim.batch.task, job, amounts):
            with self._lock:
                self._claim.begun = self._begun[0]
                self._accountant.note(self._claim, amounts)
                self._accountant.post([])
        recorded: Future[None] = Future()
        recorded.set_result(None)
        return recorded


async def _in_its_own_context(run: Callable[[], Coroutine[Any, Any, None]]) -> None:
    await asyncio.create_task(run())
