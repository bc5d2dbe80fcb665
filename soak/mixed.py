"""Runs every kind of job at a steady rate with short retention, and checks that nothing piles up."""

import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import psutil

from fairlane.engine import stats
from soak import gauges
from soak.report import Report

RETENTION = 20
_WORKERS = 2
_SAMPLES = 80
_CLEARED_WITHIN = 120
_LASTING = {"task", "limit", "lease", "receipt", "stats", "ledger"}
"""Kinds of record that belong to a task, a limit, a worker or a minute, and not to a job."""


def run(store: str, minutes: float, rounds_a_second: float) -> Report:
    with (
        tempfile.TemporaryDirectory(prefix="fairlane-soak-") as name,
        gauges.running(store, Path(name)) as gauge,
        gauges.fleet_on(gauge.url, Path(name)) as fleet,
    ):
        report = Report(f"{gauge.title}, {minutes:g} minutes")
        workers = [fleet.start(lease=30, MIX_RETENTION=str(RETENTION)) for _ in range(_WORKERS)]
        fleet.app.schedules.set("tick", fleet.tasks.tick.bind(), every=1)
        rounds, samples = _produce(fleet, workers, gauge, 60 * minutes, rounds_a_second)
        fleet.app.schedules.delete("tick")
        for measure, (values, slack) in samples.items():
            report.check_flat(measure, values, slack=slack)
        _check_cleared(report, fleet.app, gauge)
        report.check_workers(workers)
        _check_outcomes(report, fleet, rounds, 60 * minutes)
        return report


def _produce(fleet, workers, gauge, seconds: float, rounds_a_second: float):
    """Returns the rounds enqueued, and each measure's samples with the slack that it is allowed."""
    samples, slacks, began, rounds, taken = defaultdict(list), {}, time.monotonic(), 0, 0
    while (elapsed := time.monotonic() - began) < seconds:
        if elapsed >= taken * seconds / _SAMPLES:
            taken += 1
            for measure, value, slacks[measure] in _measure(workers, gauge):
                samples[measure].append(value)
        fleet.tasks.enqueue_round(rounds)
        rounds += 1
        time.sleep(max(0, began + rounds / rounds_a_second - time.monotonic()))
    return rounds, {measure: (values, slacks[measure]) for measure, values in samples.items()}


def _measure(workers, gauge):
    producer = psutil.Process()
    serving = [each for worker in workers for each in (psutil.Process(worker.pid), *worker.descendants())]
    everyone = [producer, *serving]
    return [
        ("workers' memory, MB", sum(process.memory_info().rss for process in serving) / 1e6, 0),
        ("producer's memory, MB", producer.memory_info().rss / 1e6, 0),
        ("threads", sum(process.num_threads() for process in everyone), 4),
        ("open files and sockets", sum(process.num_fds() for process in everyone), 4),
        ("connections", gauge.connections(everyone), 4),
        ("store's size, MB", gauge.megabytes(), 0.5),
        ("records", len(gauge.record_keys()), 100),
    ]


def _check_cleared(report: Report, app, gauge) -> None:
    began = time.monotonic()
    while True:
        kinds = gauges.records_by_kind(gauge)
        orphans = {kind: count for kind, count in kinds.items() if kind not in _LASTING}
        # Only the budget's ledger lasts, until its period ends.
        orphans |= {"ledger": kinds["ledger"] - 1} if kinds["ledger"] > 1 else {}
        left = gauge.job_rows() + sum(map(abs, app.jobs.counts().values()))
        if not (orphans or left) or time.monotonic() - began > _CLEARED_WITHIN:
            break
        time.sleep(2)
    waited = time.monotonic() - began
    report.check(not (orphans or left), f"{waited:.0f} s after the last job: {left} jobs, orphans {orphans}")
    report.note(f"records that remain: {dict(kinds)}")


def _check_outcomes(report: Report, fleet, rounds: int, seconds: float) -> None:
    succeeded, failed = Counter(), 0
    for (_, task), tally in stats.totals(fleet.app._runtime.store).items():
        succeeded[task] += tally.outcomes.get("succeeded", 0)
        failed += tally.outcomes.get("failed", 0)
    wrong = {
        task: succeeded[task] - rounds * each
        for task, each in fleet.tasks.SUCCESSES_IN_A_ROUND.items()
        if succeeded[task] != rounds * each
    }
    jobs = succeeded.total()
    report.check(
        not (wrong or failed) and min(succeeded["keyed"], succeeded["debounced"]) >= rounds,
        f"{jobs:,} jobs succeeded ({jobs / seconds:.0f} a second), {failed} failed; miscounted: {wrong}",
    )
    report.check(succeeded["tick"] >= 0.9 * seconds, f"{succeeded['tick']:,} ticks in {seconds:,.0f} s")
