"""Statistics, as workers roll them up and as users are told them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Final

from msgspec import Struct, field

OUTCOMES: Final = (
    "succeeded",
    "retried",
    "failed",
    "snoozed",
    "suspended",
    "cancelled",
    "interrupted",
    "lost",
)
"""How a run can end. `retried` is a failure that will be tried again, and `failed` one that will not."""
OTHER: Final = "(other)"
"""Stands for the queues and tasks that are past the most that are told apart."""
STEPS_PER_DECADE: Final = 10


def add_to(totals: dict[Any, Any], more: Mapping[Any, float]) -> None:
    for key, amount in more.items():
        totals[key] = totals.get(key, 0) + amount


class Histogram(Struct, array_like=True):
    """Durations, in steps of about a quarter. Step n ends at 10 ** (n / 10) seconds."""

    steps: dict[int, int] = {}
    seconds: float = 0.0

    def observe(self, seconds: float, weight: int) -> None:
        step = math.ceil(STEPS_PER_DECADE * math.log10(max(seconds, 1e-6)))
        self.steps[step] = self.steps.get(step, 0) + weight
        self.seconds += max(seconds, 0) * weight

    def include(self, other: Histogram) -> None:
        add_to(self.steps, other.steps)
        self.seconds += other.seconds

    def quantile(self, share: float) -> float | None:
        left = share * sum(self.steps.values())
        for step in sorted(self.steps):
            if (left := left - self.steps[step]) <= 0:
                return float(10 ** ((step - 0.5) / STEPS_PER_DECADE))
        return None


class Tally(Struct, array_like=True):
    started: int = 0
    outcomes: dict[str, int] = {}
    wait: Histogram = field(default_factory=Histogram)
    run: Histogram = field(default_factory=Histogram)

    def include(self, other: Tally) -> None:
        self.started += other.started
        add_to(self.outcomes, other.outcomes)
        self.wait.include(other.wait)
        self.run.include(other.run)


Tallies = dict[tuple[str, str], Tally]
"""By queue and task."""


class Bucket(Struct, array_like=True):
    """What all workers did in one stretch of time."""

    all: Tally = field(default_factory=Tally)
    succeeded: dict[str, int] = {}
    failures: dict[str, int] = {}
    seconds: dict[str, float] = {}
    """These three are by task."""
    groups: dict[str, float] = {}
    """Seconds of worker time, for the groups that had the most."""


@dataclass(frozen=True)
class Point:
    """Times are in seconds, and None where no job ran."""

    at: datetime
    started: int
    succeeded: int
    retried: int
    failed: int
    wait_p50: float | None
    wait_p95: float | None
    run_p50: float | None
    run_p95: float | None


@dataclass(frozen=True)
class TaskActivity:
    succeeded: int
    failures: int
    """Attempts that failed, whether or not they were retried."""
    seconds: float


@dataclass(frozen=True)
class Activity:
    """What workers did in the last hour or day."""

    step: float
    """The seconds that each point covers. The last point is still filling."""
    points: list[Point]
    total: Point
    tasks: dict[str, TaskActivity]
    shares: dict[str, float]
    """The busiest groups' shares of worker time, from 0 to 1, largest first."""
