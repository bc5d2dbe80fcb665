"""The lanes that a worker knows to have ready jobs: a bounded window on the store's."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable

from msgspec import Struct

from fairlane.model.lane import Lane
from fairlane.scheduler.protocol import Scheduler

MOST_LANES = 150_000
MOST_LANES_OF_A_GROUP = 1_000


class Entry(Struct, gc=False, eq=False):
    key: str
    lane: Lane
    scheduler: Scheduler
    rank: int
    floor: int
    """No ready job of the lane is believed to rank below this."""


class Directory:
    """Keeps each scheduler told of its lanes. When it is full, the longest-known lane makes way."""

    def __init__(self, route: Callable[[Lane], Scheduler | None]) -> None:
        """`route` gives a lane's scheduler, or None for a lane that this worker cannot serve."""
        self._route = route
        self._by_key: dict[str, Entry] = {}
        self._by_priority: dict[int, OrderedDict[Lane, Entry]] = {}
        self._by_group: dict[tuple[str, int, str], dict[str, Entry]] = {}

    def __len__(self) -> int:
        return len(self._by_key)

    def entry(self, lane: Lane) -> Entry:
        return self._by_priority[lane.priority][lane]

    def hint(self, key: str, rank: int, floor: int) -> None:
        """The lane got a job of this rank, and may hold earlier ones."""
        entry = self._by_key.get(key)
        self.learn(key, min(rank, entry.rank) if entry else rank, min(floor, entry.floor) if entry else floor)

    def learn(self, key: str, rank: int, floor: int) -> None:
        """The lane's first job has this rank."""
        if entry := self._by_key.get(key):
            entry.floor = floor
            if entry.rank != rank:
                entry.rank = rank
                entry.scheduler.offer(entry.lane, rank)
            return
        lane = Lane.parse(key)
        if (scheduler := self._route(lane)) and self._make_room(lane):
            self._by_key[key] = entry = Entry(key, lane, scheduler, rank, floor)
            self._by_priority.setdefault(lane.priority, OrderedDict())[lane] = entry
            self._by_group.setdefault(_group_of(lane), {})[key] = entry
            scheduler.offer(lane, rank)

    def forget(self, key: str) -> None:
        if entry := self._by_key.pop(key, None):
            lane, group = entry.lane, _group_of(entry.lane)
            del self._by_priority[lane.priority][lane], self._by_group[group][key]
            if not self._by_group[group]:
                del self._by_group[group]
            entry.scheduler.withdraw(lane)

    def _make_room(self, lane: Lane) -> bool:
        siblings = self._by_group.get(_group_of(lane), {})
        if len(siblings) >= MOST_LANES_OF_A_GROUP:
            self.forget(next(iter(siblings)))
        elif len(self._by_key) >= MOST_LANES:
            lowest = min(priority for priority, entries in self._by_priority.items() if entries)
            if lane.priority < lowest:
                return False
            self.forget(next(iter(self._by_priority[lowest].values())).key)
        return True


def _group_of(lane: Lane) -> tuple[str, int, str]:
    return lane.queue, lane.priority, lane.group
