"""Within a priority, a bounded set of groups take equal turns.

The rest join, oldest first, as those run dry.
"""

from fairlane.model.lane import Lane
from fairlane.scheduler.fair import Meters
from fairlane.scheduler.priorities import ByPriority
from fairlane.scheduler.ranking import Ranking


class RoundRobin(ByPriority):
    def new_level(self) -> _Turns:
        return _Turns(self.settings.active_groups)


class _Turns:
    def __init__(self, most_active: int) -> None:
        self._most_active = most_active
        self._turns = Meters()
        self._lanes: dict[str, dict[Lane, int]] = {}
        self._active: set[str] = set()
        self._outside: Ranking[str] = Ranking()
        self._unserved: Ranking[str] = Ranking()
        """The active groups that have had no turn yet, youngest first. An older group may displace one."""

    def offer(self, lane: Lane, rank: int) -> None:
        lanes = self._lanes.setdefault(lane.group, {})
        lanes[lane] = rank
        if lane.group in self._active:
            self._turns.offer(lane, rank)
        else:
            self._outside.put(lane.group, min(lanes.values()))
            if self._unserved and rank < -self._unserved.lowest_score():
                self._displace(self._unserved.first())

    def withdraw(self, lane: Lane) -> None:
        group = lane.group
        del self._lanes[group][lane]
        if group in self._active:
            self._turns.withdraw(lane)
        if not self._lanes[group]:
            del self._lanes[group]
            (self._active if group in self._active else self._outside).remove(group)
            if group in self._unserved:
                self._unserved.remove(group)

    def pick(self) -> Lane:
        # Groups join only now, when all that have been found can be compared.
        while self._outside and len(self._active) < self._most_active:
            group = self._outside.first()
            self._unserved.put(group, -self._outside.lowest_score())
            self._outside.remove(group)
            self._active.add(group)
            for lane, rank in self._lanes[group].items():
                self._turns.offer(lane, rank)
        return self._turns.pick()

    def charge(self, lane: Lane, jobs: int, seconds: float) -> None:
        self._turns.advance(lane.group, jobs)
        if lane.group in self._unserved:
            self._unserved.remove(lane.group)

    def _displace(self, group: str) -> None:
        self._unserved.remove(group)
        self._active.remove(group)
        for lane in self._lanes[group]:
            self._turns.withdraw(lane)
        self._outside.put(group, min(self._lanes[group].values()))
