"""Records endings and progress in the store, as many at once as have piled up."""

import logging
import threading
from collections.abc import Callable

from fairlane.engine import progress
from fairlane.engine.settle import settle
from fairlane.errors import LeaseEnded
from fairlane.model.attempt import RETURNED
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.state import FAILED, SUCCEEDED
from fairlane.model.stored import StoredJob
from fairlane.model.time import SECOND
from fairlane.store import Store
from fairlane.store.contract import MAX_TAKE_BYTES
from fairlane.worker.accountant import Accountant
from fairlane.worker.claims import Claim, Ended
from fairlane.worker.keeper import LeaseKeeper
from fairlane.worker.logs import Label, indented, log, one_line
from fairlane.worker.recorder import Recorder

_MOST_AT_ONCE = 2000
_BEHIND = 3000


class Settler:
    def __init__(
        self,
        store: Store,
        keeper: LeaseKeeper,
        accountant: Accountant,
        caught_up: Callable[[], None],
        applied: Callable[[Change], None],
        recorder: Recorder,
    ) -> None:
        self._applied, self._recorder = applied, recorder
        self.unsettled = 0
        self._accountant = accountant
        self._store, self._keeper, self._caught_up = store, keeper, caught_up
        self._changed = threading.Condition(threading.Lock())
        self._ended: Ended = []
        self._bytes = 0
        self._progressed: dict[bytes, Claim] = {}

    def add(self, ended: Ended) -> None:
        size = _size(ended)
        with self._changed:
            self._ended += ended
            self.unsettled += len(ended)
            self._bytes += size
            self._changed.notify_all()

    def add_progress(self, claim: Claim) -> None:
        with self._changed:
            self._progressed[claim.job.id] = claim
            self._changed.notify_all()

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def claims(self) -> list[Claim]:
        with self._changed:
            return [claim for claim, _ in self._ended]

    def is_behind(self) -> bool:
        """Whether the worker should take nothing more for now."""
        return self.unsettled > _BEHIND or self._bytes > 2 * MAX_TAKE_BYTES

    def wait_until_settled(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.unsettled, timeout)

    def step(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._ended or self._progressed or self._accountant.has_work(), 1)
            progressed, self._progressed = self._progressed, {}
            batch = self._next_batch()
        if progressed:
            progress.report(
                self._store, [(claim.job, claim.progress) for claim in progressed.values() if claim.progress]
            )
        # Limits first: whoever sees that a job has ended also sees what it was charged.
        self._accountant.post(batch)
        if not batch:
            return
        # If the store is away, the batch stays at the front and is sent again.
        self._settle(batch)
        size = _size(batch)
        with self._changed:
            was_behind = self.is_behind()
            del self._ended[: len(batch)]
            self.unsettled -= len(batch)
            self._bytes -= size
            self._changed.notify_all()
        if was_behind or not self.unsettled:
            self._caught_up()

    def _next_batch(self) -> Ended:
        batch = self._ended[:_MOST_AT_ONCE]
        while len(batch) > 1 and self._bytes > MAX_TAKE_BYTES and _size(batch) > MAX_TAKE_BYTES:
            batch = batch[: len(batch) // 2]
        return batch

    def _settle(self, batch: Ended) -> None:
        for lease in (leases := {claim.job.lease for claim, _ in batch}):
            ended = [
                (claim.job, claim.batch.task.policy, ending)
                for claim, ending in batch
                if claim.job.lease == lease
            ]
            try:
                notable = settle(self._store, lease, self._keeper.profile.name, ended, self._applied)
            except LeaseEnded:
                log.warning(
                    "The store refused the outcomes of %d job(s), as their lease had ended.", len(ended)
                )
                self._keeper.doubt(lease)
                continue
            self._recorder.record(
                batch if len(leases) == 1 else [e for e in batch if e[0].job.lease == lease], notable
            )
            # A job that was given back unstarted has no new run to speak of.
            ran = {job.id for job, _, ending in ended if ending.started} if notable else ()
            for job in notable:
                if job.id in ran and job.state != SUCCEEDED:
                    log_ending(job, self._store.now())
            if log.isEnabledFor(logging.DEBUG):
                for job, _, ending in ended:
                    if ending.kind == RETURNED:
                        log.debug("Job %s succeeded in %.3f s.", Label(job), ending.seconds)


def _size(ended: Ended) -> int:
    return sum([len(claim.job.payload) + len(ending.result) for claim, ending in ended])


def log_ending(job: StoredJob, now: int) -> None:
    run = Details.decode(job.details).history[-1]
    error = one_line(str(run.error))
    if job.state == FAILED:
        traceback = indented(run.error.traceback) if run.error else ""
        # Lost runs use no attempts, so the number would mislead. Their error says how many there were.
        when = "" if run.outcome == "lost" else f" on attempt {run.attempt}"
        log.error("Job %s failed for good%s: %s%s", Label(job), when, error, traceback)
    elif run.outcome == "failed":
        wait = max(0, job.at - now) / SECOND
        log.warning(
            "Job %s failed on attempt %d, and will retry in %.1f s: %s", Label(job), run.attempt, wait, error
        )
    elif run.outcome == "lost":
        log.warning("Job %s will run again: %s", Label(job), error)
    else:
        log.log(
            logging.INFO if run.outcome == "interrupted" else logging.DEBUG,
            "Job %s was %s.",
            Label(job),
            run.outcome,
        )
