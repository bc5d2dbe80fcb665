"""A Fairlane worker's memory under a large backlog, its idle CPU, and the wait for a result."""

import argparse
import statistics
import sys
import time
from types import ModuleType

from benchmarks import usage
from benchmarks.catalog import SYSTEMS
from benchmarks.markdown import figure, machine, table
from benchmarks.options import at_least
from benchmarks.producing import CHUNK, START_SECONDS, gaps
from benchmarks.stores import Store
from benchmarks.trial import PATIENCE_SECONDS, Trial

# Every job stamps slot 0: a slot for each would add the harness's own pages to the worker's memory.
SLOTS = 1
RESULT_SAMPLES = 40
ROWS = {
    "waiting_rss": ("Peak RSS while draining the jobs, MB", "under 150"),
    "scheduled_rss": ("Peak RSS with the jobs scheduled, MB", "under 150"),
    "empty_cpu": ("Idle CPU with an empty store, % of a core", "under 2"),
    "scheduled_cpu": ("Idle CPU with the jobs scheduled, % of a core", "under 2"),
    "result": ("Enqueue to `result()`, p50, ms", ""),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--jobs", type=at_least(1), default=1_000_000, help="the size of the backlog (%(default)s)")
    add("--seconds", type=at_least(1), default=5, help="how long to watch an idle worker (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    columns = []
    for store in stores:
        figures = {}
        for measure in (_empty, _waiting, _scheduled):
            with Trial(SYSTEMS["fairlane"], store, SLOTS) as trial:
                figures |= measure(trial, options)
        print(store.name, *(f"{key} {figure(value)}" for key, value in figures.items()), file=sys.stderr)
        columns.append(figures)
    rows = [[title, *(figure(c[key]) for c in columns), target] for key, (title, target) in ROWS.items()]
    print(f"\nA worker with its executor; {options.jobs:,} no-op jobs; {machine()}.\n")
    print(table(["Measure", *(store.title for store in stores), "Target"], rows))


def _empty(trial: Trial, options: argparse.Namespace) -> dict[str, float]:
    with trial.worker() as pid:
        trial.ask(round_trips, 1)
        waits = trial.ask(round_trips, RESULT_SAMPLES)
        time.sleep(1)
        cpu = usage.cpu_percent(pid, options.seconds)
    return {"result": statistics.median(waits) * 1000, "empty_cpu": cpu}


def _waiting(trial: Trial, options: argparse.Namespace) -> dict[str, float]:
    trial.ask(fill, options.jobs, None)
    trial.store.after_fill()
    deadline = time.monotonic() + PATIENCE_SECONDS

    def drained() -> bool:
        trial.check()
        if time.monotonic() > deadline:
            raise trial.failure("worker", f"did not drain the store in {PATIENCE_SECONDS} seconds")
        return trial.ask(succeeded) >= options.jobs

    with trial.worker() as pid:
        return {"waiting_rss": usage.peak_megabytes(pid, drained)}


def _scheduled(trial: Trial, options: argparse.Namespace) -> dict[str, float]:
    trial.ask(fill, options.jobs, 3600)
    trial.store.after_fill()
    with trial.worker() as pid:
        trial.ask(round_trips, 1)  # so the worker and its executor are up
        end = time.monotonic() + options.seconds
        rss = usage.peak_megabytes(pid, lambda: time.monotonic() > end)
        return {"scheduled_rss": rss, "scheduled_cpu": usage.cpu_percent(pid, options.seconds)}


# These run in the client process.


def fill(system: ModuleType, count: int, delay: float | None) -> None:
    task = system.job.using(delay=delay) if delay else system.job
    for first in range(0, count, CHUNK):
        system.app.enqueue_many(task.bind(0) for _ in range(min(CHUNK, count - first)))


def succeeded(system: ModuleType) -> int:
    return system.succeeded()


def round_trips(system: ModuleType, count: int) -> list[float]:
    waits = []
    for gap in gaps(count):
        time.sleep(gap)
        start = time.monotonic()
        system.job.enqueue(0).result(timeout=START_SECONDS)
        waits.append(time.monotonic() - start)
    return waits
