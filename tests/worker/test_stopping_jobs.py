"""Timeouts and cancellation really stop a job."""

import re
import signal

import pytest

from fairlane import JobFailed
from tests.fleet import PATIENCE, is_gone, outcomes
from tests.waiting import until


def test_a_sync_timeout_kills_the_job_and_its_children_and_spares_its_neighbour(fleet):
    fleet.start()
    neighbour = fleet.tasks.hold.enqueue("gate")
    timed = fleet.tasks.hold_with_child.using(timeout=1.5)
    for job in [timed.enqueue("never", own_session) for own_session in (False, True)]:
        with pytest.raises(JobFailed, match=r"JobTimeout.*1\.5 seconds"):
            job.result(PATIENCE)
        start = fleet.wait_for("start", job)
        until(lambda start=start: is_gone(start.pid) and is_gone(start.data["child"]))
    fleet.open("gate")
    neighbour.result(PATIENCE)
    assert outcomes(neighbour) == ["succeeded"]


def test_a_coroutine_that_times_out_is_cancelled_and_its_executor_is_kept(fleet):
    fleet.start()
    neighbour = fleet.tasks.ahold.enqueue("gate")
    executor = fleet.wait_for("start").pid
    with pytest.raises(JobFailed, match="JobTimeout"):
        fleet.tasks.ahold.using(timeout=0.1).enqueue("never").result(PATIENCE)
    fleet.open("gate")
    assert neighbour.result(PATIENCE) == executor


def test_a_coroutine_that_will_not_stop_has_its_executor_replaced_at_no_cost_to_neighbours(fleet):
    worker = fleet.start()
    neighbours = [fleet.tasks.hold.enqueue("gate"), fleet.tasks.ahold.enqueue("gate")]
    executor = fleet.wait_for("start", count=2).pid
    with pytest.raises(JobFailed, match="JobTimeout"):
        fleet.tasks.ignore_cancellation.using(timeout=0.1).enqueue().result(PATIENCE)
    assert is_gone(executor)
    fleet.open("gate")
    for job in neighbours:
        job.result(PATIENCE)
        assert (outcomes(job), job.info().attempt) == (["interrupted", "succeeded"], 1)
    assert "would not stop, so its executor is being replaced" in worker.log


def test_cancelling_an_isolate_job_kills_it_and_its_children_and_frees_its_slot(fleet):
    fleet.start("--threads", 1)
    job = fleet.tasks.isolated_with_child.enqueue("never")
    start = fleet.wait_for("start")
    assert job.cancel()
    until(lambda: is_gone(start.pid) and is_gone(start.data["child"]))
    assert fleet.tasks.echo.enqueue(1).result(PATIENCE) == 1
    assert job.info().state == "cancelled"
    assert len(fleet.events("start")) == 1


def test_a_cancelled_job_that_returns_all_the_same_is_not_counted_as_a_success(fleet):
    worker = fleet.start()
    heedless = fleet.tasks.hold.enqueue("gate")
    heedful = fleet.tasks.watch_for_cancellation.enqueue()
    for job in (heedless, heedful):
        fleet.wait_for("start", job)
    heedless.cancel()
    heedful.cancel()
    # Once the later cancellation is counted, the worker has heard of both.
    until(lambda: re.search(rb'outcome="cancelled".*} 1', fleet.app.stats.prometheus()))
    fleet.open("gate")
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    total = fleet.app.stats.activity().total
    assert (total.started, total.succeeded) == (2, 0)


def test_a_plain_sync_job_sees_that_it_was_cancelled_and_its_executor_is_kept(fleet):
    fleet.start("--threads", 1)
    job = fleet.tasks.watch_for_cancellation.enqueue()
    executor = fleet.wait_for("start").pid
    job.cancel()
    fleet.wait_for("noticed")
    fleet.open("gate")
    assert fleet.tasks.hold.enqueue("gate").result(PATIENCE) == executor
    assert job.info().state == "cancelled"


def known_to_be_quick(fleet):
    """The worker then queues a task's jobs behind one another in the process that they run in."""
    for job in fleet.app.enqueue_many([fleet.tasks.timed.bind()] * 300):
        job.result(PATIENCE)
    return fleet.tasks.timed


@pytest.mark.parametrize("how", ["timeout", "cancel"])
def test_killing_a_job_neither_repeats_nor_charges_the_jobs_queued_around_it(fleet, how):
    fleet.start("--threads", 1)
    timed = known_to_be_quick(fleet)
    stuck = timed.using(timeout=0.3 if how == "timeout" else 60).bind("never")
    jobs = fleet.app.enqueue_many([*[timed.bind()] * 5, stuck, *[timed.bind()] * 5])
    executor = fleet.wait_for("start", stuck := jobs.pop(5)).pid
    if how == "cancel":
        stuck.cancel()
    assert [job.result(PATIENCE) == executor for job in jobs] == [True] * 5 + [False] * 5
    assert [(outcomes(job), len(fleet.events("start", job))) for job in jobs] == [(["succeeded"], 1)] * 10
    assert stuck.info().state == ("failed" if how == "timeout" else "cancelled")


def test_cancelling_a_queued_job_spares_the_one_that_runs_ahead_of_it(fleet):
    fleet.start("--threads", 1)
    timed = known_to_be_quick(fleet)
    ahead, queued, last = fleet.app.enqueue_many([timed.bind("gate"), timed.bind(), timed.bind()])
    executor = fleet.wait_for("start", ahead).pid
    queued.cancel()
    until(lambda: last.info().state == "ready")
    fleet.open("gate")
    assert ahead.result(PATIENCE) == executor
    last.result(PATIENCE)
    assert (outcomes(ahead), fleet.events("start", queued)) == (["succeeded"], [])


def test_a_stopping_worker_gives_back_the_jobs_queued_in_a_solo_executor(fleet):
    worker = fleet.start("--threads", 1)
    timed = known_to_be_quick(fleet)
    ahead, queued = fleet.app.enqueue_many([timed.bind("gate"), timed.bind()])
    fleet.wait_for("start", ahead)
    worker.signal(signal.SIGTERM)
    worker.wait_for_log("Stopping.")
    fleet.open("gate")
    assert worker.wait() == 0
    assert (ahead.info().state, queued.info().state, fleet.events("start", queued)) == (
        "succeeded",
        "ready",
        [],
    )


def test_a_solo_executor_over_its_memory_limit_begins_no_more_of_its_queue(fleet):
    fleet.start("--threads", 1, "--max-memory", 300)
    jobs = fleet.app.enqueue_many([known_to_be_quick(fleet).bind(None, 40)] * 16)
    assert len({job.result(PATIENCE) for job in jobs}) > 1
    assert list(map(outcomes, jobs)) == [["succeeded"]] * 16
