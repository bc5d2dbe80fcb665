"""Holds a snapshot open on PostgreSQL under load, so that vacuum can remove none of the queue's dead rows."""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

import psycopg

from soak import gauges
from soak.report import Report

_BEFORE, _AFTER, _WINDOW = 30, 90, 30
_BATCHES_A_SECOND = 20
_MOST_BACKLOG_SECONDS = 5


def run(minutes: float, rate: int) -> Report:
    report = Report(f"PostgreSQL, {rate:,} jobs a second, a snapshot held for {minutes:g} minutes")
    with (
        tempfile.TemporaryDirectory(prefix="fairlane-soak-") as name,
        gauges.running("postgres", Path(name)) as gauge,
        gauges.fleet_on(gauge.url, Path(name)) as fleet,
        ThreadPoolExecutor() as threads,
    ):
        worker, done = fleet.start(lease=30), threading.Event()
        began = time.monotonic()
        produced = threads.submit(_produce, fleet, rate, done)
        try:
            before = _watch(report, fleet, gauge, "before", _BEFORE)
            with psycopg.connect(gauge.url) as holder:
                holder.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                holder.execute("SELECT count(*) FROM pg_class")
                held = _watch(report, fleet, gauge, "held", 60 * minutes)
            after = _watch(report, fleet, gauge, "after", _AFTER)
        finally:
            done.set()
        achieved = produced.result() / (time.monotonic() - began)
        report.check(
            achieved >= 0.98 * rate, f"enqueued {produced.result():,} jobs, {achieved:,.0f} a second"
        )
        most = max(backlog for _, backlog in held + after)
        report.check(most <= _MOST_BACKLOG_SECONDS * rate, f"largest backlog: {most:,} jobs")
        usual, last = before[-1][0], after[-1][0]
        report.check(
            last <= 2 * usual + 10, f"median latency: {usual:.0f} ms before, {last:.0f} ms at the end"
        )
        report.check_workers([worker])
    return report


def _produce(fleet, rate: int, done: threading.Event) -> int:
    calls = [fleet.tasks.echo.bind("")] * max(1, rate // _BATCHES_A_SECOND)
    began, jobs = time.monotonic(), 0
    while not done.wait(began + jobs / rate - time.monotonic()):
        jobs += len(fleet.app.enqueue_many(calls))
    return jobs


def _watch(report: Report, fleet, gauge, phase: str, seconds: float) -> list[tuple[float, int]]:
    """For each window: the median milliseconds from an enqueue to its start, and the largest backlog."""
    windows, began = [], time.monotonic()
    while (start := time.monotonic()) < began + seconds:
        latencies, backlog = [], 0
        while len(latencies) < 2 or time.monotonic() < min(start + _WINDOW, began + seconds):
            sent = time.monotonic()
            probe = fleet.tasks.echo.enqueue("probe")
            if len(latencies) % 4 == 0:
                counts = fleet.app.jobs.counts()
                backlog = max(backlog, counts["ready"] + counts["running"])
            probe.result(timeout=600)
            info = probe.info()
            latencies.append(1000 * (info.started_at - info.enqueued_at).total_seconds())
            time.sleep(max(0, sent + 0.23 - time.monotonic()))
        windows.append((median(latencies), backlog))
        p95 = quantiles(latencies, n=20, method="inclusive")[-1]
        report.note(
            f"{phase:6} {time.monotonic() - began:4.0f} s: latency {median(latencies):5.0f} ms, "
            f"p95 {p95:5.0f} ms; backlog at most {backlog:7,}; "
            f"{gauge.megabytes():4.0f} MB"
        )
        print(report.lines[-1], flush=True)
    return windows
