"""A change: the closed list of operations that a store applies, all together or not at all."""

from collections.abc import Iterable
from enum import Enum

from msgspec import Struct

from fairlane.model.stored import Move, Record, StoredJob


class Increment(Struct):
    """Add to a record's number, making the record if need be. Conflicts only by passing a bound."""

    key: str
    by: int
    low: int = -(2**52)
    high: int = 2**52


class Change(Struct):
    """A change may be sent twice, so it must be repeatable or conflict with itself."""

    add: list[StoredJob] = []
    """New jobs, of version 1, with no lease or result. Conflicts if an id exists."""
    move: list[Move] = []
    """Conflicts unless each job still has the version that was read; so do the next two."""
    remove: list[StoredJob] = []
    expect_jobs: list[StoredJob] = []
    expect: dict[str, int] = {}
    """Record versions by key, with `ABSENT` for a record that must not exist."""
    put: list[Record] = []
    create: list[Record] = []
    """Puts that conflict if the record exists."""
    delete: list[str] = []
    increment: list[Increment] = []
    lease: str = ""
    """The key of a record that must exist, or the change is fenced."""
    news: list[str] = []
    """Record keys to hint at once the change is applied."""

    def include(self, other: Change) -> Change:
        """Make `other`'s operations part of this change."""
        self.add += other.add
        self.move += other.move
        self.remove += other.remove
        self.expect_jobs += other.expect_jobs
        self.expect |= other.expect
        self.put += other.put
        self.create += other.create
        self.delete += other.delete
        self.increment += other.increment
        self.news += other.news
        return self

    @staticmethod
    def merge(changes: Iterable[Change], lease: str = "") -> Change:
        merged = Change(lease=lease)
        for change in changes:
            merged.include(change)
        return merged

    def only_adds(self) -> bool:
        return self == Change(add=self.add, news=self.news)

    def jobs_read(self) -> list[StoredJob]:
        """The jobs whose versions must not have changed."""
        return [before for before, _ in self.move] + self.remove + self.expect_jobs

    def records_written(self) -> set[str]:
        """But for those that are created."""
        return {*self.delete, *(record.key for record in self.put), *(step.key for step in self.increment)}

    def swap(self, old: Record | None, new: Record) -> Change:
        """Write `new`, unless the record has changed since it was read as `old`."""
        if old:
            self.expect[old.key] = old.version
        (self.put if old else self.create).append(new)
        return self

    def counts_changed(self) -> dict[tuple[int, str], int]:
        """By how much the number of jobs changes, for each state and lane."""
        deltas: dict[tuple[int, str], int] = {}
        entering = self.add + [after for _, after in self.move]
        leaving = self.remove + [before for before, _ in self.move]
        for jobs, step in ((entering, 1), (leaving, -1)):
            for job in jobs:
                place = job.state, job.lane
                deltas[place] = deltas.get(place, 0) + step
        return {place: delta for place, delta in deltas.items() if delta}


class Verdict(Enum):
    APPLIED = "applied"
    CONFLICT = "conflict"
    FENCED = "fenced"
