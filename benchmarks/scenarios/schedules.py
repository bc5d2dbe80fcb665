"""What schedules cost an idle worker, how fast a crowd of them fires, and how late a tick is."""

import argparse
import math
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import ModuleType

from benchmarks import cases, usage
from benchmarks.cases import Row
from benchmarks.catalog import SYSTEMS
from benchmarks.options import at_least
from benchmarks.producing import START_SECONDS
from benchmarks.stores import Store
from benchmarks.trial import Trial

CASES = ("plain", "dormant", "crowd", "ticks")
CPU = "Idle CPU, % of a core"
ROWS = (
    Row("plain", "cpu", CPU),
    Row("dormant", "cpu", CPU, "plain", margin=0.5),
    Row("dormant", "set", "Schedules set a second"),
    Row("crowd", "all", "From the tick until all are enqueued, s", under=3),
    Row("ticks", "p50", "From a tick to its enqueue, p50, ms"),
    Row("ticks", "max", "From a tick to its enqueue, max, ms"),
)
SETTERS = 4
FAR_SECONDS = 180 * 86400
REHEARSALS = 500


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, CASES)
    add = parser.add_argument
    add("--schedules", type=at_least(1), default=100_000, help="schedules far in the future (%(default)s)")
    add("--jobs", type=at_least(1), default=10_000, help="schedules that fall due at once (%(default)s)")
    add("--samples", type=at_least(1), default=5, help="ticks to time, a second apart (%(default)s)")
    add("--seconds", type=at_least(1), default=4, help="how long to watch an idle worker (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    heading = f"{options.schedules:,} dormant schedules, or a crowd of {options.jobs:,}"
    cases.run(options, stores, ROWS, _measure, heading)


def _measure(name: str, store: Store, options: argparse.Namespace) -> cases.Figures:
    figures = {}
    with Trial(SYSTEMS["fairlane"], store, 1, tasks="ticking") as trial:
        if name == "dormant":
            figures["set"] = trial.ask(set_dormant, options.schedules)
            store.after_fill()
        with trial.worker() as pid:
            trial.wait_for_workers()
            if name == "crowd":
                return {"all": trial.ask(time_crowd, options.jobs)}
            if name == "ticks":
                late = trial.ask(time_ticks, options.samples)
                return {"p50": statistics.median(late) * 1000, "max": max(late) * 1000}
            usage.settle([pid], 10)
            return figures | {"cpu": usage.cpu_percent(pid, options.seconds)}


# These run in the client process.


def set_dormant(system: ModuleType, count: int) -> float:
    """Returns how many were set a second."""
    start = time.time()
    _set_all(system, [start + FAR_SECONDS + number for number in range(count)])
    return count / (time.time() - start)


def time_crowd(system: ModuleType, count: int) -> float:
    """The tick is put far enough ahead to set every schedule, going by the pace of a few."""
    pace = set_dormant(system, min(count, REHEARSALS))
    tick = math.ceil(time.time() + 1.5 * count / pace + 2)
    _set_all(system, [tick] * count)
    if time.time() > tick - 0.1:
        raise TimeoutError("The tick came before every schedule was set")
    if (next_run := system.app.schedules.get("schedule-0").next_run).timestamp() != tick:
        raise RuntimeError(f"{_cron(tick)} falls due at {next_run}, which is not the tick")
    time.sleep(max(0, tick - time.time()))
    while sum(system.app.jobs.counts().values()) < count:
        if time.time() > tick + START_SECONDS:
            return math.inf
        time.sleep(0.02)
    late = time.time() - tick
    _wait_for_successes(system, count)
    if (made := sum(system.app.jobs.counts().values())) != count:
        raise RuntimeError(f"{count} schedules made {made} jobs")
    return late


def time_ticks(system: ModuleType, count: int) -> list[float]:
    """Each job returns its tick. The first is left out, as it may fall due before the worker knows of it."""
    [task] = system.tasks
    system.app.schedules.set("each-second", task.bind(), every=1, overlap="allow")
    time.sleep(count + 1.5)
    _wait_for_successes(system, count + 1)
    jobs = sorted(system.app.jobs.list(state="succeeded"), key=lambda info: info.enqueued_at)
    return [
        info.enqueued_at.timestamp() - system.app.job(info.id).result(timeout=START_SECONDS)
        for info in jobs[1 : count + 1]
    ]


def _set_all(system: ModuleType, ticks: list[float]) -> None:
    """From several threads, since each call waits for a commit."""

    def set_share(first: int) -> None:
        for number in range(first, len(ticks), SETTERS):
            system.app.schedules.set(f"schedule-{number}", system.job.bind(0), cron=_cron(ticks[number]))

    with ThreadPoolExecutor(SETTERS) as pool:
        list(pool.map(set_share, range(SETTERS)))


def _cron(tick: float) -> str:
    """That second of every year, in UTC."""
    at = datetime.fromtimestamp(tick, UTC)
    return f"{at.second} {at.minute} {at.hour} {at.day} {at.month} *"


def _wait_for_successes(system: ModuleType, count: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while (succeeded := system.succeeded()) < count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"Only {succeeded} of {count} scheduled jobs succeeded")
        time.sleep(0.1)
