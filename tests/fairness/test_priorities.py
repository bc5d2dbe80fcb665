"""Aging keeps old work moving, and never at the price of urgent work."""

import time
from statistics import median

from fairlane import Priority
from tests.fairness.runs import enqueue, runs, start_workers, started_between, wait_for_more
from tests.fleet import PATIENCE


def test_an_old_low_backlog_keeps_moving_under_high_load_and_high_jobs_do_not_wait_behind_it(fleet):
    low, high = fleet.tasks.chore, fleet.tasks.work
    enqueue(fleet, 3000, low, 0.03, priority=Priority.LOW)
    start_workers(fleet, *[("--threads", 2, "--aging", 0.1)] * 2)
    wait_for_more(fleet, 20)

    overtaken_by = []
    for _ in range(5):
        job = high.using(priority=Priority.HIGH).enqueue(0)
        enqueued = time.monotonic()
        job.result(PATIENCE)
        started = runs(fleet, kind="work")[-1].start
        overtaken_by.append(len(started_between(runs(fleet, kind="chore"), enqueued, started)))
    assert median(overtaken_by) <= 8  # each slot's job, and the one that was taken ahead for it

    enqueue(fleet, 1000, high, 0.03, priority=Priority.HIGH)
    wait_for_more(fleet, 20, task=high.name)
    since = time.monotonic()
    wait_for_more(fleet, 120, task=high.name)
    kinds = [run.data["kind"] for run in started_between(runs(fleet), since, time.monotonic())]
    assert 0.15 <= kinds.count("chore") / len(kinds) <= 0.25
