"""Where lanes wait for a limit, out of the scheduler's sight.

The lanes that one limit has shut out wait at one gate. When it may have opened, the gate offers just
one of them, picked by a scheduler of its own. So a freed slot costs the same however many lanes wait
for it, and goes to the group whose turn it is.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from fairlane.model.lane import Lane
from fairlane.scheduler.protocol import Scheduler
from fairlane.scheduler.ranking import Ranking

if TYPE_CHECKING:
    from fairlane.scheduler.directory import Entry

STREAK_TO_DISBAND = 256
"""After this many turns in a row the limit no longer binds, and lanes are let go, twice as many each turn.

That forgets whose turn it was, so it must not happen in each window of a rate.
"""


class Gate:
    __slots__ = ("entries", "key", "nominee", "queue", "streak", "topics", "until")

    def __init__(self, key: Hashable, topics: tuple[str, ...]) -> None:
        self.key = key
        self.topics = topics
        """The hints that may mean that it has opened."""
        self.entries: dict[Lane, Entry] = {}
        self.queue: Scheduler | None = None
        self.nominee: Entry | None = None
        self.streak = 0
        self.until: int | None = None

    def most_jobs(self) -> int:
        """How many jobs its nominee may ask for."""
        return 1 << min(self.streak, 20)


class Gates:
    def __init__(self, new_scheduler: Callable[[], Scheduler]) -> None:
        self._new_scheduler = new_scheduler
        self._gates: dict[Hashable, Gate] = {}
        self._by_topic: dict[str, dict[Gate, None]] = {}
        self._timers: Ranking[Gate] = Ranking()
        self._shut: OrderedDict[Gate, int] = OrderedDict()
        """With when each was last tried, the longest ago first."""
        self._now = 0

    def __bool__(self) -> bool:
        return bool(self._gates)

    def get(self, key: Hashable) -> Gate | None:
        return self._gates.get(key)

    def next_timer(self) -> int | None:
        return int(self._timers.lowest_score()) if self._timers else None

    def shut(self, entry: Entry, key: Hashable, topics: tuple[str, ...], until: int | None, now: int) -> None:
        """The lane was denied."""
        if not (gate := self._gates.get(key)):
            gate = self._gates[key] = Gate(key, topics)
            for topic in topics:
                self._by_topic.setdefault(topic, {})[gate] = None
        gate.streak = 0
        self.postpone(gate, until, now)
        self.join(entry, gate)

    def postpone(self, gate: Gate, until: int | None, now: int) -> None:
        """Its lanes wait together, and keep their turns."""
        self._now = now
        self._nominate(gate, None)
        self._unshut(gate)
        gate.until, self._shut[gate] = until, now
        if until is not None:
            self._timers.put(gate, until)

    def join(self, entry: Entry, gate: Gate) -> None:
        if entry.gate is not gate:
            self.leave(entry)
            if gate.entries and gate.queue is None:
                gate.queue = self._new_scheduler()
                for other in gate.entries.values():
                    gate.queue.offer(other.lane, other.rank)
            gate.entries[entry.lane], entry.gate = entry, gate
            if gate.queue is not None:
                gate.queue.offer(entry.lane, entry.rank)
        entry.hide()
        if gate not in self._shut:
            self._nominate_next(gate)

    def leave(self, entry: Entry) -> None:
        """Afterwards the lane is offered only if it was its gate's nominee."""
        if not (gate := entry.gate):
            return
        del gate.entries[entry.lane]
        entry.gate = None
        if gate.queue is not None:
            gate.queue.withdraw(entry.lane)
        if gate.nominee is entry:
            gate.nominee = None
        if not gate.entries:
            self._drop(gate)
        elif gate not in self._shut:
            self._nominate_next(gate)

    def passed(self, gate: Gate) -> None:
        """Its nominee was not denied."""
        if gate.entries and gate not in self._shut:
            gate.streak += 1
            beyond = gate.streak - STREAK_TO_DISBAND
            let_go = 1 << beyond if beyond >= 0 else int(len(gate.entries) == 1)
            self._nominate_next(gate)
            while let_go and gate.nominee:
                self.leave(gate.nominee)
                let_go -= 1

    def open(self, gate: Gate) -> None:
        if gate in self._shut:
            self._unshut(gate)
            self._nominate_next(gate)

    def hear(self, topic: str) -> None:
        for gate in self._by_topic.get(topic, ()):
            self.open(gate)

    def open_due(self, now: int) -> None:
        self._now = now
        while self._timers and self._timers.lowest_score() <= now:
            self.open(self._timers.first())

    def open_stale(self, tried_before: int, most: int) -> None:
        """Hints get lost, and a dead worker sends none, so every gate is tried now and then."""
        for _ in range(min(most, len(self._shut))):
            gate, tried = next(iter(self._shut.items()))
            if tried > tried_before:
                return
            self.open(gate)

    def _nominate_next(self, gate: Gate) -> None:
        lane = gate.queue.pick(self._now) if gate.queue is not None else None
        self._nominate(gate, gate.entries[lane] if lane else next(iter(gate.entries.values())))

    def _nominate(self, gate: Gate, entry: Entry | None) -> None:
        if entry:
            entry.show()
        if gate.nominee and gate.nominee is not entry:
            gate.nominee.hide()
        gate.nominee = entry

    def _unshut(self, gate: Gate) -> None:
        self._shut.pop(gate, None)
        if gate in self._timers:
            self._timers.remove(gate)

    def _drop(self, gate: Gate) -> None:
        self._unshut(gate)
        del self._gates[gate.key]
        for topic in gate.topics:
            del self._by_topic[topic][gate]
            if not self._by_topic[topic]:
                del self._by_topic[topic]
