"""Database connections around jobs. The database is PostgreSQL."""

import asyncio

import pytest
from asgiref.sync import sync_to_async
from django.db import connection, transaction

from fairlane import Retry
from fairlane.contrib.django import app
from tests.waiting import until


def ask(statement, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchone()[0]


def is_gone(session):
    return not ask("SELECT count(*) FROM pg_stat_activity WHERE pid = %s", session)


@app.task(retry=Retry(attempts=1))
def session(leave_open: bool = False) -> int:
    if leave_open:
        transaction.atomic().__enter__()
    return ask("SELECT pg_backend_pid()")


@app.task(retry=Retry(attempts=1))
async def async_session() -> int:
    return await sync_to_async(session)()


@pytest.fixture
def persistent(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", None)
    monkeypatch.setitem(connection.settings_dict, "CONN_HEALTH_CHECKS", True)


@pytest.mark.parametrize("task", [session, async_session])
def test_a_job_leaves_no_connection_behind(task):
    with app.worker():
        pid = task.enqueue().result(30)
        until(lambda: is_gone(pid))


def test_a_persistent_connection_is_reused(persistent):
    with app.worker(threads=1):
        assert session.enqueue().result(30) == session.enqueue().result(30)


@pytest.mark.parametrize("task", [session, async_session])
def test_a_connection_that_died_between_jobs_fails_no_job(task, persistent):
    with app.worker(threads=1):
        pid = task.enqueue().result(30)
        ask("SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE pid = %s", pid)
        until(lambda: is_gone(pid))
        assert task.enqueue().result(30) != pid


def test_a_transaction_that_a_job_leaves_open_does_not_reach_the_next(persistent):
    with app.worker(threads=1):
        assert session.enqueue(leave_open=True).result(30) != session.enqueue().result(30)


def test_async_jobs_that_run_together_do_not_share_or_close_each_others_connection():
    both = asyncio.Barrier(2)

    @app.task(retry=Retry(attempts=1))
    async def meet() -> int:
        pid = await async_session()
        await both.wait()
        assert pid == await async_session()
        return pid

    jobs = app.enqueue_many([meet.bind(), meet.bind()])
    app.run(burst=True)
    assert len({job.result(0) for job in jobs}) == 2
