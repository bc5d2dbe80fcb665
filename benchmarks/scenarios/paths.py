"""One feature at a time, beside a peer that has it: Huey, or on PostgreSQL PgQueuer."""

import argparse
import asyncio
import statistics
import threading
import time
from types import ModuleType

from benchmarks import cases, draining, producing
from benchmarks.cases import Figures, Row
from benchmarks.catalog import System
from benchmarks.options import at_least
from benchmarks.stores import Store
from benchmarks.trial import Trial

FAIRLANE = System("fairlane_paths", ("sqlite", "postgres", "redis"))
HUEY, PGQUEUER = System("huey_paths", ("sqlite", "redis")), System("pgqueuer_paths", ("postgres",))
PGQUEUER_HAS = ("payload-1k", "payload-100k", "payload-2m", "dataclass", "pydantic", "retry", "delayed")
JOBS = {
    "plain": 20_000,
    "payload-1k": 20_000,
    "payload-100k": 5000,
    "payload-2m": 400,
    "dataclass": 20_000,
    "pydantic": 20_000,
    "results-100k": 5000,
    "retry": 10_000,
    "delayed": 20_000,
    "timeout-sync": 20_000,
    "timeout-async": 20_000,
    "middleware": 20_000,
    "tracing": 20_000,
    "in-process": 20_000,
}
"""Many batches' worth, as a peer's drain leaves out the time that it took to fetch its first."""
NO_PEER = ("plain", "tracing", "in-process")
MOST_FOR_HUEY, WAITERS, SAMPLES = 5000, 1000, 20
DRAIN = "Drain, jobs/s"
ROWS = (
    *(Row(name, "drain", DRAIN, None if name == "plain" else "plain") for name in NO_PEER),
    *(Row(name, "drain", DRAIN, f"peer:{name}", least=2) for name in JOBS if name not in NO_PEER),
    *(Row(name, "enqueue", "Enqueue, jobs/s", f"peer:{name}", least=2) for name in PGQUEUER_HAS[:5]),
    Row("round-trip", "p50", "Enqueue to result p50, ms", "peer:round-trip", most=0.5),
    Row("waiters", "rate", "Results a second, for 1,000 callers at once", "peer:waiters", least=2),
    *(Row("bulk", verb, f"Bulk {verb}, jobs/s") for verb in ("cancel", "retry", "prune")),
    Row("bulk", "p50", "Meanwhile, enqueue to start p50, ms"),
)
CASES = list(dict.fromkeys(row.case for row in ROWS))


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, CASES)
    add = parser.add_argument
    add("--many", type=at_least(10), default=1_000_000, help="Fairlane's delayed and bulk jobs (%(default)s)")
    add("--seconds", type=at_least(1), default=4, help="when to cut off a slow peer (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    peers = [Row(row.against, "", "") for row in ROWS if row.against and row.against.startswith("peer:")]
    cases.run(options, stores, (*ROWS, *peers), _measure, f"{options.many:,} delayed and bulk jobs")


def _measure(name: str, store: Store, options: argparse.Namespace) -> Figures:
    case, system = name.removeprefix("peer:"), FAIRLANE
    if case != name:
        system = PGQUEUER if store.name == "postgres" else HUEY
        if system is PGQUEUER and case not in PGQUEUER_HAS:
            return {}
    if case in JOBS:
        return _drain(system, store, case, options)
    serves = ["--queue", "default"] if case == "bulk" else []
    with Trial(system, store, WAITERS * 100, tasks=case) as trial, trial.worker(*serves):
        if case == "bulk":
            return trial.ask(change_in_bulk, options.many)
        return trial.ask(wait_for_results, case == "waiters")


def _drain(system: System, store: Store, case: str, options: argparse.Namespace) -> Figures:
    count = options.many if (case, system) == ("delayed", FAIRLANE) else JOBS[case]
    count = min(count, MOST_FOR_HUEY) if system is HUEY else count
    runs = 2 if case == "retry" else 1
    with Trial(system, store, runs * count, tasks=case) as trial:
        due = time.time() + 3 + count / 80_000 if case == "delayed" else 0
        enqueue = trial.ask(fill, count, due)
        store.after_fill()
        if system is FAIRLANE:
            with trial.worker():
                end = trial.ask(draining.watch_store, count)
            drain = count / (end - min(trial.stamps.started(runs * count)))
        else:
            drain = draining.until_started(trial, runs * count, options.seconds)["drain"] / runs
    return {"drain": drain, "enqueue": enqueue}


# These run in the client process.


async def fill(system: ModuleType, count: int, due: float) -> float:
    began = time.monotonic()
    await producing.finish(system.enqueue_all(count, due))
    return count / (time.monotonic() - began)


async def wait_for_results(system: ModuleType, at_once: bool) -> Figures:
    async def timed(number: int) -> float:
        began = time.monotonic()
        await system.call(number)
        return time.monotonic() - began

    await timed(0)
    if at_once:
        began = time.monotonic()
        await asyncio.gather(*map(system.call, range(WAITERS)))
        return {"rate": WAITERS / (time.monotonic() - began)}
    waits = [await asyncio.sleep(gap) or await timed(0) for gap in producing.gaps(SAMPLES)]
    return {"p50": statistics.median(waits) * 1000}


def change_in_bulk(system: ModuleType, count: int) -> Figures:
    """On a queue that the worker does not serve, while it runs a job every 50 ms on another."""
    from benchmarks.probe import stamps  # exists only in a trial's own processes
    from fairlane import Retention
    from fairlane.engine.prune import prune

    app, idle, sent, done = system.app, system.job.using(queue="idle"), [], threading.Event()
    for first in range(0, count, producing.CHUNK):
        app.enqueue_many([idle.bind(0, b"")] * min(producing.CHUNK, count - first))

    def trickle() -> None:
        while not done.wait(0.05):
            sent.append(time.monotonic())
            system.job.enqueue(len(sent), b"")

    def pruned() -> int:
        for _ in prune(app._runtime.store, Retention(cancelled=0)):
            pass
        return count - app.jobs.counts()["cancelled"]

    system.job.enqueue(0, b"").result(producing.START_SECONDS)
    (trickler := threading.Thread(target=trickle, daemon=True)).start()
    cancel, figures = lambda: app.jobs.cancel(queue="idle"), {}
    steps = (
        ("cancel", cancel),
        ("retry", lambda: app.jobs.retry(state="cancelled")),
        ("", cancel),
        ("prune", pruned),
    )
    for verb, change in steps:
        began = time.monotonic()
        if (changed := change()) != count:
            raise RuntimeError(f"{verb} changed {changed} of {count} jobs")
        figures[verb] = count / (time.monotonic() - began)
    done.set()
    trickler.join()
    if not stamps.wait(len(sent) + 1, producing.START_SECONDS):
        raise TimeoutError("A job of the other queue never started")
    waits = [stamps.times[number] - at for number, at in enumerate(sent, 1)]
    return figures | {"p50": statistics.median(waits) * 1000}
