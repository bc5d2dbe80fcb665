"""Higher priorities first, with aging: the part that policies share."""

from abc import ABC, abstractmethod
from typing import Protocol

from fairlane.model.lane import Lane
from fairlane.model.time import micros
from fairlane.scheduler.protocol import Settings
from fairlane.scheduler.ranking import Ranking

_FIRST_SHARE = 0.05
_MOST_SHARE = 0.2


class Level(Protocol):
    """How lanes of one priority take turns."""

    def offer(self, lane: Lane, rank: int, /) -> None: ...

    def withdraw(self, lane: Lane, /) -> None: ...

    def pick(self) -> Lane: ...

    def charge(self, lane: Lane, jobs: int, seconds: float) -> None: ...


class ByPriority(ABC):
    """A lower priority whose head has waited `aging` gets one start in twenty.

    That grows with the wait, to one in five for all lower priorities together.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._aging = micros(settings.aging)
        self._levels: dict[int, Level] = {}
        self._heads: dict[int, Ranking[Lane]] = {}
        """The offered lanes by rank, for each priority that has any."""
        self._credit: dict[int, float] = {}
        """Starts that lower priorities have earned."""
        self._shares: dict[int, float] = {}

    @abstractmethod
    def new_level(self) -> Level: ...

    def offer(self, lane: Lane, rank: int) -> None:
        if lane.priority not in self._heads:
            self._heads[lane.priority] = Ranking()
        self._heads[lane.priority].put(lane, rank)
        self._level(lane).offer(lane, rank)

    def withdraw(self, lane: Lane) -> None:
        self._level(lane).withdraw(lane)
        heads = self._heads[lane.priority]
        heads.remove(lane)
        if not heads:
            del self._heads[lane.priority]
            self._credit.pop(lane.priority, None)

    def pick(self, now: int) -> Lane | None:
        if not self._heads:
            return None
        priority = max(self._heads)
        self._shares = self._shares_below(priority, now) if len(self._heads) > 1 else {}
        owed = [lower for lower in self._shares if self._credit.get(lower, 0) >= 1]
        return self._levels[max(owed, default=priority)].pick()

    def charge(self, lane: Lane, jobs: int, seconds: float) -> None:
        self._level(lane).charge(lane, jobs, seconds)
        if jobs:
            for lower, share in self._shares.items():
                spent = jobs if lower == lane.priority else 0
                self._credit[lower] = self._credit.get(lower, 0) + share * jobs - spent

    def _shares_below(self, top: int, now: int) -> dict[int, float]:
        shares = {}
        for priority, heads in self._heads.items():
            if priority != top and (waited := now - heads.lowest_score()) > self._aging:
                shares[priority] = min(_MOST_SHARE, _FIRST_SHARE * waited / self._aging)
        scale = _MOST_SHARE / max(_MOST_SHARE, sum(shares.values()))
        return {priority: share * scale for priority, share in shares.items()}

    def _level(self, lane: Lane) -> Level:
        if lane.priority not in self._levels:
            self._levels[lane.priority] = self.new_level()
        return self._levels[lane.priority]
