"""What a job costs as the store and the fleet grow: time, calls to the store, and bytes."""

import argparse
from pathlib import Path
from types import ModuleType

from benchmarks import cases, draining, usage
from benchmarks.cases import Figures, Row
from benchmarks.catalog import SYSTEMS
from benchmarks.options import at_least
from benchmarks.producing import fill_in_bulk, pause, resume
from benchmarks.stores import Store
from benchmarks.trial import Trial

COST, CALLS = "Microseconds a job", "Store calls for each 1,000 jobs"
ROWS = (
    Row("small", "cost", COST),
    Row("large", "cost", f"{COST}, while all the rest wait", "small", most=1.5),
    Row("large", "late", f"{COST}, once all the rest have finished", "small", most=1.5),
    Row("large", "bytes waiting", "Bytes stored for each waiting job"),
    Row("large", "bytes finished", "Bytes stored for each finished job"),
    Row("workers-1", "calls", CALLS),
    *(Row(f"workers-{count}", "calls", CALLS, "workers-1", most=1.5) for count in (4, 16)),
)
TIMED = 100_000


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, list(dict.fromkeys(row.case for row in ROWS)))
    parser.add_argument(
        "--jobs", type=at_least(2 * TIMED), default=5_000_000, help="two fifths of it on Redis (%(default)s)"
    )


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    cases.run(options, stores, ROWS, _measure, f"From {TIMED:,} to {options.jobs:,} jobs")


def _measure(name: str, store: Store, options: argparse.Namespace) -> Figures:
    count = {"small": TIMED, "large": options.jobs * 2 // 5 if store.name == "redis" else options.jobs}.get(
        name, 3 * TIMED
    )
    with Trial(
        SYSTEMS["fairlane"], store, count, tasks="counting" if "workers" in name else "plain"
    ) as trial:
        trial.ask(fill_in_bulk, count)
        store.after_fill()
        if "workers" in name:
            return _calls(trial, count, int(name.partition("-")[2]))
        waiting = store.size(trial.url) / count
        draining.until_succeeded(trial, count)
        starts = sorted(trial.stamps.started(count))
        first, last = ((times[-1] - times[0]) / TIMED * 1e6 for times in (starts[:TIMED], starts[-TIMED:]))
        sizes = {"bytes waiting": waiting, "bytes finished": store.size(trial.url) / count}
    return {"cost": first, "late": last} | sizes


def _calls(trial: Trial, count: int, workers: int) -> Figures:
    trial.ask(pause)
    with trial.workers(workers) as pids:
        trial.wait_for_workers()
        usage.settle(pids, 5)
        before = trial.ask(calls_so_far)
        trial.ask(resume)
        trial.ask(draining.watch_store, count)
        return {"calls": (trial.ask(calls_so_far) - before) * 1000 / count}


# This runs in the client process.


def calls_so_far(system: ModuleType) -> int:
    """Each worker appends a byte to a file for each call."""
    return Path("calls").stat().st_size
