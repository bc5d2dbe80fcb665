"""Workers that share a rate use nearly all of it, and leave room for costly jobs."""

import time
from statistics import mean

from tests.fairness.runs import enqueue, runs, spans, start_workers, started_between, wait_for_more
from tests.fleet import PATIENCE


def test_a_saturated_rate_reaches_nine_tenths_of_what_it_allows_and_no_more_than_all(fleet):
    limit = fleet.tasks.MANY_STARTS.limit
    start_workers(fleet, *[("--threads", 4)] * 3)
    enqueue(fleet, 1000, fleet.tasks.brisk, 0.01)
    fleet.wait_for("start", count=3 * limit.rate)
    taken = spans(runs(fleet), limit.rate)
    print(f"the rate was used to {limit.window / mean(taken):.1%}")
    assert min(taken) >= limit.window
    assert limit.window / mean(taken) >= 0.9


def test_a_costly_job_is_not_starved_by_cheap_ones_on_another_worker(fleet):
    # One at a time, the cheap jobs leave the window one at a time, so room for many never opens by itself.
    start_workers(fleet, ("--queue", "cheap", "--threads", 1), ("--queue", "costly"))
    enqueue(fleet, 1000, fleet.tasks.prompt, 10, queue="cheap")
    wait_for_more(fleet, 15)
    for _ in range(2):
        costly = fleet.tasks.prompt.using(queue="costly", group="costly").enqueue(100)
        enqueued = time.monotonic()
        costly.result(PATIENCE)
        started = runs(fleet, group="costly")[-1].start
        assert len(started_between(runs(fleet, group="default"), enqueued, started)) <= 20  # two windows
        wait_for_more(fleet, 5, queue="cheap")
