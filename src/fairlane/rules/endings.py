"""What becomes of a job when a run of it ends."""

from collections.abc import Collection
from typing import NamedTuple

from fairlane.model.attempt import (
    EXPIRED,
    INTERRUPTED,
    LOST,
    RAISED,
    REFUSED,
    RETURNED,
    SNOOZED,
    SUSPENDED,
    UNSTARTED,
    Ending,
    TaskPolicy,
)
from fairlane.model.call import Expiry
from fairlane.model.details import NEVER, Details, Failure, Outcome, Run
from fairlane.model.state import CANCELLED, FAILED, READY, SCHEDULED, SUCCEEDED, WAITING
from fairlane.model.stored import StoredJob
from fairlane.model.time import micros
from fairlane.rules.retries import backoff, head_start, may_retry, spread

CRASHES_BEFORE_ALONE = 2
CRASHES_ALONE_BEFORE_FAILING = 3
EXPIRY_REASON = "it expired before it started"


class Next(NamedTuple):
    state: int
    at: int
    rank: int


def when_due(due: int, now: int, ahead: float = 0) -> Next:
    due = max(due, now)
    return Next(SCHEDULED if due > now else READY, due, due - micros(ahead))


def expiry_deadline(job: StoredJob, details: Details, by_task: Expiry | None) -> int:
    """The instant by which the job must start."""
    if details.history:
        return NEVER
    if details.expires is not None:
        return details.expires
    return by_task.deadline(job.created) if by_task else NEVER


def is_suspect(details: Details) -> bool:
    """Whether the job has been in enough crashes to run alone from now on."""
    return details.crashes >= CRASHES_BEFORE_ALONE


def will_retry(details: Details, policy: TaskPolicy, lineage: Collection[str]) -> bool:
    """`details` already counts the attempt that failed."""
    failures = details.attempts - details.forgiven
    return not policy.at_most_once and may_retry(details.retry or policy.retry, failures, lineage)


def conclude(
    job: StoredJob, details: Details, ending: Ending, run: Run, policy: TaskPolicy, now: int
) -> Next:
    """The job's next state. `run`, whose times and worker are set, is completed and added to `details`."""
    back_in_line = Next(READY, now, job.rank)
    if ending.kind == UNSTARTED:
        return back_in_line
    if ending.kind == EXPIRED:
        details.reason = EXPIRY_REASON
        return Next(CANCELLED, now, now)

    def record(outcome: Outcome, error: Failure | None, *, counts: bool) -> None:
        run.attempt, run.outcome, run.error = details.attempts + 1, outcome, error
        details.attempts += counts
        details.progress = ending.progress or details.progress
        details.remember(run)
        if outcome not in ("lost", "interrupted"):
            details.wait = None

    if ending.kind == RETURNED:
        record("succeeded", None, counts=True)
        return Next(SUCCEEDED, now, now)
    if ending.kind == SNOOZED:
        record("snoozed", None, counts=False)
        details.snoozes += 1
        return when_due(now + micros(ending.snooze), now)
    if ending.kind == SUSPENDED and ending.suspension:
        record("suspended", None, counts=False)
        details.wait = wait = ending.suspension.wait
        return when_due(wait.until or now, now) if wait.kind == "sleep" else Next(WAITING, now, job.rank)
    if ending.kind in (INTERRUPTED, LOST):
        details.crashes += ending.kind == LOST
        details.crashes_alone += ending.kind == LOST and ending.alone
        cause = ending.error.message if ending.error else "it was stopped"
        if policy.at_most_once:
            verdict = "It is at_most_once, so it is not started again."
        elif details.crashes_alone >= CRASHES_ALONE_BEFORE_FAILING:
            verdict = f"It was lost {details.crashes} times, so it is not started again."
        else:
            lost = ending.kind == LOST
            record("lost" if lost else "interrupted", ending.error if lost else None, counts=False)
            if lost and not ending.alone and details.crashes > CRASHES_BEFORE_ALONE:
                # Suspects that went down together, as with their whole worker, are spread out in time.
                return when_due(now + micros(spread(details.crashes - CRASHES_BEFORE_ALONE)), now)
            return back_in_line
        record("lost", Failure("WorkerLost", f"{cause}. {verdict}"), counts=True)
        return Next(FAILED, now, now)

    record("failed", ending.error, counts=ending.kind != REFUSED)
    if ending.kind == RAISED and will_retry(details, policy, ending.lineage):
        failures = details.attempts - details.forgiven
        return when_due(
            now + micros(backoff(details.retry or policy.retry, failures)), now, head_start(failures)
        )
    return Next(FAILED, now, now)
