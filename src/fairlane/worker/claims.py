"""The supervisor's account of the jobs that it holds, and of the room that it has for more."""

from typing import Final

from msgspec import Struct

from fairlane.errors import JobTimeout
from fairlane.model.attempt import RAISED, Assignment, Ending
from fairlane.model.details import Details, Failure, Progress, lineage
from fairlane.model.lane import Lane
from fairlane.model.stored import StoredJob
from fairlane.registry import TaskSpec
from fairlane.rules.endings import is_suspect
from fairlane.rules.grants import Grant

THREAD: Final = 0
COROUTINE: Final = 1
KINDS: Final = (THREAD, COROUTINE)

HORIZON: Final = 30_000
"""Microseconds of work that may be taken ahead for each slot."""
PATIENCE: Final = 0.25
"""Seconds after which a job that has not begun goes back to the store."""
STOP_PATIENCE: Final = 2.0
"""Seconds that a job has to unwind once it is told to stop."""
MOST_AHEAD: Final = 2000
"""Jobs of each kind that may be taken ahead for each process."""


def slot_kind(task: TaskSpec) -> int:
    # A job that has a process to itself counts as a thread, which bounds the number of processes.
    return COROUTINE if task.is_async and not task.runs_alone(task.timeout) else THREAD


class Batch(Struct, gc=False, eq=False):
    """What the jobs that were taken together from one lane have in common."""

    lane: Lane
    task: TaskSpec
    kind: int
    estimate: float
    """Seconds that the scheduler was charged for each job."""
    load: int
    """What each job takes up of its slot's `HORIZON`: all of it, unless the task is known to be quick."""
    holds_slots: bool = False
    """Whether the jobs count against a concurrency limit."""


class Claim(Struct, gc=False, eq=False):
    """One job that this worker has taken and not yet settled."""

    job: StoredJob
    batch: Batch
    timeout: float | None
    alone: bool
    attempt: int = 1
    scheduled_for: int | None = None
    metadata: dict[str, str] | None = None
    grant: Grant | None = None
    begun: float = 0.0
    """For a job under limits, once it has been seen to begin."""
    overtime: float = 0.0
    """Seconds past the estimate that the scheduler has been charged so far."""
    progress: Progress | None = None
    stop_by: float | None = None
    """Once it has been told to stop: when patience runs out."""
    timed_out: bool = False
    interrupted: bool = False
    cancelled: bool = False
    """The store will refuse its ending, whatever that is."""
    abandoned: bool = False
    """Its attempt was ended while it still ran, in a process that cannot be killed."""

    def adopt(self, details: Details) -> None:
        self.timeout = details.timeout or self.timeout
        self.alone = self.batch.task.runs_alone(self.timeout) or is_suspect(details)
        self.attempt, self.scheduled_for = details.attempts + 1, details.scheduled_for
        self.metadata = details.metadata or None

    def assignment(self, ticket: int) -> Assignment:
        job, lane, guarded = self.job, self.batch.lane, self.batch.holds_slots
        due = self.scheduled_for or job.created
        return Assignment(
            ticket,
            lane.task,
            lane.group,
            job.id,
            job.payload,
            due,
            job.version,
            self.attempt,
            guarded,
            lane.queue,
            self.metadata,
        )

    def overrule(self, ending: Ending) -> Ending:
        """An attempt that outran its timeout has failed, however it then ended."""
        if self.timed_out:
            where = ending.error.traceback if ending.error else ""
            why = f"It ran past its timeout of {self.timeout:g} seconds"
            ending.kind, ending.result, ending.lineage = RAISED, b"", lineage(JobTimeout)
            ending.error, ending.suspension = Failure("JobTimeout", why, where), None
        return ending


Ended = list[tuple[Claim, Ending]]


class Room(Struct):
    """What a worker can take now, for one kind of slot."""

    free: int
    """Slots with no job."""
    time: int
    """Microseconds of quick work that may be queued behind the rest."""
    jobs: int
    """The most quick jobs that may be."""

    def fits(self, load: int) -> int:
        return max(0, self.free, min(self.jobs, self.time // load) if load < HORIZON else 0)

    def fill(self, jobs: int, load: int) -> None:
        self.free -= jobs
        self.jobs -= jobs
        self.time -= jobs * load
