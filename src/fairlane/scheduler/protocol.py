"""What a worker asks of a scheduling policy."""

from dataclasses import dataclass
from typing import Protocol

from fairlane.model.lane import Lane


@dataclass(frozen=True)
class Settings:
    aging: float = 60
    """Seconds after which a lower priority begins to get a share of starts."""


class Scheduler(Protocol):
    """Picks the lane that the next free slot goes to.

    A worker makes one for its threads and one for its coroutines, calls them from a single thread, and
    makes new ones when it takes a new lease. Ranks and `now` are microseconds since 1970.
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
