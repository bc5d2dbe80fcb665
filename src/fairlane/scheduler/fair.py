"""The default policy: within a priority, groups share worker time by weight.

Within a group, the lowest rank goes first.
"""

from collections.abc import Mapping
from random import SystemRandom

from fairlane.model.lane import Lane
from fairlane.scheduler.priorities import ByPriority
from fairlane.scheduler.ranking import Ranking

_random = SystemRandom()


class Fair(ByPriority):
    def new_level(self) -> _SharedTime:
        return _SharedTime(self.settings.weights)


class Meters:
    """Each group has a meter of what it has had, and the lowest meter goes next."""

    def __init__(self) -> None:
        self._lanes: dict[str, Ranking[Lane]] = {}
        self._waiting: Ranking[str] = Ranking()
        self._meters: dict[str, float] = {}
        self._floor = 0.0
        """Where an idle group's meter is raised to when it returns, so that it banks no credit."""
        self._sweep_at = 1000
        # Equal groups go roughly by rank, as jobs that were enqueued together are stored together. The
        # salt has each worker begin at another place.
        self._salt = _random.getrandbits(20) & ~0x3FF

    def offer(self, lane: Lane, rank: int) -> None:
        group = lane.group
        if group not in self._lanes:
            if self._waiting:
                self._floor = self._waiting.lowest_score()
            self._lanes[group] = Ranking()
            self._meters[group] = meter = max(self._meters.get(group, 0.0), self._floor)
            self._waiting.put(group, meter, rank ^ self._salt)
        self._lanes[group].put(lane, rank)

    def withdraw(self, lane: Lane) -> None:
        lanes = self._lanes[lane.group]
        lanes.remove(lane)
        if not lanes:
            del self._lanes[lane.group]
            self._waiting.remove(lane.group)
            self._idled(lane.group)

    def pick(self) -> Lane:
        return self._lanes[self._waiting.first()].first()

    def advance(self, group: str, amount: float) -> None:
        self._meters[group] = self._meters.get(group, self._floor) + amount
        if group in self._lanes:
            self._waiting.put(group, self._meters[group])
        else:
            self._idled(group)

    def _idled(self, group: str) -> None:
        if not self._waiting:
            # Time that nobody else wanted is not held against a group.
            self._floor = max(self._floor, self._meters[group])
        if len(self._meters) > self._sweep_at + 2 * len(self._lanes):
            floor = self._waiting.lowest_score() if self._waiting else self._floor
            self._meters = {
                group: meter for group, meter in self._meters.items() if meter > floor or group in self._lanes
            }
            self._sweep_at = 1000 + 2 * (len(self._meters) - len(self._lanes))


class _SharedTime(Meters):
    def __init__(self, weights: Mapping[str, float]) -> None:
        super().__init__()
        self._weights = weights

    def charge(self, lane: Lane, jobs: int, seconds: float) -> None:
        self.advance(lane.group, seconds / self._weights.get(lane.group, 1))
