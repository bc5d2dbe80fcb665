"""The comparison's report: each system's medians, then Fairlane against the fastest peer and its targets."""

import statistics
from dataclasses import dataclass, field

from benchmarks.catalog import System
from benchmarks.markdown import figure, table
from benchmarks.stores import Store

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    targets: dict[str, float] = field(default_factory=dict)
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


def relative(entries: list[Entry]) -> str:
    """Empty unless Fairlane and a peer were measured on the same store."""
    rows = []
    for store in dict.fromkeys(entry.store for entry in entries):
        for measure in MEASURES:
            measured = [entry for entry in entries if entry.store is store and entry.median(measure.key)]
            peers = [entry for entry in measured if not entry.system.is_fairlane]
            peers = [
                peer for peer in peers if (measure.key, store.name, peer.system.name) not in LESS_DURABLE
            ]
            if peers:
                pick = min if measure.lower_is_better else max
                fastest = pick(peers, key=lambda entry: entry.median(measure.key))
                rows += [_row(measure, entry, fastest) for entry in measured if entry.system.is_fairlane]
    header = ["Store", "Measure", "System", "Figure", "Fastest peer", "Ratio", "Target", "Met"]
    return table(header, rows) if rows else ""


def _row(measure: Measure, ours: Entry, peer: Entry) -> list[str]:
    value, best = ours.median(measure.key), peer.median(measure.key)
    ratio = value / best
    row = [ours.store.title, measure.title, ours.system.name, figure(value)]
    row += [f"{figure(best)} ({peer.system.name})", f"{ratio:.2f}{TIMES}"]
    if (target := measure.targets.get(ours.store.name)) is None:
        return [*row, "", ""]
    bound, met = ("at most", ratio <= target) if measure.lower_is_better else ("at least", ratio >= target)
    return [*row, f"{bound} {target:g}{TIMES}", "yes" if met else "**no**"]
