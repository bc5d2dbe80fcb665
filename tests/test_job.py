"""One job's handle: its result, its info, and rescheduling it."""

import threading
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

import pytest

from fairlane import Fail, InvalidOption, JobNotFound, Priority


@pytest.fixture
def echo(app):
    return app.task(lambda value=None: value, name="echo")


def test_a_job_is_found_again_by_its_id(app, echo):
    job = echo.enqueue()
    assert str(UUID(job.id)) == job.id
    assert {job, app.job(job.id), echo.job(job.id.upper())} == {job}
    assert job != echo.enqueue()


def test_an_unknown_id_is_not_found(app):
    for id in (str(uuid4()), "17", "", None):
        with pytest.raises(JobNotFound, match="There is no job"):
            app.job(id)


def test_waiting_for_a_result_times_out_and_leaves_the_job_alone(echo):
    job = echo.enqueue()
    for timeout in (0, timedelta(milliseconds=10)):
        with pytest.raises(TimeoutError, match="still ready"):
            job.result(timeout)
    assert job.info().state == "ready"


def test_falsy_results_are_kept_apart(app, echo):
    values = [None, 0, False, "", b"", [], {}, ()]
    jobs = [echo.enqueue(value) for value in values]
    app.run(burst=True)
    assert [repr(job.result(0)) for job in jobs] == list(map(repr, values))


def test_info_follows_the_job_through_its_life(app):
    started, finish = threading.Event(), threading.Event()

    @app.task
    def hold():
        started.set()
        finish.wait(30)

    job = hold.enqueue()
    ready = job.info()
    with app.worker():
        assert started.wait(30)
        running = job.info()
        finish.set()
    done = job.info()

    assert (ready.id, ready.task, ready.state, ready.attempt) == (job.id, hold.name, "ready", 0)
    assert (ready.history, ready.started_at, ready.finished_at) == ([], None, None)
    assert (running.state, running.attempt, running.finished_at) == ("running", 1, None)
    assert (done.state, done.attempt, done.error) == ("succeeded", 1, None)
    assert [(run.attempt, run.outcome) for run in done.history] == [(1, "succeeded")]
    assert done.enqueued_at <= running.started_at <= done.finished_at
    assert abs(done.started_at - datetime.now(UTC)) < timedelta(minutes=5)


def test_rescheduling_moves_a_job_between_scheduled_and_ready(app, echo):
    later = datetime.now(UTC) + timedelta(days=1)
    postponed, hastened = echo.enqueue(), echo.using(delay=3600).enqueue("soon")
    assert postponed.reschedule(run_at=later)
    assert hastened.reschedule(delay=0)
    app.run(burst=True)
    assert (postponed.info().state, postponed.info().run_at) == ("scheduled", later)
    assert hastened.result(0) == "soon"


def test_a_new_priority_reorders_a_job_and_keeps_its_due_time(app):
    ran = []
    note = app.task(lambda name: ran.append(name), name="note")
    note.enqueue("first")
    later = note.using(delay=3600).enqueue("later")
    due = later.info().run_at
    assert note.enqueue("urgent").reschedule(priority=Priority.HIGH)
    assert later.reschedule(priority=Priority.HIGH)
    app.run(burst=True, threads=1)
    assert ran == ["urgent", "first"]
    assert (later.info().priority, later.info().run_at) == (50, due)


def test_a_bad_rescheduling_is_refused(echo):
    job, now = echo.enqueue(), datetime.now(UTC)
    for options in ({}, {"priority": 101}, {"run_at": datetime.now()}, {"run_at": now, "delay": 1}):
        with pytest.raises(InvalidOption):
            job.reschedule(**options)


def test_verbs_that_do_not_apply_to_a_jobs_state_change_nothing(app, echo):
    @app.task
    def refuse():
        raise Fail("no")

    succeeded, failed = echo.enqueue(1), refuse.enqueue()
    assert not succeeded.retry()
    app.run(burst=True)
    assert not any([succeeded.retry(), succeeded.cancel(), succeeded.reschedule(delay=1), failed.cancel()])
    assert (succeeded.result(0), failed.info().state) == (1, "failed")


def test_a_deleted_job_is_gone(app, echo):
    job = echo.enqueue()
    assert job.delete()
    for verb in (job.info, job.result, job.cancel, job.delete):
        with pytest.raises(JobNotFound):
            verb()
    assert not any(app.jobs.counts().values())
