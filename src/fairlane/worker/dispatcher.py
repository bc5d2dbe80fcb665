"""Takes jobs from the store as the pool has room for them, and hands them to it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby, islice
from operator import attrgetter

from fairlane.engine import burst, controls
from fairlane.engine.orders import first_in_order
from fairlane.engine.relane import relane
from fairlane.errors import LeaseEnded, StoreError
from fairlane.model.attempt import EXPIRED, REFUSED, Ending
from fairlane.model.details import CORRUPT, Details
from fairlane.model.lane import Lane
from fairlane.model.state import FAILED, READY, SCHEDULED
from fairlane.model.stored import StoredJob
from fairlane.model.time import SECOND
from fairlane.registry import TaskSpec
from fairlane.rules.endings import expiry_deadline
from fairlane.store import Store, hints
from fairlane.worker.admitter import Admitter
from fairlane.worker.audit import hand_back_strays
from fairlane.worker.claims import KINDS, Batch, Claim, Ended
from fairlane.worker.keeper import LeaseKeeper
from fairlane.worker.options import WorkerOptions
from fairlane.worker.planner import Line, Planner, Turn
from fairlane.worker.pool import Pool
from fairlane.worker.scanner import Scanner
from fairlane.worker.settler import Settler, log_ending

_PROMOTE_EVERY = SECOND
_FOLLOW_EVERY = SECOND // 2
_RETRY_GATES_EVERY = SECOND // 4
_GATES_AT_ONCE = 64
_BURST_HORIZON = 60 * SECOND
_BURST_CHECK_EVERY = SECOND // 10
_HINT_LAG = SECOND // 10
"""How far out of order hints are taken to arrive."""

_by_lane = attrgetter("lane")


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
        admitter: Admitter,
    ) -> None:
        self.out_of_work = False
        """For a burst: nothing that this worker can run is ready, running or soon due."""
        self.spenders: set[str] = set()
        """The tasks that have been seen to report what they spend."""
        self._store, self._options, self._tasks = store, options, tasks
        self._pool, self._keeper, self._settler, self._admitter = pool, keeper, settler, admitter
        self._controls = controls.Follower(store)
        self._bell = threading.Event()
        self._notes: deque[Callable[[], None]] = deque()
        self._promote_at = self._follow_at = self._retry_gates_at = self._burst_check_at = self._audit_at = 0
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
        # A job must not be taken again while its attempt under the last lease is still being stopped.
        if not lease or (lease != self._lease and self._pool.busy()):
            self._bell.wait(0.05)
            return
        if lease != self._lease:
            self._begin(lease)
        now = self._store.now()
        try:
            if not self._unanswered:
                self._catch_up(now)
                self._plan(now)
            if self._unanswered:
                self._take(*self._unanswered)
            else:
                self._rest(now)
        except LeaseEnded:
            self._keeper.doubt(self._lease)

    def _begin(self, lease: str) -> None:
        self._lease = lease
        self._planner = Planner(self._options, self._tasks, self._controls, self.spenders, self._pool.can_run)
        self._directory = self._planner.directory
        self._scanner = Scanner(self._store, self._options.serves, self._directory)
        self._unanswered: tuple[int, list[Turn]] | None = None
        """A take is sent again, unchanged, until the store has answered it."""
        self._sequence = 0

    def _take_hint(self, topic: str, items: hints.Items) -> None:
        if topic == hints.DUE:
            self._promote_at = min(self._promote_at, *items.values())
        elif topic == hints.RECORDS:
            if hints.EVERYTHING in items or controls.LOG in items:
                self._follow_at = 0
            for key in items:
                self._directory.gates.hear(key)
        elif hints.EVERYTHING in items:
            self._scanner.hurry()
        else:
            for key, rank in items.items():
                self._directory.hint(key, rank, rank - _HINT_LAG)

    def _catch_up(self, now: int) -> None:
        if now < self._sequence - SECOND:  # the store's clock was set back
            self._promote_at = self._follow_at = self._retry_gates_at = self._burst_check_at = 0
        if now >= self._follow_at:
            self._follow()
            self._follow_at = now + _FOLLOW_EVERY
        if now >= self._promote_at:
            self._promote(now)
        if time.monotonic() >= self._scanner.next_at:
            self._scanner.step()
        for key, task in list(self._planner.unkeyed.items())[:1]:
            if not relane(self._store, key, task, self._keeper.profile.name):
                del self._planner.unkeyed[key]
        self._directory.gates.open_due(now)
        if now >= self._retry_gates_at:
            self._directory.gates.open_stale(now - SECOND * 3 // 4, _GATES_AT_ONCE)
            self._retry_gates_at = now + _RETRY_GATES_EVERY
        if now >= self._audit_at:
            hand_back_strays(self._store, self._lease, self._keeper.profile, self._pool, self._settler)
            self._audit_at = now + int(self._options.lease * SECOND)

    def _follow(self) -> None:
        if changed := set(self._controls.refresh()):
            # The scan brings back the lanes that may still be served, to be judged afresh.
            for entry in list(self._directory.entries()):
                if controls.pause_of(entry.lane, lambda *part: part in changed):
                    self._directory.forget(entry.key)
            self._scanner.hurry()

    def _promote(self, now: int) -> None:
        promoted = self._store.promote()
        self._take_hint(hints.LANES, dict(promoted.lanes))
        # What is due and did not come is being moved by another worker.
        soonest = now if promoted.lanes else now + SECOND // 500
        self._promote_at = min(now + _PROMOTE_EVERY, max(soonest, promoted.next_due or now + _PROMOTE_EVERY))

    def _plan(self, now: int) -> None:
        if self._directory and not self._settler.is_behind():
            turns = self._planner.plan([self._pool.room(kind) for kind in KINDS], now, self._ranks)
            if turns:
                self._sequence = max(now, self._sequence + 1)
                self._unanswered = self._sequence, turns

    def _ranks(self, lanes: Sequence[str], each: int) -> dict[str, list[int]]:
        try:
            jobs = self._store.find(READY, lanes, each=each, limit=each * len(lanes))
        except StoreError:
            return {}  # the take will meet it too, and is made to be repeated
        return {lane: [job.rank for job in found] for lane, found in groupby(jobs, _by_lane)}

    def _take(self, sequence: int, turns: list[Turn]) -> None:
        lines = list(dict.fromkeys(line for line, _ in turns))
        claims: dict[Line, list[Claim]] = {}
        heads: dict[str, int] = {}
        if plain := {line.entry.key: line for line in lines if not line.accounts}:
            taken = self._store.take(self._lease, sequence, [line.want() for line in plain.values()])
            claims = {
                plain[key]: self._claim(plain[key].batch, jobs, sequence)
                for key, jobs in groupby(taken.jobs, _by_lane)
            }
            # If nothing came although there are heads, other workers are taking those just now.
            heads = taken.heads if taken.jobs else {}
        round = None
        if limited := [line for line in lines if line.accounts]:
            round = self._admitter.admit(self._lease, limited)
            for line, request in round.requests:
                claims[line] = self._claim(line.batch, [job for job, _ in request.started], 0)
                for claim, (_, grant) in zip(claims[line], request.started, strict=True):
                    claim.grant = grant
                heads |= {} if request.head is None else {line.entry.key: request.head}
                for job in request.failed:
                    if job.state == FAILED:
                        log_ending(job, sequence)
        self._unanswered = None
        self._place(turns, claims)
        self._planner.review(lines, {line.entry.key: len(each) for line, each in claims.items()}, heads)
        for line in plain.values():
            if started := claims.get(line):
                line.entry.move_past(started[-1].job.rank, started[-1].job.id)
        if round:
            self._admitter.send_to_gates(round, self._directory, sequence)

    def _place(self, turns: list[Turn], claims: Mapping[Line, list[Claim]]) -> None:
        remaining = {line: iter(each) for line, each in claims.items()}
        in_turn = [claim for line, jobs in turns for claim in islice(remaining.get(line, ()), jobs)]
        self._pool.place(in_turn, self._keeper.safe_until(self._lease))

    def _claim(self, batch: Batch, jobs: Iterable[StoredJob], now: int) -> list[Claim]:
        """Jobs that are corrupt, or have expired by `now`, are settled instead."""
        task, expiry = batch.task, batch.task.routing.task_expires
        timeout, alone = task.timeout, task.runs_alone(task.timeout)
        claims, unfit = [], []
        for job in jobs:
            claim = Claim(job, batch, timeout, alone)
            if job.details or expiry:
                details = Details.decode(job.details)
                if details.corrupt:
                    unfit.append((claim, Ending(0, REFUSED, time.monotonic(), error=CORRUPT)))
                    continue
                if now and expiry_deadline(job, details, expiry) <= now:
                    unfit.append((claim, Ending(0, EXPIRED)))
                    continue
                claim.adopt(details)
            claims.append(claim)
        if unfit:
            self._settler.add(unfit)
        return claims

    def _rest(self, now: int) -> None:
        if self._planner.unkeyed:
            return
        wake_at = min(
            self._promote_at, self._follow_at, self._directory.gates.next_timer() or self._follow_at
        )
        if self._directory.gates:
            wake_at = min(wake_at, self._retry_gates_at)
        if self._options.burst and not (self._pool.busy() or self._settler.unsettled):
            if now >= self._burst_check_at:
                self._burst_check_at = now + _BURST_CHECK_EVERY
                held = partial(self._is_held, until=now + _BURST_HORIZON)
                self.out_of_work = not burst.has_work(
                    self._store, self._options.serves, now + _BURST_HORIZON, held
                )
                if self.out_of_work:
                    return
            wake_at = min(wake_at, self._burst_check_at)
        self._bell.wait(min(self._scanner.next_at - time.monotonic(), (wake_at - self._store.now()) / SECOND))

    def _is_held(self, key: str, until: int) -> bool:
        entry = self._directory.get(key)
        if entry and entry.gate and entry.gate.nominee is None:
            # A lane that waits its turn is no work by itself: the job ahead counts, if it can be run here.
            return (entry.gate.until or 0) > until or any(
                first.lane != key or (first.state == SCHEDULED and first.at > until)
                for first in first_in_order(self._store, [entry.lane]).values()
            )
        return not self._planner.may_serve(Lane.parse(key))
