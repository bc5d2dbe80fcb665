"""Puts jobs back in line at a user's request: retry and reschedule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from fairlane.engine.finish import advance
from fairlane.model.change import Change
from fairlane.model.details import NEVER, Details
from fairlane.model.lane import Lane
from fairlane.model.state import CANCELLED, FAILED, READY, SCHEDULED, WAITING
from fairlane.model.stored import StoredJob
from fairlane.rules.endings import Next, when_due
from fairlane.store import Store


def retries(store: Store, jobs: Sequence[StoredJob], asked_at: int) -> Iterator[tuple[StoredJob, Change]]:
    """A failed or cancelled job gets its full attempts again, and keeps its history."""
    now = store.now()
    # One that has ended since may be one that this very request has retried.
    ended = [job for job in jobs if job.state in (FAILED, CANCELLED) and job.at <= asked_at]
    retried = [(job, Details.decode(job.details)) for job in ended]
    orders = store.read(details.stop_order for _, details in retried if details.stop_order)
    for job, details in retried:
        details.forgiven = details.attempts
        details.crashes = details.crashes_alone = 0
        details.reason = details.progress = None
        details.expires = NEVER
        # It must not run beside its own cancelled attempt.
        order = orders.get(details.stop_order or "")
        details.stop_order = order.key if order else None
        change = advance(job, details, Next(WAITING if order else READY, now, now))
        if order:
            change.expect[order.key] = order.version
        yield job, change


def reschedulings(
    store: Store, jobs: Sequence[StoredJob], priority: int | None, due: int | None
) -> Iterator[tuple[StoredJob, Change]]:
    now = store.now()
    for job in jobs:
        if job.state not in (SCHEDULED, READY):
            continue
        details, to = Details.decode(job.details), Next(job.state, job.at, job.rank)
        if due is not None:
            details.scheduled_for, to = due, when_due(due, now)
        lane = job.lane if priority is None else replace(Lane.parse(job.lane), priority=priority).key
        yield (
            job,
            Change(move=[job.moved(to.state, to.at, rank=to.rank, lane=lane, details=details.encode())]),
        )
