"""A set whose least member is always at hand, and whose members' scores can change."""

from collections.abc import Hashable
from heapq import heapify, heappop, heappush
from itertools import count

_serial = count().__next__


class Ranking[K: Hashable]:
    __slots__ = ("_entries", "_heap")

    def __init__(self) -> None:
        self._entries: dict[K, tuple[float, int, int, K]] = {}
        self._heap: list[tuple[float, int, int, K]] = []

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, member: K) -> bool:
        return member in self._entries

    def put(self, member: K, score: float, tie: int = 0) -> None:
        """Equal scores go by `tie`, and then by which was put first."""
        if (entry := self._entries.get(member)) and entry[0] == score:
            return
        # The old entry stays in the heap until it surfaces, or until such entries are half of it.
        self._entries[member] = entry = score, tie, _serial(), member
        heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries) + 2:
            self._heap = list(self._entries.values())
            heapify(self._heap)

    def remove(self, member: K) -> None:
        del self._entries[member]

    def first(self) -> K:
        return self._least()[3]

    def lowest_score(self) -> float:
        return self._least()[0]

    def _least(self) -> tuple[float, int, int, K]:
        heap = self._heap
        while self._entries.get(heap[0][3]) is not heap[0]:
            heappop(heap)
        return heap[0]
