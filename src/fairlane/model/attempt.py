"""One run of a job, as it is handed to an executor and as it comes back."""

from typing import Any, Final

from msgspec import Struct

from fairlane.model.details import Failure, Progress, Wait
from fairlane.model.handlers import Handler
from fairlane.model.lane import DEFAULT
from fairlane.model.options import Retry, RetryPolicy

RETURNED: Final = 0
"""The function returned."""
RAISED: Final = 1
"""It failed, and its retry policy decides what follows."""
DOOMED: Final = 2
"""It failed in a way that a retry would not mend."""
SNOOZED: Final = 3
UNSTARTED: Final = 4
"""It was given back before it began."""
INTERRUPTED: Final = 5
"""It was stopped through no fault of its own."""
LOST: Final = 6
"""Its process died while it ran."""
EXPIRED: Final = 7
REFUSED: Final = 8
"""It can never be admitted, so it fails without a run."""
SUSPENDED: Final = 9
"""It goes on when what it waits for has happened."""


class Suspension(Struct, frozen=True, array_like=True):
    wait: Wait
    bell: int = 0
    """The version that its journal's head had, before the job looked for what it waits for."""


class Assignment(Struct, array_like=True, omit_defaults=True, gc=False):
    ticket: int
    """Names the run between a supervisor and its executors."""
    task: str
    group: str
    id: bytes
    payload: bytes
    scheduled_for: int
    version: int
    """The job's, which fences what the attempt writes."""
    attempt: int = 1
    holds_slot: bool = False
    """Whether it counts against a concurrency limit."""
    queue: str = DEFAULT
    metadata: dict[str, str] | None = None

    # The rest is the executor's own.
    start_by: float = 0.0
    stopped: bool = False
    noticed_stop: bool = False
    suspension: Suspension | None = None
    hopeless: Any = None
    """An exception that a retry would only raise again."""


class Ending(Struct, array_like=True, omit_defaults=True, gc=False):
    ticket: int
    kind: int
    started: float = 0.0
    """By `time.monotonic()`, which all processes of a machine share."""
    seconds: float = 0.0
    result: bytes = b""
    error: Failure | None = None
    lineage: tuple[str, ...] = ()
    snooze: float = 0.0
    progress: Progress | None = None
    alone: bool = False
    """Whether a lost job had its process to itself."""
    suspension: Suspension | None = None


class TaskPolicy(Struct, frozen=True, array_like=True):
    """What decides a task's endings. A lease carries these, so that any worker can recover its jobs."""

    retry: RetryPolicy = Retry().policy()
    at_most_once: bool = False
    isolate: bool = False
    on_failure: Handler | None = None
