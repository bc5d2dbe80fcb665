"""Jobs that are not started in time."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from fairlane import App, JobCancelled, Retry
from fairlane.engine.expire import fire_timers
from fairlane.model.time import SECOND
from fairlane.registry import Registry
from tests.waiting import until

PAST = datetime(2020, 1, 1, tzinfo=UTC)


def test_a_job_that_was_not_started_in_time_is_cancelled_with_that_reason(app, store):
    ran = []
    note = app.task(lambda name: ran.append(name), name="note")
    brief = app.task(lambda name: ran.append(name), name="brief", expires=1e-6)
    expired = [note.using(expires=PAST).enqueue("instant"), brief.enqueue("the task's duration")]
    brief.using(expires=timedelta(hours=1)).enqueue("in time")
    app.run(burst=True)
    assert ran == ["in time"]
    for job in expired:
        with pytest.raises(JobCancelled, match="expired"):
            job.result(0)
    assert list(store.list_records("expiry/")) == []


def test_any_worker_expires_jobs_that_it_would_not_take(app, url, namespace):
    unserved = app.task(lambda: None, name="unserved", expires=1e-6)
    jobs = [unserved.enqueue(), unserved.using(delay=3600, expires=PAST).enqueue()]
    patient = unserved.using(expires=3600).enqueue()
    with closing(App(url, namespace=namespace)) as other:
        other.task(lambda: None, name="other")
        with other.worker():
            until(lambda: app.jobs.counts()["cancelled"] == 2)
    assert all("expired" in job.info().error.message for job in jobs)
    assert patient.info().state == "ready"


def test_a_job_that_started_in_time_still_awaits_its_retry_after_its_expiry(app, store):
    broken = app.task(lambda: 1 / 0, name="broken", retry=Retry(backoff=3600)).using(expires=600)
    started, unstarted = broken.enqueue(), broken.using(delay=300).enqueue()
    app.run(burst=True)
    later = store.now() + 601 * SECOND
    store.now = lambda: later
    list(fire_timers(store, Registry()))
    assert (started.info().state, unstarted.info().state) == ("scheduled", "cancelled")


def test_retrying_an_expired_job_runs_it(app):
    job = app.task(lambda: "ran", name="late", expires=PAST).enqueue()
    app.run(burst=True)
    assert job.retry()
    app.run(burst=True)
    assert job.result(0) == "ran"


def test_a_deploy_that_gives_a_task_longer_spares_its_waiting_jobs(app, url, namespace):
    def work():
        return "ran"

    job = app.task(work, expires=1e-6).enqueue()
    with closing(App(url, namespace=namespace)) as deployed:
        deployed.task(work, expires=3600)
        deployed.run(burst=True)
    assert job.result(0) == "ran"
