"""The comparison's report: each system's medians, then Fairlane against the fastest peer and its targets."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from benchmarks.catalog import System
from benchmarks.markdown import figure, table
from benchmarks.stores import Store

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    targets: dict[str, float]
    lower_is_better: bool = False


MEASURES = (
    Measure("drain", "Drain, jobs/s", {"sqlite": 15, "postgres": 5, "redis": 15}),
    Measure("bulk", "Bulk enqueue, jobs/s", {"sqlite": 3, "postgres": 3, "redis": 3}),
    Measure("enqueue", "Single enqueue, jobs/s", {"sqlite": 1, "postgres": 1.3, "redis": 1}),
    Measure("crowd", "100 coroutines, jobs/s", {"sqlite": 3, "postgres": 3, "redis": 3}),
    Measure("p50", "Start p50, ms", {"sqlite": 0.2, "postgres": 0.6, "redis": 1.2}, lower_is_better=True),
    Measure("together", "Producer and worker, jobs/s", {"sqlite": 3, "postgres": 3, "redis": 3}),
)
LESS_DURABLE = {("enqueue", "sqlite", "flexiq")}
"""Single enqueues are compared at equal durability, and this peer does not wait for the disk."""


@dataclass
class Entry:
    """A system on a store, with what each round measured."""

    system: System
    store: Store
    rounds: list[dict[str, float | None]] = field(default_factory=list)

    def median(self, key: str) -> float | None:
        values = [value for figures in self.rounds if (value := figures.get(key)) is not None]
        return statistics.median(values) if values else None


def absolute(entries: list[Entry]) -> str:
    columns = {measure.key: measure.title for measure in MEASURES}
    columns |= {"p95": "Start p95, ms", "enqueued": "Jobs enqueued", "ran": "Jobs run"}
    rows = [[e.store.title, e.system.name, *(figure(e.median(key)) for key in columns)] for e in entries]
    return table(["Store", "System", *columns.values()], rows)


@dataclass(frozen=True)
class Standing:
    """Fairlane beside the fastest peer, by one measure on one store."""

    title: str
    store: Store
    measure: Measure
    ours: Entry
    peer: Entry

    @property
    def ratio(self) -> float:
        ours, theirs = ([each.get(self.measure.key) for each in e.rounds] for e in (self.ours, self.peer))
        return paired(ours, theirs) or math.nan

    @property
    def target(self) -> float:
        return self.measure.targets[self.store.name]

    @property
    def is_met(self) -> bool:
        return self.ratio <= self.target if self.measure.lower_is_better else self.ratio >= self.target


def paired(values: Sequence[float | None], bases: Sequence[float | None]) -> float | None:
    """The median of each round's ratio, as the machine's pace drifts from one round to the next."""
    ratios = [value / base for value, base in zip(values, bases, strict=True) if value is not None and base]
    return statistics.median(ratios) if ratios else None


def standings(entries: list[Entry]) -> Iterator[Standing]:
    """None unless Fairlane and a peer were measured on the same store."""
    for store, measure in product(dict.fromkeys(entry.store for entry in entries), MEASURES):
        measured = [entry for entry in entries if entry.store is store and entry.median(measure.key)]
        ours = [entry for entry in measured if entry.system.is_fairlane]
        peers = [entry for entry in measured if not entry.system.is_fairlane]
        peers = [peer for peer in peers if (measure.key, store.name, peer.system.name) not in LESS_DURABLE]
        if peers:
            pick = min if measure.lower_is_better else max
            fastest = pick(peers, key=lambda entry: entry.median(measure.key))
            for entry in ours:
                if entry.system.name == "fairlane":
                    yield Standing(measure.title, store, measure, entry, fastest)
                elif measure.key == "drain":
                    yield Standing("Async drain, jobs/s", store, measure, entry, fastest)


def relative(rows: Sequence[Standing]) -> str:
    header = ["Store", "Measure", "Fairlane", "Fastest peer", "Ratio", "Target"]
    return table(header, list(map(_cells, rows))) if rows else ""


def _cells(row: Standing) -> list[str]:
    ours, theirs = (figure(entry.median(row.measure.key)) for entry in (row.ours, row.peer))
    ratio = f"{row.ratio:.2f}{TIMES}"
    return [
        row.store.title,
        row.title,
        ours,
        f"{theirs} ({row.peer.system.name})",
        ratio if row.is_met else f"**{ratio}**",
        f"at {'most' if row.measure.lower_is_better else 'least'} {row.target:g}{TIMES}",
    ]
