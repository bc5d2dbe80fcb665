"""A set whose least member is always at hand, and whose members' scores can change."""

from __future__ import annotations

from collections.abc import Hashable
from heapq import heapify, heappop, heappush
from random import Random
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

# Ties fall differently in each worker, so that workers do not all reach for the same lane.
_tiebreak = Random().random


class Ranking(Generic[K]):
    __slots__ = ("_entries", "_heap")

    def __init__(self) -> None:
        self._entries: dict[K, tuple[float, float, K]] = {}
        self._heap: list[tuple[float, float, K]] = []

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, member: K) -> bool:
        return member in self._entries

    def put(self, member: K, score: float) -> None:
        if (entry := self._entries.get(member)) and entry[0] == score:
            return
        # The old entry stays in the heap until it surfaces, or until such entries are half of it.
        self._entries[member] = entry = score, _tiebreak(), member
        heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries) + 2:
            self._heap = list(self._entries.values())
            heapify(self._heap)

    def remove(self, member: K) -> None:
        del self._entries[member]

    def first(self) -> K:
        return self._least()[2]

    def lowest_score(self) -> float:
        return self._least()[0]

    def _least(self) -> tuple[float, float, K]:
        heap = self._heap
        while self._entries.get(heap[0][2]) is not heap[0]:
            heappop(heap)
        return heap[0]
