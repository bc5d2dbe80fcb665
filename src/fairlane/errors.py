"""Every error that Fairlane raises, and the two that a job raises to steer itself."""

from __future__ import annotations  # so that signatures can be read without the layers above

from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING
lazy from difflib import get_close_matches

if TYPE_CHECKING:
    from fairlane.model.details import Failure


class FairlaneError(Exception):
    """The base of Fairlane's errors."""


class InvalidOption(FairlaneError, ValueError, TypeError):
    """An option, setting or URL that cannot be used."""


class InvalidArguments(FairlaneError, TypeError, ValueError):
    """Arguments that do not fit the task's signature, or that would not arrive intact."""


class InvalidResult(FairlaneError, TypeError, ValueError):
    """A result that does not fit the task's return hint, or that would not arrive intact."""


class PayloadTooLarge(FairlaneError, ValueError):
    """Arguments or a result over the app's `max_payload`."""


class MissingExtra(FairlaneError, ImportError):
    """A feature whose libraries are not installed."""

    @staticmethod
    def of(feature: str, extra: str, error: ImportError) -> MissingExtra:
        return MissingExtra(
            f'{feature} needs the "{extra}" extra ({error}). '
            f'In your clone of Fairlane, run: pip install ".[{extra}]"'
        )


class UnknownTask(FairlaneError, LookupError):
    """A task name that the app does not implement."""

    def __init__(self, name: str, known: Iterable[str] = ()) -> None:
        super().__init__(name)
        self.name = name
        self._known = list(known)

    def __str__(self) -> str:
        return f'Unknown task "{self.name}".{suggestion(self.name, self._known)}'


class UnknownLimit(FairlaneError, LookupError):
    """A name that no quota or budget has."""


class BacklogFull(FairlaneError):
    """The enqueue would take a group past its `max_backlog`. Nothing was enqueued."""

    def __init__(self, group: str, backlog: int, adding: int, max_backlog: int) -> None:
        super().__init__(group, backlog, adding, max_backlog)
        self.group = group

    def __str__(self) -> str:
        return 'Group "{}" has {:,} jobs waiting, so {:,} more would pass its max_backlog of {:,}.'.format(
            *self.args
        )


class DuplicateJob(FairlaneError):
    """The idempotency key is held. `job_id` is the job that holds it, or None if that is another group's."""

    def __init__(self, message: str, job_id: str | None) -> None:
        super().__init__(message, job_id)
        self.job_id = job_id

    def __str__(self) -> str:
        return str(self.args[0])


class ScheduleNotFound(FairlaneError, LookupError):
    """No schedule has this name."""


class ScheduleDeclared(FairlaneError):
    """The schedule is declared in code, so it cannot be set or deleted at run time."""


class InvalidWorkflow(InvalidArguments):
    """Calls that make no workflow, or a durable call that cannot be made."""


class PlaceholderUsed(InvalidWorkflow, AttributeError):
    """An `.output` was used as if it were the value."""


class JobFinished(FairlaneError):
    """The job has finished, so it can receive no signal."""


class SignalTimeout(FairlaneError, TimeoutError):
    """`receive` waited for its whole timeout."""


class StepFailed(FairlaneError):
    """Stands in for what a step raised before the job was suspended, if that type cannot be found again."""


class StreamFull(FairlaneError):
    """The job has emitted, or been sent, as much as one job may keep."""


class JobNotFound(FairlaneError, LookupError):
    """No job has this id: it never existed, or it was deleted or pruned."""


class WorkflowNotFound(JobNotFound):
    """No workflow has this id."""


class JobFailed(FairlaneError):
    """The job ended as `failed`. `error` describes its last failure."""

    def __init__(self, job_id: str, error: Failure) -> None:
        super().__init__(job_id, error)
        self.job_id = job_id
        self.error = error
        if error.traceback:
            self.add_note(error.traceback)

    def __str__(self) -> str:
        return f"Job {self.job_id} failed: {self.error}"


class JobCancelled(FairlaneError):
    """The job ended as `cancelled`."""

    def __init__(self, job_id: str, reason: str) -> None:
        super().__init__(job_id, reason)
        self.job_id = job_id
        self.reason = reason

    def __str__(self) -> str:
        return f"Job {self.job_id} was cancelled: {self.reason}"


class ResultTimeout(FairlaneError, TimeoutError):
    """The job had not finished when the caller stopped waiting. It is unaffected."""


class JobTimeout(FairlaneError, TimeoutError):
    """Recorded for an attempt that was stopped because it outran its `timeout`."""


class WorkerLost(FairlaneError):
    """Recorded for a run whose process died."""


class BudgetExceeded(FairlaneError):
    """Recorded for a job that did not fit a budget whose `on_breach` is "fail"."""


class CostTooHigh(FairlaneError):
    """Recorded for a job whose cost could never fit one of its limits."""


class ImpossibleJoin(FairlaneError):
    """Recorded for a workflow in which too few members of a `first(...)` can still succeed."""


class CorruptJob(FairlaneError):
    """Recorded for a job whose stored data cannot be read."""


class NotInJob(FairlaneError, RuntimeError):
    """`fairlane.current()` was called outside a running job."""


class WorkerError(FairlaneError):
    """A worker cannot start, or cannot go on."""


class StoreError(FairlaneError):
    """The store refused something, and would refuse it again."""


class StoreUnavailable(StoreError):
    """The store did not answer in time. A write may or may not have been applied."""


class UnsupportedFormat(StoreError):
    """The store was written by a newer Fairlane."""


class LeaseEnded(FairlaneError):
    """The worker's lease was ended, so the store refuses its writes."""


class Fail(FairlaneError):
    """Raise in a job to fail it without a retry."""


class Snooze(FairlaneError):
    """Raise in a job to run it again after `delay`, at no cost in attempts."""

    def __init__(self, delay: float | timedelta) -> None:
        super().__init__(delay)
        self.delay = delay


class Suspended(BaseException):
    """Unwinds a job that is to go on later. Let it pass."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    nearest = get_close_matches(typed, list(known), n=1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def check_options(subject: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise InvalidOption(f'Unknown {subject} "{name}".{suggestion(name, known)}')
