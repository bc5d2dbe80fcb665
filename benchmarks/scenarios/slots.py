"""Jobs that do something: how busy they keep their slots, how many can sleep at once, and two processes."""

import argparse
from types import ModuleType

from benchmarks import cases, draining
from benchmarks.cases import Figures, Row
from benchmarks.scenarios.paths import FAIRLANE, fill
from benchmarks.stores import Store
from benchmarks.trial import Trial

THREADS, SLEEPERS, CPU_JOBS, SECONDS = 8, 5000, 200, 2
ROWS = (
    *(
        Row(f"sleep-{ms}", "idle", f"Idle share of 8 slots, jobs of {ms} ms, %", under=5)
        for ms in (1, 10, 100)
    ),
    Row("coroutines", "seconds", "Until 5,000 sleeping coroutines have all started, s", under=30),
    Row("cpu-1", "drain", "CPU-bound jobs/s, one process"),
    Row("cpu-2", "drain", "CPU-bound jobs/s, two processes", "cpu-1", least=1.8),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    cases.add_options(parser, [row.case for row in ROWS])


def run(options: argparse.Namespace, stores: list[Store]) -> None:
    cases.run(options, stores, ROWS, _measure, "One worker")


def _measure(name: str, store: Store, options: argparse.Namespace) -> Figures:
    kind, _, size = name.partition("-")
    count = (
        SLEEPERS
        if kind == "coroutines"
        else CPU_JOBS
        if kind == "cpu"
        else SECONDS * THREADS * 1000 // int(size)
    )
    with Trial(FAIRLANE, store, count, tasks=name) as trial:
        trial.ask(fill, count, 0)
        if kind == "cpu":
            return {"drain": draining.until_succeeded(trial, count, "--processes", size)["drain"]}
        if kind == "sleep":
            draining.until_succeeded(trial, count)
            starts = trial.stamps.started(count)
            busy = trial.ask(time_in_jobs)
            return {"idle": 100 * (1 - busy / (THREADS * (max(starts) - min(starts) + busy / count)))}
        with trial.worker("--coroutines", str(count)):
            if not trial.stamps.wait(count, 30):
                return {"seconds": float("inf")}
        return {"seconds": max(starts := trial.stamps.started(count)) - min(starts)}


def time_in_jobs(system: ModuleType) -> float:
    """Runs in the client process. Each job's result is the time that it took."""
    return sum(system.job.job(info.id).result(0) for info in system.app.jobs.list(state="succeeded"))
