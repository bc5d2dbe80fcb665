"""What a worker asks of a scheduling policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from fairlane.model.lane import Lane


@dataclass(frozen=True)
class Settings:
    aging: float = 60
    """Seconds after which a lower priority begins to get a share of starts."""
    active_groups: int = 100
    """For `round-robin`: how many groups take turns at once."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """The groups whose weight is not 1. It changes as people set them, so look them up afresh."""


class Scheduler(Protocol):
    """Picks the lane that the next free slot goes to.

    A worker makes one for its threads, one for its coroutines, and one for each limit that several lanes
    wait for. It calls them from a single thread, and makes new ones when it takes a new lease.
    Ranks and `now` are microseconds since 1970.
    """

    def __init__(self, settings: Settings) -> None: ...

    def offer(self, lane: Lane, rank: int) -> None:
        """The lane has jobs that may start, and its first has this rank. Called again as that changes."""

    def withdraw(self, lane: Lane) -> None:
        """An offered lane has nothing more to start."""

    def pick(self, now: int) -> Lane | None:
        """The offered lane that should go next. It gets its turn only if `charge` follows."""

    def charge(self, lane: Lane, jobs: int, seconds: float) -> None:
        """The lane, offered or not, got this many more starts and this much more worker time.

        A pick is charged an estimate at once. Corrections follow, and may be negative.
        """
