"""What users are told about a job."""

from dataclasses import dataclass
from datetime import datetime

from fairlane.model.details import CORRUPT, Details, Failure, Outcome, Progress
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane
from fairlane.model.state import CANCELLED, FINISHED, RUNNING, SCHEDULED, STATES, SUCCEEDED, State
from fairlane.model.stored import StoredJob
from fairlane.model.time import to_datetime


@dataclass(frozen=True)
class Attempt:
    """One run of a job. Only those that succeeded or failed use up an attempt's number."""

    attempt: int
    outcome: Outcome
    started_at: datetime
    ended_at: datetime
    worker: str
    error: Failure | None

    @property
    def traceback(self) -> str | None:
        return self.error.traceback if self.error else None


@dataclass(frozen=True)
class JobInfo:
    id: str
    task: str
    queue: str
    group: str
    priority: int
    requires: frozenset[str]
    state: State
    attempt: int
    """The number of the running attempt, or else of the last one that counted; 0 before the first."""
    error: Failure | None
    """The latest failure, or why the job was cancelled. None once it has succeeded."""
    history: list[Attempt]
    progress: Progress | None
    metadata: dict[str, str]
    enqueued_at: datetime
    run_at: datetime | None
    """When a scheduled job falls due."""
    started_at: datetime | None
    """When its latest run began."""
    finished_at: datetime | None

    @staticmethod
    def of(job: StoredJob, progress: Progress | None = None) -> JobInfo:
        lane, details = Lane.parse(job.lane), Details.decode(job.details)
        history = [
            Attempt(
                run.attempt,
                run.outcome,
                to_datetime(run.started),
                to_datetime(run.ended),
                run.worker,
                run.error,
            )
            for run in details.history
        ]
        at = to_datetime(job.at)
        return JobInfo(
            id=id_text(job.id),
            task=lane.task,
            queue=lane.queue,
            group=lane.group,
            priority=lane.priority,
            requires=frozenset(lane.requires),
            state=STATES[job.state],
            attempt=details.attempts + (job.state == RUNNING),
            error=error_of(job.state, details),
            history=history,
            progress=progress or details.progress,
            metadata=details.metadata,
            enqueued_at=to_datetime(job.created),
            run_at=at if job.state == SCHEDULED else None,
            started_at=at if job.state == RUNNING else history[-1].started_at if history else None,
            finished_at=at if job.state in FINISHED else None,
        )


def error_of(state: int, details: Details) -> Failure | None:
    if state == CANCELLED:
        return Failure("JobCancelled", details.reason or "")
    if state == SUCCEEDED:
        return None
    return next(
        (run.error for run in reversed(details.history) if run.error), CORRUPT if details.corrupt else None
    )
