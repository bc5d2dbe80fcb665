"""A job's states: names for users, small integers for the stores and the hot path."""

from enum import StrEnum
from typing import Final


class State(StrEnum):
    SCHEDULED = "scheduled"
    READY = "ready"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


# These numbers are part of the stored format, and the stores' SQL and Lua spell out the first three.
SCHEDULED: Final = 0
READY: Final = 1
RUNNING: Final = 2
WAITING: Final = 3
SUCCEEDED: Final = 4
FAILED: Final = 5
CANCELLED: Final = 6

STATES: Final = tuple(State)
UNFINISHED: Final = (SCHEDULED, READY, RUNNING, WAITING)
FINISHED: Final = (SUCCEEDED, FAILED, CANCELLED)


def changed_by(verb: str, *, by_state: bool) -> tuple[int, ...]:
    """The states that a bulk change applies to. Cancelled jobs are retried only by a filter on state."""
    if verb == "retry":
        return (FAILED, CANCELLED) if by_state else (FAILED,)
    return UNFINISHED if verb == "cancel" else UNFINISHED + FINISHED
