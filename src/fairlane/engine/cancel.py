"""Cancels and deletes jobs.

A running job is cancelled at once, which fences its attempt. The same change leaves a stop order for
its worker, which acknowledges it when the attempt has really ended.
"""

from collections.abc import Container, Iterator, Sequence

from fairlane.engine import keys, progress
from fairlane.engine.finish import advance, debt
from fairlane.model.change import Change, Verdict
from fairlane.model.details import Details, Run
from fairlane.model.duty import ORPHANS, Duty
from fairlane.model.state import CANCELLED, READY, RUNNING, UNFINISHED, WAITING
from fairlane.model.stored import ABSENT, Record, StoredJob
from fairlane.rules.endings import Next
from fairlane.store import Store

BY_REQUEST = "on request"
_AMONG_RUNNING = 25


def cancellations(
    store: Store, jobs: Sequence[StoredJob], reason: str = BY_REQUEST
) -> Iterator[tuple[StoredJob, Change]]:
    jobs = [job for job in jobs if job.state in UNFINISHED]
    now, reported, journals = store.now(), progress.read(store, jobs), _journals(store, jobs)
    for job in jobs:
        details, stop = Details.decode(job.details), Change()
        details.reason = reason
        if job.state == RUNNING:
            details.stop_order = order = keys.stop_order(job)
            details.progress = reported.get(job.id, details.progress)
            details.remember(Run(details.attempts + 1, "cancelled", job.at, now, keys.worker_of(job.lease)))
            stop = Change(put=[Record.new(order)], delete=[keys.progress(job.id)], news=[order])
        if keys.journal(job.id) in journals:
            stop.put.append(debt([Duty(ORPHANS, job.id)], now))
        elif job.state == RUNNING:  # it may be gathering its first children just now
            stop.expect[keys.journal(job.id)] = ABSENT
        yield job, advance(job, details, Next(CANCELLED, now, now)).include(stop)


def batches(jobs: Sequence[StoredJob]) -> Iterator[list[StoredJob]]:
    """A graph's unfinished jobs, last first, and a few at a time where some are running.

    Workers take jobs from the front, and a commit that holds one of those loses the race for all of them.
    """
    unfinished = sorted(
        (job for job in jobs if job.state in UNFINISHED), key=lambda job: job.id, reverse=True
    )
    size = _AMONG_RUNNING if any(job.state == RUNNING for job in unfinished) else len(jobs) or 1
    return (unfinished[first : first + size] for first in range(0, len(unfinished), size))


def deletions(store: Store, jobs: Sequence[StoredJob]) -> Iterator[tuple[StoredJob, Change]]:
    """An unfinished job is deleted as if it had been cancelled first."""
    cancelled = {job.id: change for job, change in cancellations(store, jobs)}
    journals = _journals(store, jobs)
    for job in jobs:
        change = cancelled.get(job.id) or Change()
        if keys.journal(job.id) in journals:
            change.put.append(Record.new(keys.journal(job.id), due=0))  # so that it is cleared soon
        change.move = [(old, new) for old, new in change.move if old is not job]
        change.remove.append(job)
        yield job, change


def acknowledge(store: Store, orders: Sequence[str]) -> None:
    """These attempts have ended. A job that was retried meanwhile has waited for that."""
    while orders := list(store.read(orders)):
        now, jobs = store.now(), store.get([keys.job_id_in(order) for order in orders])
        changes = []
        for order in orders:
            change = Change(delete=[order])
            if job := jobs.get(keys.job_id_in(order)):
                if job.state == WAITING and Details.decode(job.details).stop_order == order:
                    change.move.append(job.moved(READY, now))
                else:
                    change.expect_jobs.append(job)
            changes.append(change)
        if Verdict.CONFLICT not in store.commit(changes):
            return


def _journals(store: Store, jobs: Sequence[StoredJob]) -> Container[str]:
    """A job in its first version has never run, so it has at most some signals, which go in due course."""
    return store.read(keys.journal(job.id) for job in jobs if job.version > 1)
