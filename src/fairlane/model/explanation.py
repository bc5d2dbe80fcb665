"""Why a job, or a whole lane, is not running."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Reason(StrEnum):
    SCHEDULED = "scheduled"
    QUEUED = "queued"
    QUOTA = "quota"
    BUDGET = "budget"
    PAUSED = "paused"
    NO_WORKER = "no_worker"
    DEPENDENCIES = "dependencies"
    SIGNAL = "signal"


@dataclass(frozen=True)
class Explanation:
    reason: Reason | None
    """None for a job that is running or finished."""
    detail: str
    until: datetime | None = None
    """When the obstacle lifts by itself, where that is known."""

    def __str__(self) -> str:
        return self.detail


@dataclass(frozen=True)
class LaneInfo:
    """A lane that has ready jobs. The explanation is that of its first."""

    queue: str
    priority: int
    group: str
    task: str
    requires: frozenset[str]
    explanation: Explanation
