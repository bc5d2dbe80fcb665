"""Where the time goes: each process's CPU for a job, and the parts of an idle start."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from types import ModuleType

from benchmarks import cases, draining, producing, usage
from benchmarks.cases import Figures, Row
from benchmarks.catalog import SYSTEMS
from benchmarks.options import at_least
from benchmarks.stores import Store
from benchmarks.trial import Trial

CASES = ("drain", "bulk", "single", "start")
SINGLES, SAMPLES = 5000, 40
ROWS = (
    *(Row("drain", part, f"{part}, µs a job") for part in ("Elapsed", "Supervisor", "Executor", "Server")),
    *(
        Row(case, part, f"{part}, µs a job")
        for case in ("bulk", "single")
        for part in ("Elapsed", "Client", "Server")
    ),
    Row("start", "returned", "Until `enqueue` returns, p50, ms"),
    Row("start", "started", "Until the job starts, p50, ms"),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, CASES)
    parser.add_argument("--jobs", type=at_least(10), default=200_000, help="to fill and drain (%(default)s)")


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    cases.run(options, stores, ROWS, _measure, f"{options.jobs:,} no-op jobs")


def _measure(name: str, store: Store, options: argparse.Namespace) -> Figures:
    count = SINGLES if name == "single" else options.jobs
    clocks = {"Server": partial(usage.cpu_seconds, store.server.pid)} if store.server else {}
    with Trial(SYSTEMS["fairlane"], store, max(count, SAMPLES)) as trial:
        if name in ("bulk", "single"):
            clocks["Client"] = partial(trial.ask, cpu_seconds)
            fill = producing.fill_in_bulk if name == "bulk" else fill_singly
            return _each_job(clocks, partial(trial.ask, fill, count), count)
        if name == "drain":
            trial.ask(producing.pause)
            trial.ask(producing.fill_in_bulk, count)
            store.after_fill()
        with trial.worker() as pid:
            trial.wait_for_workers()
            usage.settle([pid], 5)
            if name == "start":
                return trial.ask(time_starts)
            own = clocks["Supervisor"] = partial(usage.own_cpu_seconds, pid)
            clocks["Executor"] = lambda: usage.cpu_seconds(pid) - own()
            return _each_job(clocks, partial(trial.ask, drain, count), count)


def _each_job(clocks: dict[str, Callable[[], float]], work: Callable[[], object], count: int) -> Figures:
    clocks = clocks | {"Elapsed": time.monotonic}
    before = {part: clock() for part, clock in clocks.items()}
    work()
    return {part: (clock() - before[part]) * 1e6 / count for part, clock in reversed(clocks.items())}


# These run in the client process.


def cpu_seconds(system: ModuleType) -> float:
    return time.process_time()


def fill_singly(system: ModuleType, count: int) -> None:
    for number in range(count):
        system.enqueue(number)


def drain(system: ModuleType, count: int) -> None:
    producing.resume(system)
    draining.watch_store(system, count)


def time_starts(system: ModuleType) -> Figures:
    from benchmarks.probe import stamps  # exists only in a trial's own processes

    returned, started = [], []
    for number, gap in enumerate(producing.gaps(SAMPLES)):
        time.sleep(gap)
        began = time.monotonic()
        system.enqueue(number)
        returned.append(time.monotonic() - began)
        if not stamps.wait(number + 1, producing.START_SECONDS, every=0.02):
            raise TimeoutError("A job did not start")
        started.append(stamps.times[number] - began)
    return {"returned": statistics.median(returned) * 1000, "started": statistics.median(started) * 1000}
