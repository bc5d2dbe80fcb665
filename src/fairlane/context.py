"""What a running job sees."""

from __future__ import annotations

from contextvars import ContextVar
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from fairlane.errors import InvalidOption, NotInJob, WorkerError
from fairlane.model.attempt import Assignment
from fairlane.model.details import MAX_MESSAGE, Progress, printable
from fairlane.model.ids import id_text
from fairlane.model.limits import Amounts, check_amounts
from fairlane.model.time import to_datetime

if TYPE_CHECKING:
    from concurrent.futures import Future


class Host(Protocol):
    """The executor, as its jobs use it."""

    def report_progress(self, job: Assignment, progress: Progress) -> None: ...

    def spend(self, job: Assignment, amounts: Amounts) -> Future[None]: ...


running: ContextVar[Assignment | None] = ContextVar("fairlane_job", default=None)
host: ContextVar[Host] = ContextVar("fairlane_host")
importing_app: ContextVar[bool] = ContextVar("fairlane_importing_app", default=False)


def refuse_while_importing(action: str) -> None:
    """Each executor process imports the app afresh, and must not repeat what its script did."""
    if importing_app.get():
        raise WorkerError(f'Importing the app {action}. Put that under if __name__ == "__main__":.')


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
        for amount in (done, 0 if total is None else total):
            if not isinstance(amount, int | float) or not abs(amount) < 2**63:
                raise InvalidOption(f"progress takes finite numbers, not {amount!r}.")
        note = None if note is None else printable(str(note), MAX_MESSAGE)
        self._host.report_progress(
            self._job, Progress(_plain(done), None if total is None else _plain(total), note)
        )

    def spend(self, **amounts: float) -> None:
        """Record spending against each of the task's limits that counts the unit. Durable on return."""
        self._host.spend(self._job, check_amounts("spend", amounts)).result()

    async def aspend(self, **amounts: float) -> None:
        import asyncio

        await asyncio.wrap_future(self._host.spend(self._job, check_amounts("spend", amounts)))


def current() -> JobContext:
    """The context of the job that is running here."""
    if (job := running.get()) is None:
        raise NotInJob("fairlane.current() works only inside a job that a worker is running.")
    return JobContext(job, host.get())


def _plain(number: float) -> float:
    return int(number) if isinstance(number, int) else float(number)
