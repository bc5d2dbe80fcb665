"""Bulk and single enqueue with an idempotency key on every job, against plain enqueues."""

import argparse
import random
import time
from types import ModuleType

from benchmarks import cases
from benchmarks.cases import Row
from benchmarks.catalog import SYSTEMS
from benchmarks.options import at_least
from benchmarks.producing import CHUNK, SINGLES
from benchmarks.stores import Store
from benchmarks.trial import Trial

CASES = ("plain", "keyed")
BULK, SINGLE = "Bulk enqueue, jobs/s", "Single enqueue, jobs/s"
ROWS = (
    Row("plain", "bulk", BULK),
    Row("keyed", "bulk", BULK, "plain", least=0.4),
    Row("plain", "single", SINGLE),
    Row("keyed", "single", SINGLE, "plain", least=0.5),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, CASES)
    parser.add_argument("--jobs", type=at_least(10), default=100_000, help="jobs to enqueue (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    cases.run(options, stores, ROWS, _measure, f"{options.jobs:,} no-op jobs")


def _measure(name: str, store: Store, options: argparse.Namespace) -> cases.Figures:
    with Trial(SYSTEMS["fairlane"], store, 1) as trial:
        return trial.ask(fill, options.jobs, name == "keyed")


def fill(system: ModuleType, count: int, keyed: bool) -> cases.Figures:
    """Runs in the client process. Keys are random, as ascending ones would flatter an index."""
    chance = random.Random(0)
    keys = [chance.randbytes(16).hex() for _ in range(count)]

    def task(number: int):
        return system.job.using(idempotency_key=keys[number]) if keyed else system.job

    singles = min(SINGLES, count // 2)
    task(0).enqueue(0)
    start = time.monotonic()
    for number in range(1, singles):
        task(number).enqueue(number)
    middle = time.monotonic()
    for first in range(singles, count, CHUNK):
        system.app.enqueue_many(task(n).bind(n) for n in range(first, min(first + CHUNK, count)))
    end = time.monotonic()
    if keyed and task(count - 1).enqueue(count - 1).created:
        raise RuntimeError("A key that was held let a second job in")
    if (ready := system.app.jobs.counts()["ready"]) != count:
        raise RuntimeError(f"{count} enqueues made {ready} jobs")
    return {"single": (singles - 1) / (middle - start), "bulk": (count - singles) / (end - middle)}
