"""What is running here: the job, and its executor."""

from __future__ import annotations  # so that signatures can be read without the layers above

from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

from fairlane.errors import WorkerError
from fairlane.model.attempt import Assignment
from fairlane.model.details import Progress
from fairlane.model.limits import Amounts

if TYPE_CHECKING:
    from concurrent.futures import Future

    from fairlane.engine.journal import Journal


class Host(Protocol):
    """The executor, as its jobs use it."""

    def report_progress(self, job: Assignment, progress: Progress) -> None: ...

    def spend(self, job: Assignment, amounts: Amounts) -> Future[None]: ...

    def journal(self, job: Assignment) -> Journal: ...


running: ContextVar[Assignment | None] = ContextVar("fairlane_job", default=None)
host: ContextVar[Host] = ContextVar("fairlane_host")
importing_app: ContextVar[bool] = ContextVar("fairlane_importing_app", default=False)


def refuse_while_importing(action: str) -> None:
    """Each executor process imports the app afresh, and must not repeat what its script did."""
    if importing_app.get():
        raise WorkerError(f'Importing the app {action}. Put that under if __name__ == "__main__":.')
