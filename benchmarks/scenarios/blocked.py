"""A worker's idle latency and CPU beside groups that a budget blocks, against an empty store."""

import argparse
import statistics
import time
from types import ModuleType

from benchmarks import cases, producing, usage
from benchmarks.cases import Row
from benchmarks.catalog import SYSTEMS
from benchmarks.options import at_least
from benchmarks.producing import CHUNK, WARM_UP_JOBS
from benchmarks.stores import Store
from benchmarks.trial import PATIENCE_SECONDS, Trial

CASES = ("plain", "one-group", "many-groups")
P50, CPU, SETTLE = "Start p50, ms", "Idle CPU, % of a core", "Time to settle, s"
ROWS = (
    Row("plain", "p50", P50),
    Row("plain", "cpu", CPU),
    *(
        row
        for name in CASES[1:]
        for row in (
            Row(name, "p50", P50, "plain", most=2),
            Row(name, "cpu", CPU, "plain", under=10),
            Row(name, "settle", SETTLE),
        )
    ),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, CASES)
    add = parser.add_argument
    add("--jobs", type=at_least(1), default=1_000_000, help="jobs in the one blocked group (%(default)s)")
    add("--groups", type=at_least(1), default=100_000, help="blocked groups of one job each (%(default)s)")
    add("--budget", choices=("paused", "spent"), default="paused", help="why it blocks (%(default)s)")
    add("--samples", type=at_least(1), default=40, help="jobs to time on the idle worker (%(default)s)")
    add("--seconds", type=at_least(1), default=3, help="how long to watch its CPU (%(default)s)")
    add("--settle", type=at_least(1), default=20, help="the most seconds to let it settle (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    heading = f"{options.jobs:,} jobs of one group, or {options.groups:,} groups"
    cases.run(options, stores, ROWS, _measure, f"{heading}, behind a {options.budget} budget")


def _measure(name: str, store: Store, options: argparse.Namespace) -> cases.Figures:
    sizes = {"plain": (0, 0), "one-group": (options.jobs, 1), "many-groups": (options.groups, options.groups)}
    count, groups = sizes[name]
    spenders = groups if options.budget == "spent" else 0
    spender_slot = WARM_UP_JOBS + options.samples
    blocked_slot = spender_slot + 1
    with Trial(SYSTEMS["fairlane"], store, blocked_slot + 1, tasks="blocked") as trial:
        if options.budget == "paused":
            trial.ask(pause)
        trial.ask(fill, spenders, groups, spender_slot)
        trial.ask(fill, count, groups, blocked_slot)
        store.after_fill()
        with trial.worker() as pid:
            trial.wait_for_workers()
            ready = time.monotonic()
            trial.ask(wait_until_spent, spenders)
            settled = usage.settle([pid], options.settle)
            cpu = usage.cpu_percent(pid, options.seconds)
            waits = trial.ask(producing.trickle, options.samples)
            if trial.stamps.times[blocked_slot]:
                raise trial.failure("worker", "ran a job that should have been blocked")
    return {"p50": statistics.median(waits) * 1000, "cpu": cpu, "settle": round(settled - ready, 1)}


# These run in the client process.


def pause(system: ModuleType) -> None:
    system.app.limits.pause("allowance")


def fill(system: ModuleType, count: int, groups: int, slot: int) -> None:
    [task] = system.tasks
    shared = task.using(group="group-0").bind(slot)
    for first in range(0, count, CHUNK):
        system.app.enqueue_many(
            task.using(group=f"group-{number}").bind(slot) if groups > 1 else shared
            for number in range(first, min(first + CHUNK, count))
        )


def wait_until_spent(system: ModuleType, spenders: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while spenders and system.succeeded() < spenders:
        if time.monotonic() > deadline:
            raise TimeoutError("The groups did not spend their budgets")
        time.sleep(0.5)
