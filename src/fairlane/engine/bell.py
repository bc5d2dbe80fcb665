"""Suspends jobs and wakes them. Both swap the head of the job's journal, so that no waking is lost."""

from fairlane.engine import keys
from fairlane.model.attempt import Suspension
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.state import READY, WAITING
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import SECOND
from fairlane.store import Store

LOOK_AHEAD = 2 * SECOND
"""Workers find later timers by looking. Of sooner ones they are told."""


def suspend(job_id: bytes, suspension: Suspension, now: int) -> Change:
    """Conflicts if the bell has been rung since the job looked."""
    head, until = keys.journal(job_id), suspension.wait.until
    change = Change(expect={head: suspension.bell}, put=[Record.new(head, due=now)])
    if until:
        change.put.append(Record.new(keys.wake(job_id), due=until))
        change.news += news_of(until, now)
    return change


def ring(job: StoredJob, head: Record | None, kind: str, name: str, now: int) -> Change:
    """Something that the job may wait for has happened. `head` must have been read before the job."""
    change = Change().swap(head, Record.new(keys.journal(job.id), due=now))
    wait = (details := Details.decode(job.details)).wait
    if job.state == WAITING and (details.corrupt or (wait and (wait.kind, wait.name) == (kind, name))):
        change.move.append(job.moved(READY, now))
        change.delete += [keys.wake(job.id)] if not wait or wait.until else []
    return change


def news_of(due: int | None, now: int) -> list[str]:
    return [keys.TIMERS] if due is not None and due < now + LOOK_AHEAD else []


def fire_timers(store: Store, timers: list[Record]) -> None:
    """Wake the jobs whose wait for a signal has run out."""
    now, jobs, changes = store.now(), store.get([keys.job_id_in(timer.key) for timer in timers]), []
    for timer in timers:
        changes.append(Change(expect={timer.key: timer.version}, delete=[timer.key]))
        job = jobs.get(keys.job_id_in(timer.key))
        if job and job.state == WAITING:
            details = Details.decode(job.details)
            if details.corrupt or (details.wait and details.wait.until):
                changes[-1].move.append(job.moved(READY, now))
    store.commit(changes)
