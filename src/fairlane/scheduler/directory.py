"""The lanes that a worker knows to have ready jobs: a bounded window on the store's."""

from collections import OrderedDict
from collections.abc import Callable, Collection

from msgspec import Struct

from fairlane.model.lane import Lane
from fairlane.scheduler.gates import Gate, Gates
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
    shown: bool = False
    """Whether it is offered to its scheduler."""
    gate: Gate | None = None
    spacing: float | None = None
    """How far apart the ranks of its jobs were, when some were last taken."""
    after: bytes = b""
    """The id of the last job taken, if it had the floor's rank and nothing has been learnt since."""

    def show(self) -> None:
        if not self.shown:
            self.shown = True
            self.scheduler.offer(self.lane, self.rank)

    def hide(self) -> None:
        if self.shown:
            self.shown = False
            self.scheduler.withdraw(self.lane)

    def move_past(self, rank: int, id: bytes) -> None:
        if rank == self.floor:
            self.after = id

    def rerank(self, rank: int) -> None:
        if rank != self.rank:
            self.rank = rank
            if self.shown:
                self.scheduler.offer(self.lane, rank)
            if self.gate and self.gate.queue is not None:
                self.gate.queue.offer(self.lane, rank)


class Directory:
    """Keeps each scheduler told of its lanes. When it is full, the longest-known lane makes way."""

    def __init__(self, route: Callable[[str, Lane], Scheduler | None], gates: Gates) -> None:
        """`route` gives a lane's scheduler, or None for a lane that is not to be served."""
        self.gates = gates
        self._route = route
        self._by_key: dict[str, Entry] = {}
        self._by_priority: dict[int, OrderedDict[Lane, Entry]] = {}
        self._by_group: dict[tuple[str, int, str], dict[str, Entry]] = {}

    def __len__(self) -> int:
        return len(self._by_key)

    def __contains__(self, key: str) -> bool:
        return key in self._by_key

    def entries(self) -> Collection[Entry]:
        return self._by_key.values()

    def get(self, key: str) -> Entry | None:
        return self._by_key.get(key)

    def entry(self, lane: Lane) -> Entry:
        return self._by_priority[lane.priority][lane]

    def hint(self, key: str, rank: int, floor: int) -> None:
        """The lane got a job of this rank, and may hold earlier ones."""
        entry = self._by_key.get(key)
        self.learn(key, min(rank, entry.rank) if entry else rank, min(floor, entry.floor) if entry else floor)
        self.gates.hear(key)

    def learn(self, key: str, rank: int, floor: int) -> None:
        """The lane's first job has this rank."""
        if entry := self._by_key.get(key):
            entry.floor, entry.after = floor, b""
            entry.rerank(rank)
            return
        lane = Lane.parse(key)
        if (scheduler := self._route(key, lane)) is not None and self._make_room(lane):
            self._by_key[key] = entry = Entry(key, lane, scheduler, rank, floor)
            if lane.priority not in self._by_priority:
                self._by_priority[lane.priority] = OrderedDict()
            self._by_priority[lane.priority][lane] = entry
            self._by_group.setdefault(_group_of(lane), {})[key] = entry
            entry.show()

    def forget(self, key: str) -> None:
        if entry := self._by_key.pop(key, None):
            lane, group = entry.lane, _group_of(entry.lane)
            del self._by_priority[lane.priority][lane], self._by_group[group][key]
            if not self._by_group[group]:
                del self._by_group[group]
            entry.hide()
            self.gates.leave(entry)

    def charge(self, scheduler: Scheduler, lane: Lane, jobs: int, seconds: float) -> None:
        scheduler.charge(lane, jobs, seconds)
        entry = (
            self._by_priority[lane.priority].get(lane)
            if self.gates and lane.priority in self._by_priority
            else None
        )
        if entry and entry.gate and entry.gate.queue is not None:
            entry.gate.queue.charge(lane, jobs, seconds)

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
