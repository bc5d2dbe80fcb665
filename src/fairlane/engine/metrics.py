"""Prometheus metrics. Every name is here. Labels are queues, tasks and fixed words, and never groups."""

from collections import Counter
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from fairlane.engine import census, leases, obstacles
from fairlane.errors import MissingExtra
from fairlane.model.explanation import Reason
from fairlane.model.lane import LaneFilter
from fairlane.model.state import READY, STATES
from fairlane.model.stats import OTHER, OUTCOMES, STEPS_PER_DECADE, Histogram, Tallies
from fairlane.registry import Registry
from fairlane.store import Store

try:
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
except ImportError as error:
    raise MissingExtra.of("Exporting metrics", "prometheus", error) from error

MOST_QUEUES = 100
_BLOCKED = (Reason.QUOTA, Reason.BUDGET, Reason.PAUSED, Reason.NO_WORKER)
_BOUNDS = range(-3 * STEPS_PER_DECADE, 4 * STEPS_PER_DECADE + 1, STEPS_PER_DECADE // 2)
"""Two to a decade, from a millisecond to nearly three hours."""


def exposition(store: Store, registry: Registry, tallies: Tallies) -> bytes:
    families = [*_gauges(store, registry), *_counters(tallies)]
    source: Any = SimpleNamespace(collect=lambda: families)
    return generate_latest(source)


def _gauges(store: Store, registry: Registry) -> Iterator[Metric]:
    totals = store.totals()
    queues = sorted({total.queue for total in totals} | set(census.known_queues(store, registry)))
    named = {queue: queue if at < MOST_QUEUES else OTHER for at, queue in enumerate(queues)}
    jobs = Counter({(queue, state): 0 for queue in named.values() for state in STATES})
    for total in totals:
        jobs[named[total.queue], STATES[total.state]] += total.jobs
    yield _gauge("fairlane_jobs", "Jobs in the store.", ["queue", "state"], jobs.items())
    backlog = (((queue,), count) for (queue, state), count in jobs.items() if state == STATES[READY])
    yield _gauge("fairlane_backlog", "Jobs that are due and have not started.", ["queue"], backlog)
    ages = dict.fromkeys(named.values(), 0.0)
    for queue, age in census.oldest_ready(store, LaneFilter()).items():
        ages[named.get(queue, OTHER)] = max(age, ages.get(named.get(queue, OTHER), 0))
    oldest = (((queue,), age) for queue, age in ages.items())
    yield _gauge(
        "fairlane_oldest_job_age_seconds", "How long the oldest due job has waited.", ["queue"], oldest
    )
    blocked = Counter({(queue, reason): 0 for queue in named.values() for reason in _BLOCKED})
    for obstacle in obstacles.survey(store, registry).obstacles:
        blocked[named.get(obstacle.queue, OTHER), obstacle.reason] += obstacle.jobs
    yield _gauge("fairlane_blocked_jobs", "Due jobs that cannot start.", ["queue", "reason"], blocked.items())
    yield _gauge("fairlane_workers", "Live workers.", [], [((), len(leases.live_profiles(store)))])


def _counters(tallies: Tallies) -> Iterator[Metric]:
    labels = ["queue", "task"]
    starts = CounterMetricFamily("fairlane_starts", "Runs that have begun.", labels=labels)
    outcomes = CounterMetricFamily("fairlane_outcomes", "Runs that have ended.", labels=[*labels, "outcome"])
    waits = HistogramMetricFamily("fairlane_wait_seconds", "From falling due to starting.", labels=labels)
    runs = HistogramMetricFamily("fairlane_run_seconds", "How long runs took.", labels=labels)
    for pair, tally in tallies.items():
        starts.add_metric(pair, tally.started)
        for outcome in OUTCOMES:
            outcomes.add_metric([*pair, outcome], tally.outcomes.get(outcome, 0))
        for family, histogram in ((waits, tally.wait), (runs, tally.run)):
            family.add_metric(pair, _buckets(histogram), histogram.seconds)
    yield from (starts, outcomes, waits, runs)


def _gauge(
    name: str, help: str, labels: list[str], samples: Iterable[tuple[tuple[str, ...], float]]
) -> Metric:
    family = GaugeMetricFamily(name, help, labels=labels)
    for values, number in samples:
        family.add_metric(list(map(str, values)), number)
    return family


def _buckets(histogram: Histogram) -> list[tuple[str, float]]:
    def up_to(bound: float) -> int:
        return sum(count for step, count in histogram.steps.items() if step <= bound)

    bounds = [(str(float(f"{10 ** (bound / STEPS_PER_DECADE):.3g}")), up_to(bound)) for bound in _BOUNDS]
    return [*bounds, ("+Inf", up_to(float("inf")))]
