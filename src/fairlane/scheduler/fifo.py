"""Within a priority, lowest rank first, whatever the group."""

from fairlane.model.lane import Lane
from fairlane.scheduler.priorities import ByPriority
from fairlane.scheduler.ranking import Ranking


class Fifo(ByPriority):
    def new_level(self) -> _ByRank:
        return _ByRank()


class _ByRank(Ranking[Lane]):
    offer, withdraw, pick = Ranking[Lane].put, Ranking[Lane].remove, Ranking[Lane].first

    def charge(self, lane: Lane, jobs: int, seconds: float) -> None:
        """What a lane has had makes no difference."""
