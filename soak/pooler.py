"""Times an idle worker's answer to a job, straight on PostgreSQL and behind PgBouncer."""

import random
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from soak.gauges import fleet_on
from soak.report import Report
from tests import servers
from tests.deployments.programs import PgBouncer, running

_JOBS = 60
_MOST_MEDIAN = 250
"""Milliseconds: half of what a worker's own scan would give."""


def run() -> Report:
    report = Report(f"Median and p95 of {_JOBS} jobs, from an enqueue")
    with servers.postgres() as server:
        _time(report, "direct", server.url)
        for mode in ("session", "transaction"):
            with running(PgBouncer, target=server.port, pool_mode=mode) as bouncer:
                _time(report, f"{mode} pooling", bouncer.url)
    return report


def _time(report: Report, route: str, url: str) -> None:
    with tempfile.TemporaryDirectory(prefix="fairlane-soak-") as name, fleet_on(url, Path(name)) as fleet:
        worker, starts, results = fleet.start(lease=30), [], []
        fleet.tasks.echo.enqueue("warm").result(timeout=30)
        for _ in range(_JOBS):
            time.sleep(random.uniform(0, 0.2))  # out of step with any polling
            began = time.monotonic()
            job = fleet.tasks.echo.enqueue("")
            job.result(timeout=30)
            results.append(1000 * (time.monotonic() - began))
            info = job.info()
            starts.append(1000 * (info.started_at - info.enqueued_at).total_seconds())
        worker.stop()
    report.check(
        median(starts) < _MOST_MEDIAN, f"{route}: start {_spread(starts)}; result {_spread(results)}"
    )


def _spread(times: list[float]) -> str:
    return f"{median(times):.1f} and {quantiles(times, n=20)[-1]:.1f} ms"
