"""What a running job sees."""

from __future__ import annotations

import math
from contextvars import ContextVar
from datetime import datetime
from typing import Protocol

from fairlane.errors import InvalidOption, NotInJob
from fairlane.model.attempt import Assignment
from fairlane.model.details import MAX_MESSAGE, Progress, printable
from fairlane.model.ids import id_text
from fairlane.model.time import to_datetime


class Host(Protocol):
    """The executor, as its jobs use it."""

    def report_progress(self, job: Assignment, progress: Progress) -> None: ...


running: ContextVar[Assignment | None] = ContextVar("fairlane_job", default=None)
host: ContextVar[Host] = ContextVar("fairlane_host")


class JobContext:
    def __init__(self, job: Assignment, executor: Host) -> None:
        self._job = job
        self._host = executor

    @property
    def id(self) -> str:
        return id_text(self._job.id)

    @property
    def task(self) -> str:
        return self._job.task

    @property
    def group(self) -> str:
        return self._job.group

    @property
    def attempt(self) -> int:
        """From 1. A run that was snoozed, interrupted or lost does not raise it."""
        return self._job.attempt

    @property
    def scheduled_for(self) -> datetime:
        """When the job was asked to run: its `run_at`, or when it was enqueued plus its `delay`."""
        return to_datetime(self._job.scheduled_for)

    @property
    def cancelled(self) -> bool:
        """Whether the job should stop. Once this has been true, what the job returns is not recorded."""
        if self._job.stopped:
            self._job.noticed_stop = True
        return self._job.noticed_stop

    def progress(self, done: float, total: float | None = None, note: str | None = None) -> None:
        """Show how far the job is. It never waits, so call it as often as you like."""
        for amount in (done, total or 0):
            if not isinstance(amount, int | float) or not math.isfinite(amount) or abs(amount) >= 2**63:
                raise InvalidOption(f"progress takes finite numbers, not {amount!r}.")
        note = None if note is None else printable(str(note), MAX_MESSAGE)
        self._host.report_progress(self._job, Progress(_plain(done), total and _plain(total), note))


def current() -> JobContext:
    """The context of the job that is running here."""
    if (job := running.get()) is None:
        raise NotInJob("fairlane.current() works only inside a job that a worker is running.")
    return JobContext(job, host.get())


def _plain(number: float) -> float:
    return int(number) if isinstance(number, int) else float(number)
