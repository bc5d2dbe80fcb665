"""Keys, backlogs, savepoints and cancellation inside a transaction."""

import asyncio
import sqlite3
from contextlib import closing, suppress

import aiosqlite
import pytest

from fairlane import BacklogFull, DuplicateJob
from tests.transactions.callers import path_of

on_sqlite = pytest.mark.parametrize("store_kind", ["sqlite"])


def test_a_refused_duplicate_leaves_the_transaction_usable(app, ship, orders, caller):
    keyed = ship.using(idempotency_key="k")
    first = keyed.enqueue()
    caller.execute(orders.insert)
    with pytest.raises(DuplicateJob):
        caller.enqueue_many(app, [ship.bind(), keyed.using(on_duplicate="no_reuse").bind()])
    assert caller.enqueue(keyed) == first
    caller.commit()
    assert (orders.count(), app.jobs.counts()["ready"]) == (1, 1)


def test_a_rollback_frees_the_key(ship, caller):
    keyed = ship.using(idempotency_key="k")
    caller.enqueue(keyed)
    caller.rollback()
    assert keyed.enqueue().created


def test_a_full_backlog_refuses_the_job_and_leaves_the_transaction_usable(app, ship, orders, caller):
    app.groups.set("acme", max_backlog=2)
    ship.using(group="acme").enqueue()
    caller.execute(orders.insert)
    with pytest.raises(BacklogFull):
        caller.enqueue_many(app, [ship.using(group="acme").bind()] * 2)
    caller.enqueue(ship.using(group="acme"))
    caller.commit()
    assert (orders.count(), app.jobs.counts()["ready"]) == (1, 2)


def test_a_job_goes_with_the_callers_savepoint(app, ship, caller):
    kept = caller.enqueue(ship)
    caller.execute("SAVEPOINT mine")
    caller.enqueue(ship)
    caller.execute("ROLLBACK TO mine")
    caller.commit()
    assert [job.id for job in app.jobs.list()] == [kept.id]


def test_thousands_of_jobs_join_one_transaction(app, ship, caller):
    calls = [ship.bind(str(number)) for number in range(6000)]
    caller.enqueue_many(app, calls)
    caller.rollback()
    assert caller.enqueue_many(app, []) == []
    caller.enqueue_many(app, calls)
    caller.commit()
    assert app.jobs.counts()["ready"] == 6000


def test_outside_a_transaction_the_job_commits_at_once_like_any_statement(ship, caller, store_kind):
    if store_kind == "sqlite":
        caller.connection.isolation_level = None
    else:
        caller.connection.autocommit = True
    assert caller.enqueue(ship).info().state == "ready"


@on_sqlite
def test_the_store_opens_after_its_first_use_was_rolled_back(app, ship, caller):
    caller.enqueue(ship)
    caller.rollback()
    ship.enqueue()
    assert app.jobs.counts()["ready"] == 1


@on_sqlite
def test_a_write_that_fails_half_way_leaves_nothing_to_commit(app, ship, orders, caller, namespace):
    ship.enqueue()
    caller.execute(
        f'CREATE TEMP TRIGGER fault BEFORE INSERT ON "fairlane/{namespace}/counts" '
        "BEGIN SELECT raise(ABORT, 'made to fail'); END"
    )
    caller.execute(orders.insert)
    with pytest.raises(sqlite3.Error, match="made to fail"):
        caller.enqueue(ship)
    caller.commit()
    assert (orders.count(), len(list(app.jobs.list()))) == (1, 1)


@on_sqlite
def test_an_enqueue_waits_for_the_write_lock_in_a_deferred_transaction(ship, url):
    ship.enqueue()

    async def enqueue(holder):
        async with aiosqlite.connect(path_of(url), isolation_level=None, timeout=30) as connection:
            await connection.execute("BEGIN")
            asyncio.get_running_loop().call_later(0.2, holder.commit)
            job = await ship.using(connection=connection).aenqueue()
            await connection.commit()
        return job

    with closing(sqlite3.connect(path_of(url))) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert asyncio.run(enqueue(holder)).info().state == "ready"


@on_sqlite
def test_an_enqueue_that_is_cancelled_at_any_statement_is_whole_or_absent(app, ship, url):
    ship.enqueue()

    async def is_cancelled_at(connection, step):
        loop, seen = asyncio.get_running_loop(), []

        def trace(statement):
            seen.append(statement)
            if len(seen) == step:
                loop.call_soon_threadsafe(task.cancel)

        await connection.set_trace_callback(trace)
        task = asyncio.create_task(ship.using(connection=connection, idempotency_key=str(step)).aenqueue())
        with suppress(asyncio.CancelledError):
            await task
        await connection.commit()
        return task.cancelled()

    async def cancel_at_each_step():
        async with aiosqlite.connect(path_of(url)) as connection:
            step = 1
            while await is_cancelled_at(connection, step):
                step += 1
            return step

    steps = asyncio.run(cancel_at_each_step())
    jobs = len(list(app.jobs.list()))
    assert app.jobs.counts()["ready"] == jobs < steps - 3
    held = [not ship.using(idempotency_key=str(step + 1)).enqueue().created for step in range(steps)]
    assert sum(held) == jobs - 1
