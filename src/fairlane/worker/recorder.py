"""Counts what this worker's jobs do, and now and then adds that to the store's statistics."""

import random
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy

from fairlane.engine import stats
from fairlane.engine.receipts import Committer
from fairlane.model.attempt import RETURNED
from fairlane.model.details import Details
from fairlane.model.state import FAILED, SUCCEEDED
from fairlane.model.stats import Tallies, Tally, add_to
from fairlane.model.stored import StoredJob
from fairlane.model.time import SECOND
from fairlane.rules.retries import head_start
from fairlane.store import Store
from fairlane.worker.claims import Claim, Ended

FLUSH_EVERY = 2.0
_MOST_TIMED = 48
"""Of a larger batch, a sample is timed. Every job is counted."""
_jitter = random.SystemRandom()


class Recorder:
    def __init__(self, store: Store, commit: Committer, running: Callable[[], Sequence[Claim]]) -> None:
        self._store, self._commit, self._running = store, commit, running
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._pending: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
        self._groups: defaultdict[str, float] = defaultdict(float)
        self._unsent: tuple[Tallies, dict[str, float]] = {}, {}
        self._totals: Tallies = {}
        self._ahead: Counter[tuple[str, str]] = Counter()
        """Runs that were counted as started, and have not ended."""

    def record(self, ended: Ended, notable: Sequence[StoredJob]) -> None:
        """`notable` has the jobs that did not simply succeed, as they now are."""
        outcomes = {job.id: _outcome(job) for job in notable if job.state != SUCCEEDED}
        stride, offset = -(-len(ended) // _MOST_TIMED), self._store.clock.from_monotonic()
        returned = [claim.batch for claim, end in ended if end.kind == RETURNED and not claim.cancelled]
        if len(returned) < len(ended):
            outcomes |= {claim.job.id: "cancelled" for claim, _ in ended if claim.cancelled}
        with self._lock:
            for batch, jobs in Counter(returned).items():
                self._count((batch.lane.queue, batch.lane.task), "succeeded", jobs)
            for claim, ending in ended if outcomes else ():
                if ending.started and (outcome := outcomes.get(claim.job.id)):
                    self._count((claim.batch.lane.queue, claim.batch.lane.task), outcome, 1)
            for claim, ending in ended[_jitter.randrange(stride) if stride > 1 else 0 :: stride]:
                if ending.started:
                    lane = claim.batch.lane
                    tally = self._pending[lane.queue, lane.task]
                    tally.run.observe(ending.seconds, stride)
                    self._groups[lane.group] += ending.seconds * stride
                    if ready := _ready_at(claim.job):
                        tally.wait.observe(ending.started + (offset - ready) / SECOND, stride)

    def totals(self) -> Tallies:
        """Since this worker started."""
        with self._flushing:
            self._collect()
            return deepcopy(self._totals)

    def flush(self) -> None:
        with self._flushing:
            self._collect()
            unsent, self._unsent = self._unsent, ({}, {})
        # If the store is away for long, a stretch of statistics is lost, and never counted twice.
        while unsent[0] and not stats.roll_up(self._store, self._commit, *unsent):
            pass

    def _collect(self) -> None:
        with self._lock:
            running = Counter((claim.batch.lane.queue, claim.batch.lane.task) for claim in self._running())
            for pair, begun in (running - self._ahead).items():
                self._pending[pair].started += begun
                self._ahead[pair] += begun
            pending, self._pending = self._pending, defaultdict(Tally)
            groups, self._groups = self._groups, defaultdict(float)
        for totals in (self._totals, self._unsent[0]):
            stats.accumulate(totals, pending)
        add_to(self._unsent[1], groups)

    def _count(self, pair: tuple[str, str], outcome: str, jobs: int) -> None:
        tally = self._pending[pair]
        tally.outcomes[outcome] = tally.outcomes.get(outcome, 0) + jobs
        if counted := min(jobs, self._ahead.get(pair, 0)):
            self._ahead[pair] -= counted
        tally.started += jobs - counted


def _outcome(job: StoredJob) -> str | None:
    if job.state == FAILED:
        return "failed"
    history = Details.decode(job.details).history
    return None if not history else "retried" if history[-1].outcome == "failed" else history[-1].outcome


def _ready_at(job: StoredJob) -> int | None:
    """When it fell due. That is not kept for a job that a graph has released, or that has resumed."""
    if not job.details:
        return job.created
    details = Details.decode(job.details)
    if not details.history:
        return None if details.node else max(job.created, details.scheduled_for or 0)
    failures = details.attempts - details.forgiven
    is_retry = failures and details.history[-1].outcome == "failed"
    return job.rank + int(head_start(failures) * SECOND) if is_retry else None
