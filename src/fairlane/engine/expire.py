"""Cancels jobs that were not started in time, even if no worker would take them."""

from collections.abc import Iterator

from fairlane.engine import cancel, keys
from fairlane.model.call import Expiry
from fairlane.model.change import Change
from fairlane.model.details import NEVER, Details
from fairlane.model.lane import Lane
from fairlane.model.state import FINISHED, RUNNING
from fairlane.model.stored import Record
from fairlane.registry import Registry
from fairlane.rules.endings import EXPIRY_REASON, expiry_deadline
from fairlane.store import Store


def fire_timers(store: Store, registry: Registry) -> Iterator[None]:
    """Yields after each page."""
    while timers := store.due_records(keys.EXPIRY, now := store.now()):
        jobs = store.get([keys.job_id_in(timer.key) for timer in timers])
        expired, changes = [], []
        for timer in timers:
            job, deadline = jobs.get(keys.job_id_in(timer.key)), NEVER
            # A running job that is handed back is checked when it is next taken.
            if job and job.state != RUNNING and job.state not in FINISHED:
                task = registry.tasks.get(Lane.parse(job.lane).task)
                by_task = task.routing.task_expires if task else Expiry(now, is_instant=True)
                deadline = expiry_deadline(job, Details.decode(job.details), by_task)
            if job and deadline <= now:
                expired.append(job)
            elif job and deadline != NEVER:  # a deploy has given the task longer
                changes.append(Change(expect_jobs=[job], put=[Record.new(timer.key, due=deadline)]))
            else:
                changes.append(Change(delete=[timer.key]))
        store.commit(changes + [change for _, change in cancel.cancellations(store, expired, EXPIRY_REASON)])
        yield
