"""Jobs that fail: retries, dead letters, history, `Fail`, `Snooze` and timeouts."""

import asyncio
from datetime import timedelta

import pytest

from fairlane import Fail, JobFailed, Retry, Snooze, current

TWICE = Retry(attempts=2, backoff=0)


def outcomes(job):
    return [(run.attempt, run.outcome) for run in job.info().history]


def broken():
    raise OSError(f"attempt {current().attempt}")


def test_a_job_is_retried_until_it_succeeds_and_its_history_keeps_each_traceback(app):
    @app.task(retry=Retry(backoff=0.01))
    def flaky() -> str:
        return "done" if current().attempt == 3 else broken()

    job = flaky.enqueue()
    app.run(burst=True)
    info = job.info()
    assert (job.result(0), info.attempt, info.error) == ("done", 3, None)
    assert outcomes(job) == [(1, "failed"), (2, "failed"), (3, "succeeded")]
    for run in info.history[:2]:
        assert str(run.error) == f"OSError: attempt {run.attempt}"
        assert "in flaky" in run.traceback and "in broken" in run.traceback


def test_a_dead_letter_gets_its_full_attempts_again_when_it_is_retried(app):
    job = app.task(broken, retry=TWICE).enqueue()
    app.run(burst=True)
    with pytest.raises(JobFailed, match="OSError: attempt 2") as raised:
        job.result(0)
    assert (raised.value.job_id, raised.value.error) == (job.id, job.info().error)

    assert job.retry()
    app.run(burst=True)
    assert outcomes(job) == [(attempt, "failed") for attempt in (1, 2, 3, 4)]


def test_a_job_that_is_backing_off_is_scheduled_and_shows_its_error(app):
    job = app.task(broken, retry=Retry(backoff=1000)).enqueue()
    app.run(burst=True)
    info = job.info()
    assert (info.state, info.attempt, info.error.type) == ("scheduled", 1, "OSError")
    assert 749 < (info.run_at - info.history[0].ended_at).total_seconds() < 1030


def test_a_retry_ranks_ahead_of_jobs_that_were_already_waiting(app):
    task = app.task(broken, retry=Retry(backoff=1000))
    retried = task.enqueue()
    app.run(burst=True)
    due = retried.info().run_at
    older = task.using(run_at=due - timedelta(seconds=30)).enqueue()
    much_older = task.using(run_at=due - timedelta(seconds=90)).enqueue()
    assert [info.id for info in app.jobs.list()] == [much_older.id, retried.id, older.id]


def test_only_the_chosen_exceptions_are_retried(app):
    @app.task(retry=Retry(attempts=2, backoff=0, on=OSError, except_on=PermissionError))
    def raises(which: int):
        raise (ConnectionError, PermissionError, ValueError)[which]

    jobs = [raises.enqueue(which) for which in range(3)]
    app.run(burst=True)
    assert [job.info().attempt for job in jobs] == [2, 1, 1]


def test_the_tasks_policy_follows_the_worker_and_the_jobs_own_is_stored(app):
    task = app.task(broken, retry=Retry(attempts=1))
    plain, own = task.enqueue(), task.using(retry=TWICE).enqueue()
    app.task(broken, retry=Retry(attempts=3, backoff=0))
    app.run(burst=True)
    assert (plain.info().attempt, own.info().attempt) == (3, 2)


def test_fail_ends_a_job_without_a_retry(app):
    @app.task
    def refuse():
        raise Fail("no such account")

    job = refuse.enqueue()
    app.run(burst=True)
    assert (job.info().state, job.info().error.message) == ("failed", "no such account")
    assert outcomes(job) == [(1, "failed")]


def test_snoozing_costs_no_attempt(app):
    delays = [0, 0.01, timedelta(hours=1)]

    @app.task(retry=Retry(attempts=1))
    async def poll():
        raise Snooze(delays.pop(0))

    job = poll.enqueue()
    app.run(burst=True)
    info = job.info()
    assert (info.state, info.attempt, info.error) == ("scheduled", 0, None)
    assert outcomes(job) == [(1, "snoozed")] * 3
    assert info.run_at >= info.enqueued_at + timedelta(hours=1)


def test_on_failure_is_enqueued_once_in_the_jobs_group_when_it_fails_for_good(app):
    alert = app.task(lambda job_id: job_id, name="alert", queue="alerts")

    @app.task(retry=TWICE, on_failure=alert)
    def work(failures: int):
        if current().attempt <= failures:
            broken()

    failed = work.using(group="acme").enqueue(2)
    work.enqueue(1)
    work.enqueue(2).cancel()
    app.run(burst=True)
    [info] = app.jobs.list(task=alert)
    assert (info.queue, info.group, alert.job(info.id).result(0)) == ("alerts", "acme", failed.id)


def test_an_async_job_that_outruns_its_timeout_is_stopped_and_counts_as_failed(app):
    unwound = []

    @app.task(timeout=0.05, retry=TWICE)
    async def hang(swallow: bool):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            unwound.append(swallow)
            if not swallow:
                raise
        return "too late"

    jobs = [hang.enqueue(False), hang.using(timeout=0.02).enqueue(True)]
    app.run(burst=True)
    assert sorted(unwound) == [False, False, True, True]
    for job, seconds in zip(jobs, (0.05, 0.02), strict=True):
        assert outcomes(job) == [(1, "failed"), (2, "failed")]
        with pytest.raises(JobFailed, match=f"JobTimeout: .* {seconds} seconds"):
            job.result(0)
    assert "in hang" in jobs[0].info().error.traceback
