"""Cancelling a job in each state."""

import asyncio
import threading

import pytest

from fairlane import JobCancelled, current
from tests.waiting import until


def test_a_cancelled_job_that_had_not_started_never_runs(app):
    ran = []
    note = app.task(lambda: ran.append(1), name="note")
    jobs = [note.enqueue(), note.using(delay=1).enqueue()]
    assert [job.cancel() for job in jobs * 2] == [True, True, False, False]
    app.run(burst=True)
    assert not ran
    for job in jobs:
        with pytest.raises(JobCancelled, match="on request"):
            job.result(0)


@pytest.mark.parametrize("verb", ["cancel", "delete"])
def test_running_jobs_are_told_to_stop_and_their_results_are_dropped(app, store, verb):
    started, stopped = set(), set()

    @app.task
    def watch() -> str:
        started.add("sync")
        until(lambda: current().cancelled)
        stopped.add("sync")
        return "late"

    @app.task
    async def hang() -> None:
        started.add("async")
        try:
            await asyncio.Event().wait()
        finally:
            stopped.add("async")

    jobs = [watch.enqueue(), hang.enqueue()]
    with app.worker():
        until(lambda: len(started) == 2)
        assert all(getattr(job, verb)() for job in jobs)
        until(lambda: len(stopped) == 2 and not any(store.list_records("stop/")))
    left = [(info.state, [run.outcome for run in info.history]) for info in app.jobs.list()]
    assert left == ([("cancelled", ["cancelled"])] * 2 if verb == "cancel" else [])


def test_a_job_retried_after_a_cancel_waits_for_its_cancelled_run_to_end(app):
    events, finish = [], threading.Event()
    noop = app.task(lambda: None, name="noop")

    @app.task
    def oblivious() -> int:
        events.append("start")
        finish.wait(30)
        events.append("end")
        return len(events)

    job = oblivious.enqueue()
    with app.worker():
        until(lambda: events)
        for _ in range(2):
            assert job.cancel() and job.retry()
            assert job.info().state == "waiting"
        noop.enqueue().result(30)
        assert events == ["start"]
        finish.set()
        assert job.result(30) == 4
    assert events == ["start", "end", "start", "end"]


def test_a_job_may_cancel_itself(app):
    job = app.task(lambda: app.job(current().id).cancel(), name="quit").enqueue()
    app.run(burst=True)
    assert job.info().state == "cancelled"
    assert job.retry()
    assert job.info().state == "ready"
