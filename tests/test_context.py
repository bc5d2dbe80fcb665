"""What a running job sees, and what it must not."""

import asyncio
import threading
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta

import pytest

from fairlane import JobFailed, NotInJob, Progress, Retry, current
from tests.waiting import until


def test_there_is_no_context_outside_a_job():
    with pytest.raises(NotInJob):
        current()


def test_a_job_sees_its_own_facts(app):
    @app.task
    def look():
        ctx = current()
        return ctx.id, ctx.group, ctx.attempt, ctx.scheduled_for, ctx.cancelled

    past = datetime.now(UTC) - timedelta(days=1)
    late, plain = look.using(group="acme", run_at=past).enqueue(), look.enqueue()
    app.run(burst=True)
    assert late.result(0) == (late.id, "acme", 1, past, False)
    assert plain.result(0) == (plain.id, "default", 1, plain.info().enqueued_at, False)


def test_a_job_enqueued_by_a_job_inherits_its_group(app):
    child = app.task(lambda: None, name="child")

    @app.task
    def parent():
        child.enqueue()
        app.enqueue("child")
        child.using(group="chosen").enqueue()

    @app.task
    async def async_parent():
        await child.aenqueue()
        await app.aenqueue_many([child.bind()])

    parent.using(group="acme").enqueue()
    async_parent.using(group="zeta").enqueue()
    app.run(burst=True)
    child.enqueue()
    groups = sorted(info.group for info in app.jobs.list(task=child))
    assert groups == ["acme", "acme", "chosen", "default", "zeta", "zeta"]


def test_context_variables_reach_a_job_neither_from_other_jobs_nor_from_the_caller(app):
    tenant = ContextVar("tenant", default="nobody")

    @app.task
    def swap() -> str:
        seen = tenant.get()
        tenant.set("an earlier job")
        return seen

    @app.task
    async def async_swap() -> str:
        return swap()

    async def main():
        tenant.set("the caller")
        async with app.worker(threads=1, coroutines=1):
            return {await job.aresult(30) for job in jobs}

    jobs = app.enqueue_many([swap.bind(), async_swap.bind()] * 20)
    assert asyncio.run(main()) == {"nobody"}


def test_progress_shows_while_the_job_runs_and_the_last_report_is_kept(app, store):
    finish = threading.Event()

    @app.task
    def copy():
        current().progress(1, 3, "first\0")
        finish.wait(30)
        current().progress(3, 3)

    job = copy.enqueue()
    with app.worker():
        assert until(lambda: job.info().progress) == Progress(1, 3, r"first\x00")
        assert [info.progress.done for info in app.jobs.list(state="running")] == [1]
        finish.set()
    assert job.info().progress == Progress(3, 3)
    assert list(store.list_records("progress/")) == []


def test_progress_that_is_not_a_number_fails_the_job_readably(app):
    report = app.task(lambda done: current().progress(done), name="report", retry=Retry(attempts=1))
    jobs = [report.enqueue(done) for done in (float("nan"), "half", 2**70, 10**400)]
    app.run(burst=True)
    for job in jobs:
        with pytest.raises(JobFailed, match="progress takes finite numbers"):
            job.result(0)
