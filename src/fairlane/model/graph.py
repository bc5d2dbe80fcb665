"""A graph of jobs, as it is stored: a workflow, or the children that a job gathers.

The ids of a graph's jobs share a stem and end in an index, which rises along every edge. Indexes from
`JOINS` up name `first(...)` joins, and `HEAD` names the graph itself.
"""

from collections.abc import Iterable, Iterator
from typing import Final

from msgspec import Struct
from uuid_utils import uuid7

MOST_NODES: Final = 1_000_000
JOINS: Final = 0x800000
HEAD: Final = 0xFFFFFF
_STEM = 13

Runs = list[tuple[int, int]]
"""A set of indexes, as ranges. A fan of any width is usually one."""


def new_stem(*, gathered: bool) -> bytes:
    """A UUIDv7's time and counter, and all but one of the next eight bits."""
    id = uuid7().bytes
    return id[: _STEM - 1] + bytes([id[_STEM - 1] & ~1 | gathered])


def is_gathered(id: bytes) -> bool:
    return bool(id[_STEM - 1] & 1)


def stem_of(id: bytes) -> bytes:
    return id[:_STEM]


def index_of(id: bytes) -> int:
    return int.from_bytes(id[_STEM:])


def id_at(relative: bytes, index: int) -> bytes:
    """The id with this index, in the graph of `relative`, which is any of its ids or their stem."""
    return relative[:_STEM] + index.to_bytes(3)


def runs_of(indexes: Iterable[int]) -> Runs:
    runs: Runs = []
    for index in sorted(indexes):
        if runs and runs[-1][1] == index:
            runs[-1] = runs[-1][0], index + 1
        else:
            runs.append((index, index + 1))
    return runs


def indexes_in(runs: Runs) -> Iterator[int]:
    return (index for start, stop in runs for index in range(start, stop))


def size_of(runs: Runs) -> int:
    return sum(stop - start for start, stop in runs)


def split(runs: Runs, size: int) -> tuple[Runs, Runs]:
    """The first `size` indexes, and the rest."""
    for at, (start, stop) in enumerate(runs):
        if stop - start > size:
            return [*runs[:at], (start, start + size)], [(start + size, stop), *runs[at + 1 :]]
        size -= stop - start
    return runs, []


class Node(Struct, array_like=True, omit_defaults=True):
    """A job's place in its graph."""

    feeds: Runs = []
    inputs: Runs = []
    """What must succeed first. Emptied when the job is released."""
    is_template: bool = False
    """Whether its payload still has placeholders."""
    delay: float | None = None
    """Counts from its release."""
    is_handler: bool = False
    is_cleanup: bool = False
    """It is released when its input does not succeed, and dropped when it does."""


class Join(Struct):
    k: int
    members: Runs
    feeds: Runs
    spare: Runs
    """The jobs that serve nothing else, to be cancelled once `k` have succeeded."""
    winners: list[int] = []
    losers: set[int] = set()

    @property
    def is_won(self) -> bool:
        return len(self.winners) >= self.k

    @property
    def is_lost(self) -> bool:
        return size_of(self.members) - len(self.losers) < self.k


class Head(Struct, omit_defaults=True):
    name: str
    """The task that gives a workflow's result, or the name of the `gather`."""
    jobs: int
    results: Runs
    """The jobs whose results are the graph's."""
    joins: int = 0
    on_success: int | None = None
    cleanup: int | None = None
    parent: bytes | None = None
