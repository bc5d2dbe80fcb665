"""Groups share the workers' time by weight, whatever their backlogs and the length of their jobs."""

import time

import pytest

from tests.fairness.runs import enqueue, runs, seconds_between, start_workers, started_between, wait_for_more
from tests.fleet import PATIENCE

THREE_TO_ONE = pytest.approx(3, rel=0.1)
TWO_THREADS, FOUR_THREADS = ("--threads", 2), ("--threads", 4)


def time_ratio(fleet, group, other, *, during):
    """Of the two groups' running time, from now until `during` returns."""
    since = time.monotonic()
    during()
    until = time.monotonic()
    had, other_had = (seconds_between(runs(fleet, group=each), since, until) for each in (group, other))
    print(f"time of {group} to {other}: {had / other_had:.2f}")
    return had / other_had


def test_a_small_group_is_done_long_before_a_flood_that_came_first(fleet):
    start_workers(fleet, TWO_THREADS, TWO_THREADS)
    enqueue(fleet, 10_000, fleet.tasks.work, 0.05, group="a")
    wait_for_more(fleet, 20)
    jobs = enqueue(fleet, 10, fleet.tasks.work, 0.05, group="b")
    enqueued = time.monotonic()
    for job in jobs:
        job.result(PATIENCE)
    done = max(run.end for run in runs(fleet, group="b"))
    meanwhile = len(started_between(runs(fleet, group="a"), enqueued, done))
    print(f"b was done in {done - enqueued:.2f} s, and {meanwhile} of a's started")
    assert meanwhile + len(jobs) <= 80  # what four slots start in a second


def test_weights_share_out_time_and_can_be_changed_while_workers_run(fleet):
    fleet.app.groups.set("a", weight=3)
    start_workers(fleet, FOUR_THREADS, FOUR_THREADS)
    fleet.app.enqueue_many(fleet.tasks.work.using(group=group).bind(0.03) for group in "ab" * 1500)
    wait_for_more(fleet, 50)
    assert time_ratio(fleet, "a", "b", during=lambda: wait_for_more(fleet, 350)) == THREE_TO_ONE

    fleet.app.groups.set("b", weight=9)
    wait_for_more(fleet, 150)
    assert time_ratio(fleet, "b", "a", during=lambda: wait_for_more(fleet, 350)) == THREE_TO_ONE


@pytest.mark.parametrize(("slow", "quick", "slow_jobs"), [("a", "b", 100), ("b", "a", 40)])
def test_weights_hold_when_one_groups_jobs_are_twenty_times_longer(fleet, slow, quick, slow_jobs):
    fleet.app.groups.set("a", weight=3)
    enqueue(fleet, 300, fleet.tasks.work, 0.3, group=slow)
    enqueue(fleet, 8000, fleet.tasks.work, 0.015, group=quick)
    start_workers(fleet, FOUR_THREADS, FOUR_THREADS)
    wait_for_more(fleet, 12, group=slow)
    ratio = time_ratio(fleet, "a", "b", during=lambda: wait_for_more(fleet, slow_jobs, group=slow))
    assert ratio == THREE_TO_ONE


@pytest.mark.parametrize("task", ["slotted", "brisk"], ids=["concurrency", "rate"])
def test_weights_hold_when_a_shared_quota_is_what_binds(fleet, task):
    fleet.app.groups.set("a", weight=3)
    start_workers(fleet, FOUR_THREADS, FOUR_THREADS)
    task = getattr(fleet.tasks, task)
    fleet.app.enqueue_many(task.using(group=group).bind(0.03) for group in "ab" * 500)
    wait_for_more(fleet, 70)
    assert time_ratio(fleet, "a", "b", during=lambda: wait_for_more(fleet, 320)) == THREE_TO_ONE
