"""The drain with many groups, many tasks, and limits that never bind, against the plain drain."""

import argparse
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import ModuleType

from benchmarks import cases, usage
from benchmarks.cases import Row
from benchmarks.catalog import SYSTEMS
from benchmarks.options import at_least
from benchmarks.producing import CHUNK, pause, resume
from benchmarks.stores import Store
from benchmarks.trial import Trial


@dataclass(frozen=True)
class Case:
    tasks: str = "plain"
    groups: int = 1
    workers: int = 1


CASES = {
    "plain": Case(),
    "groups-1k": Case(groups=1000),
    "groups-100k": Case(groups=100_000),
    "tasks-200": Case(tasks="many"),
    "limits": Case(tasks="limited"),
    "plain-8": Case(workers=8),
    "limits-8": Case(tasks="limited", workers=8),
}
DRAIN, RSS = "Drain, jobs/s", "Peak RSS, MB"
ROWS = (
    Row("plain", "drain", DRAIN),
    Row("plain", "rss", RSS),
    Row("groups-1k", "drain", DRAIN, "plain", least=0.6),
    Row("groups-100k", "drain", DRAIN, "plain", least=0.3),
    Row("groups-100k", "rss", RSS, "plain", under=300),
    Row("tasks-200", "drain", DRAIN, "plain", least=0.6),
    Row("limits", "drain", DRAIN, "plain", least=0.25),
    Row("plain-8", "drain", DRAIN, "plain"),
    Row("limits-8", "drain", DRAIN, "plain", least=0.125),
    Row("limits-8", "drain", DRAIN, "limits", least=0.5),
    *(Row(name, "left", "Jobs left, in the rounds that were cut off") for name in CASES),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, CASES)
    add = parser.add_argument
    add("--jobs", type=at_least(10), default=100_000, help="jobs to drain (%(default)s)")
    add("--seconds", type=at_least(1), default=15, help="when to cut off a slow drain (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    cases.run(options, stores, ROWS, _measure, f"{options.jobs:,} no-op jobs")


def _measure(name: str, store: Store, options: argparse.Namespace) -> cases.Figures:
    case, count = CASES[name], options.jobs
    with Trial(SYSTEMS["fairlane"], store, count, tasks=case.tasks) as trial:
        trial.ask(fill, count, case.groups)
        store.after_fill()
        if case.workers > 1:
            trial.ask(pause)
        with trial.workers(case.workers) as pids, ThreadPoolExecutor(1) as sampler:
            done = threading.Event()
            rss = sampler.submit(usage.peak_megabytes, pids[0], done.is_set)
            try:
                if case.workers > 1:
                    trial.wait_for_workers()
                    usage.settle(pids, 5)
                    trial.ask(resume)
                end, ran = trial.ask(watch, count, options.seconds)
            finally:
                done.set()
        figures = {"drain": ran / (end - min(trial.stamps.started(count))), "rss": rss.result()}
    return figures if ran == count else figures | {"left": count - ran}


# These run in the client process.


def fill(system: ModuleType, count: int, groups: int) -> None:
    def call(number: int) -> object:
        task = system.tasks[number % len(system.tasks)]
        return (task.using(group=f"group-{number % groups}") if groups > 1 else task).bind(number)

    for first in range(0, count, CHUNK):
        system.app.enqueue_many(map(call, range(first, min(first + CHUNK, count))))


def watch(system: ModuleType, count: int, seconds: float) -> tuple[float, int]:
    """When the drain ended or was cut off, and how many jobs had run by then."""
    from benchmarks.probe import stamps  # exists only in a trial's own processes

    deadline = time.monotonic() + 60
    while not stamps.any_started(count):
        if time.monotonic() > deadline:
            raise TimeoutError("No job started within a minute")
        time.sleep(0.02)
    if not stamps.wait(count, seconds):
        end = time.monotonic()
        return end, sum(at <= end for at in stamps.started(count))
    # Counting may take longer the more groups there are, so it is done once the clock has stopped.
    while next(system.app.jobs.list(state="running"), None):
        time.sleep(0.001)
    end = time.monotonic()
    if (succeeded := system.succeeded()) != count:
        raise RuntimeError(f"Only {succeeded} of {count} jobs succeeded")
    return end, count
