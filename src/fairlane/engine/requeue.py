"""Puts jobs back in line at a user's request: retry and reschedule."""

from collections.abc import Container, Iterator, Sequence

from msgspec.structs import replace

from fairlane.engine import duplicates, keys
from fairlane.engine.finish import advance
from fairlane.errors import FairlaneError, WorkflowNotFound
from fairlane.model.change import Change
from fairlane.model.details import NEVER, Details
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane
from fairlane.model.state import CANCELLED, FAILED, READY, SCHEDULED, WAITING
from fairlane.model.stored import Record, StoredJob
from fairlane.rules.endings import Next, when_due
from fairlane.store import Store


def retries(
    store: Store, jobs: Sequence[StoredJob], asked_at: int, barred: list[FairlaneError] | None = None
) -> Iterator[tuple[StoredJob, Change]]:
    """A failed or cancelled job gets its full attempts again, and keeps its history.

    Why a job may not be retried is added to `barred`.
    """
    now = store.now()
    # One that has ended since may be one that this very request has retried.
    ended = [job for job in jobs if job.state in (FAILED, CANCELLED) and job.at <= asked_at]
    retried = [(job, Details.decode(job.details)) for job in ended]
    orders = store.read(details.stop_order for _, details in retried if details.stop_order)
    key_changes = duplicates.retake(store, retried)
    graphs = _keep_graphs(store, {keys.graph(job.id) for job, details in retried if details.node}, now)
    for job, details in retried:
        terms: Change | FairlaneError = key_changes.get(job.id) or Change()
        if details.node and keys.graph(job.id) not in graphs:
            if details.node.inputs:
                terms = WorkflowNotFound(
                    f"Job {id_text(job.id)} waited on a workflow that is no longer kept."
                )
            details.node = None
        if not isinstance(terms, Change):
            (barred if barred is not None else []).append(terms)
            continue
        details.forgiven, details.revivals = details.attempts, details.revivals + 1
        details.crashes = details.crashes_alone = 0
        details.reason = details.progress = details.cause = None
        details.expires, details.corrupt = NEVER, False
        # It must not run beside its own cancelled attempt.
        order = orders.get(details.stop_order or "")
        details.stop_order = order.key if order else None
        if order:
            terms.expect[order.key] = order.version
        waits = order or (details.node and details.node.inputs)
        yield job, advance(job, details, Next(WAITING if waits else READY, now, now)).include(terms)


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


def _keep_graphs(store: Store, heads: set[str], now: int) -> Container[str]:
    """Those that are still kept. Their new versions fence a worker that is about to clear them."""
    records = store.read(heads)
    store.commit([Change().swap(old, Record.new(old.key, old.value, now)) for old in records.values()])
    # Where that conflicted, the head has been cleared or has a new version already.
    return store.read(records)
