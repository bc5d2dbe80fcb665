"""Takes jobs from the store as the pool has room for them, and hands them to it."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from operator import attrgetter

from fairlane.engine import survey
from fairlane.errors import LeaseEnded
from fairlane.model.attempt import EXPIRED, Ending
from fairlane.model.details import Details
from fairlane.model.stored import StoredJob
from fairlane.model.time import SECOND
from fairlane.registry import TaskSpec
from fairlane.rules.endings import expiry_deadline, is_suspect
from fairlane.store import Store, hints
from fairlane.store.contract import Want
from fairlane.worker.claims import KINDS, Batch, Claim
from fairlane.worker.keeper import LeaseKeeper
from fairlane.worker.options import WorkerOptions
from fairlane.worker.planner import Line, Planner
from fairlane.worker.pool import Ended, Pool
from fairlane.worker.scanner import Scanner
from fairlane.worker.settler import Settler

_PROMOTE_EVERY = SECOND
_BURST_HORIZON = 60 * SECOND
_BURST_CHECK_EVERY = 0.1
_HINT_LAG = SECOND // 10
"""How far out of order hints are taken to arrive."""


class Dispatcher:
    """Other threads leave notes; only the dispatcher's own thread touches the planner."""

    def __init__(
        self,
        store: Store,
        options: WorkerOptions,
        tasks: Mapping[str, TaskSpec],
        pool: Pool,
        keeper: LeaseKeeper,
        settler: Settler,
    ) -> None:
        self.out_of_work = False
        """For a burst: nothing that this worker can run is ready, running or soon due."""
        self._store, self._options, self._tasks = store, options, tasks
        self._pool, self._keeper, self._settler = pool, keeper, settler
        self._bell = threading.Event()
        self._notes: deque[Callable[[], None]] = deque()
        self._promote_at = 0
        self._burst_check_at = 0.0
        self._begin("")

    def wake(self) -> None:
        self._bell.set()

    def hear(self, topic: str, items: hints.Items) -> None:
        self._notes.append(partial(self._take_hint, topic, items))
        self._bell.set()

    def account(self, ended: Ended) -> None:
        self._notes.append(partial(self._planner.account, ended))
        self._bell.set()

    def charge(self, batch: Batch, seconds: float) -> None:
        self._notes.append(partial(self._planner.charge, batch, seconds))

    def step(self) -> None:
        self._bell.clear()
        for _ in range(len(self._notes)):
            self._notes.popleft()()
        lease = self._keeper.valid_lease()
        if not lease:
            self._bell.wait(0.05)
            return
        if lease != self._lease:
            self._begin(lease)
        if not self._unanswered:
            if self._store.now() >= self._promote_at:
                self._promote()
            if time.monotonic() >= self._scanner.next_at:
                self._scanner.step()
            self._plan()
        if self._unanswered:
            self._take(*self._unanswered)
        else:
            self._rest()

    def _begin(self, lease: str) -> None:
        self._lease = lease
        self._planner = Planner(self._options, self._tasks)
        self._scanner = Scanner(self._store, self._options.serves, self._planner.directory)
        self._unanswered: tuple[int, list[Line]] | None = None
        """A take is sent again, unchanged, until the store has answered it."""
        self._sequence = 0

    def _take_hint(self, topic: str, items: hints.Items) -> None:
        if topic == hints.DUE:
            self._promote_at = min(self._promote_at, *items.values())
        elif hints.EVERYTHING in items:
            self._scanner.hurry()
        else:
            for key, rank in items.items():
                self._planner.directory.hint(key, rank, rank - _HINT_LAG)

    def _promote(self) -> None:
        promoted = self._store.promote()
        self._take_hint(hints.LANES, dict(promoted.lanes))
        now = self._store.now()
        # What is due and did not come is being moved by another worker.
        soonest = now if promoted.lanes else now + SECOND // 500
        self._promote_at = min(now + _PROMOTE_EVERY, max(soonest, promoted.next_due or now + _PROMOTE_EVERY))

    def _plan(self) -> None:
        if self._planner.directory and not self._settler.is_behind():
            now = self._store.now()
            if lines := self._planner.plan([self._pool.room(kind) for kind in KINDS], now):
                self._sequence = max(now, self._sequence + 1)
                self._unanswered = self._sequence, lines

    def _take(self, sequence: int, lines: list[Line]) -> None:
        try:
            plan = [Want(line.entry.key, line.jobs, line.entry.floor) for line in lines]
            taken = self._store.take(self._lease, sequence, plan)
        except LeaseEnded:
            self._keeper.doubt(self._lease)
            return
        self._unanswered = None
        batches = {line.entry.key: line.batch for line in lines}
        by_lane = {lane: list(jobs) for lane, jobs in groupby(taken.jobs, attrgetter("lane"))}
        now = self._store.now()
        self._pool.place(
            [claims for lane, jobs in by_lane.items() if (claims := self._claim(batches[lane], jobs, now))]
        )
        self._planner.review(lines, {lane: len(jobs) for lane, jobs in by_lane.items()}, taken.heads)

    def _claim(self, batch: Batch, jobs: list[StoredJob], now: int) -> list[Claim]:
        task, expiry = batch.task, batch.task.routing.task_expires
        timeout, alone = task.timeout, task.runs_alone(task.timeout)
        claims, refused = [], []
        for job in jobs:
            claim = Claim(job, batch, timeout, alone)
            if job.details or expiry:
                details = Details.decode(job.details)
                if expiry_deadline(job, details, expiry) <= now:
                    refused.append((claim, Ending(0, EXPIRED)))
                    continue
                claim.timeout = details.timeout or timeout
                claim.alone = task.runs_alone(claim.timeout) or is_suspect(details)
                claim.attempt, claim.scheduled_for = details.attempts + 1, details.scheduled_for
            claims.append(claim)
        if refused:
            self._planner.charge(batch, -len(refused) * batch.estimate, -len(refused))
            self._settler.add(refused)
        return claims

    def _rest(self) -> None:
        wake_at = self._scanner.next_at
        if self._options.burst and not (
            self._planner.directory or self._pool.busy() or self._settler.unsettled
        ):
            if time.monotonic() >= self._burst_check_at:
                due_by = self._store.now() + _BURST_HORIZON
                self.out_of_work = not survey.has_work(self._store, self._options.serves, due_by)
                self._burst_check_at = time.monotonic() + _BURST_CHECK_EVERY
                if self.out_of_work:
                    return
            wake_at = min(wake_at, self._burst_check_at)
        self._bell.wait(min(wake_at - time.monotonic(), (self._promote_at - self._store.now()) / SECOND))
