"""Moves a job to its next state, together with everything that follows from that."""

import os
from collections.abc import Sequence

from msgspec import msgpack

from fairlane.engine import keys
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.duty import CHANGE, DEBOUNCE, SUCCESS, Duty, on_itself
from fairlane.model.handlers import Handler
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane, without_keys
from fairlane.model.state import FAILED, FINISHED, SUCCEEDED, WAITING
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import SECOND
from fairlane.rules.endings import Next

_PAID_WITHIN = SECOND


def advance(
    job: StoredJob,
    details: Details,
    to: Next,
    *,
    result: bytes = b"",
    on_failure: Handler | None = None,
    duties: list[Duty] | None = None,
) -> Change:
    """What cannot be known without a read is owed by the change, unless the caller takes it in `duties`."""
    change, lane = Change(), job.lane
    if to.state in FINISHED:
        if details.has_expiry_timer:
            details.has_expiry_timer = False
            change.delete.append(keys.expiry(job.id))
        if job.state == WAITING and details.wait and details.wait.until:
            change.delete.append(keys.wake(job.id))
        if details.corrupt:
            change.put.append(recheck_request(to.at))
        details.wait = None
        # A lane for each key is for scheduling. Finished jobs would only make millions of them.
        if (lane := without_keys(job.lane)) != job.lane:
            _leave_orders(job, change)
    if to.state == FAILED and on_failure:
        change.add.append(on_failure.job(Lane.parse(job.lane).group, to.at, id_text(job.id)))
    if (details.node or details.debounce) and (follows := _duties(job, details, to.state)):
        if duties is None:
            change.put.append(debt(follows, to.at))
        else:
            duties += follows
    change.move.append(
        job.moved(to.state, to.at, rank=to.rank, lane=lane, details=details.encode(), result=result)
    )
    return change


def debt(duties: Sequence[Duty], now: int) -> Record:
    """Whoever commits it should pay it. If they do not, any worker soon does."""
    return Record.new(f"{keys.OWED}/{os.urandom(12).hex()}", msgpack.encode(duties), now + _PAID_WITHIN)


def recheck_request(now: int) -> Record:
    return Record.new(keys.recheck(now), due=now)


def _duties(job: StoredJob, details: Details, state: int) -> list[Duty]:
    duties, node = [], details.node
    if details.debounce and state in FINISHED:
        duties.append(Duty(DEBOUNCE, job.id, key=details.debounce))
    if node and node.inputs and state == WAITING:  # it was retried before it had been released
        duties.append(on_itself(CHANGE, job.id))
    if node and node.feeds and (state in FINISHED or job.state in FINISHED):
        duties.append(Duty(SUCCESS if state == SUCCEEDED else CHANGE, job.id, node.feeds))
    return duties


def _leave_orders(job: StoredJob, change: Change) -> None:
    lane = Lane.parse(job.lane)
    change.delete += keys.places_in_order(lane, job)
    change.news += [prefix for prefix, _ in keys.orders_of(lane)]
