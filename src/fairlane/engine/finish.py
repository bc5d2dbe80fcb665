"""Moves a job to its next state, together with everything that follows from that."""

from __future__ import annotations

from fairlane.engine import keys
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.handlers import Handler
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane, without_keys
from fairlane.model.state import FAILED, FINISHED
from fairlane.model.stored import StoredJob
from fairlane.rules.endings import Next


def advance(
    job: StoredJob, details: Details, to: Next, *, result: bytes = b"", on_failure: Handler | None = None
) -> Change:
    change, lane = Change(), job.lane
    if to.state in FINISHED:
        if details.has_expiry_timer:
            details.has_expiry_timer = False
            change.delete.append(keys.expiry(job.id))
        # A lane for each key is for scheduling. Finished jobs would only make millions of them.
        if (lane := without_keys(job.lane)) != job.lane:
            _leave_orders(job, change)
    if to.state == FAILED and on_failure:
        change.add.append(on_failure.job(Lane.parse(job.lane).group, to.at, id_text(job.id)))
    change.move.append(
        job.moved(to.state, to.at, rank=to.rank, lane=lane, details=details.encode(), result=result)
    )
    return change


def _leave_orders(job: StoredJob, change: Change) -> None:
    lane = Lane.parse(job.lane)
    change.delete += keys.places_in_order(lane, job)
    change.news += [prefix for prefix, _ in keys.orders_of(lane)]
