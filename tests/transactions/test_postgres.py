"""Transactions that overlap on PostgreSQL, and callers' isolation levels, roles and settings."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from fairlane.engine import duplicates
from tests.waiting import until

pytestmark = pytest.mark.parametrize("store_kind", ["postgres"])
snapshots = pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])


def waiting_for_locks(server):
    return int(server.sql("SELECT count(*) FROM pg_locks WHERE NOT granted"))


def test_32_transactions_each_hold_a_row_and_a_job_at_once(app, ship, orders, url):
    all_have_enqueued = threading.Barrier(32, timeout=60)

    def order(number):
        with psycopg.connect(url) as connection:
            connection.execute(orders.insert)
            ship.using(connection=connection, idempotency_key=str(number) if number % 2 else None).enqueue()
            all_have_enqueued.wait()

    with ThreadPoolExecutor(32) as threads:
        list(threads.map(order, range(32)))
    assert (orders.count(), app.jobs.counts()["ready"]) == (32, 32)


def test_the_callers_commit_notifies_nobody(ship, caller, store, url):
    with psycopg.connect(url, autocommit=True) as listener:
        listener.execute(f"LISTEN {store.backend._channel}lanes")
        caller.enqueue(ship)
        caller.commit()
        (first,) = listener.notifies(timeout=30, stop_after=1)
    assert first.pid != caller.connection.info.backend_pid


def test_an_open_transaction_holds_up_no_counting_folding_or_plain_enqueue(app, ship, caller, store):
    app.groups.set("acme", max_backlog=10)
    acme = ship.using(group="acme")
    acme.enqueue()
    deltas = f'"{store.backend.schema}".deltas'
    # So many that counting folds them.
    store.backend.server.call(
        f"INSERT INTO {deltas} SELECT 1, '', 0 FROM generate_series(1, 3000)".encode(), []
    )
    caller.enqueue(acme.using(idempotency_key="k", expires=60))
    acme.enqueue()
    acme.using(idempotency_key="other").enqueue()
    store.tidy()
    assert store.backend.server.call(f"SELECT count(*) FROM {deltas}".encode(), []) == [(0,)]
    assert app.jobs.counts()["ready"] == 3
    caller.commit()
    assert app.jobs.counts()["ready"] == 4


@pytest.mark.parametrize("commits", [True, False])
def test_an_enqueue_with_the_same_key_waits_for_the_outcome(ship, caller, postgres_server, commits):
    keyed = ship.using(idempotency_key="k")
    first = caller.enqueue(keyed)
    with ThreadPoolExecutor(1) as thread:
        second = thread.submit(keyed.enqueue)
        until(lambda: waiting_for_locks(postgres_server))
        (caller.commit if commits else caller.rollback)()
        assert (second.result() == first, second.result().created) == (commits, not commits)


def test_async_transactions_that_wait_for_a_key_leave_a_thread_for_its_holder(
    app, ship, url, postgres_server
):
    keyed = ship.using(idempotency_key="k")

    async def follow():
        async with await psycopg.AsyncConnection.connect(url) as connection:
            return await keyed.using(connection=connection).aenqueue()

    async def race():
        async with await psycopg.AsyncConnection.connect(url) as connection:
            first = await keyed.using(connection=connection).aenqueue()
            others = asyncio.gather(*(follow() for _ in range(40)))
            await asyncio.to_thread(until, lambda: waiting_for_locks(postgres_server) == 40)
            await ship.using(connection=connection).aenqueue()
        assert set(await others) == {first}

    asyncio.run(race())
    assert app.jobs.counts()["ready"] == 2


def test_an_async_enqueue_that_waits_for_a_key_can_be_cancelled(app, ship, caller, url, postgres_server):
    keyed = ship.using(idempotency_key="k")
    caller.enqueue(keyed)

    async def give_up():
        async with await psycopg.AsyncConnection.connect(url) as connection:
            task = asyncio.create_task(keyed.using(connection=connection).aenqueue())
            await asyncio.to_thread(until, lambda: waiting_for_locks(postgres_server))
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(give_up())
    caller.rollback()
    assert not list(app.jobs.list())


@snapshots
def test_a_key_taken_since_the_snapshot_is_a_serialization_failure(ship, caller, level):
    keyed = ship.using(idempotency_key="k")
    caller.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
    caller.enqueue(ship)
    first = keyed.enqueue()
    with pytest.raises(psycopg.errors.SerializationFailure):
        caller.enqueue(keyed)
    caller.rollback()
    caller.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
    assert caller.enqueue(keyed) == first


@snapshots
def test_a_key_cleared_since_the_snapshot_is_a_serialization_failure(app, ship, caller, store, level):
    app.groups.set("acme", max_backlog=10)  # with a cap, keys are read before the first try
    keyed = ship.using(idempotency_key="k", key_ttl=0.001)
    keyed.enqueue().cancel()
    caller.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
    caller.execute("SELECT 1")
    until(lambda: list(duplicates.drop_free(store)))
    with pytest.raises(psycopg.errors.SerializationFailure):
        caller.enqueue(keyed)


def test_a_role_needs_only_the_documented_grants_whatever_its_settings(
    app, ship, store, postgres_server, url
):
    store.open()
    role = schema = store.backend.schema
    postgres_server.sql(f"CREATE ROLE {role}")
    keyed = ship.using(group="a\\b", idempotency_key="k", on_duplicate="allow_reuse")
    with closing(psycopg.connect(url, autocommit=True)) as connection:
        connection.execute(
            f"SET ROLE {role}; SET search_path = ''; SET TIME ZONE 'Asia/Tokyo'; SET bytea_output = escape; "
            "SET standard_conforming_strings = off; SET extra_float_digits = -10"
        )
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=schema):
            ship.using(connection=connection).enqueue()
        postgres_server.sql(
            f"GRANT USAGE ON SCHEMA {schema} TO {role}; "
            f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}"
        )
        with connection.transaction():
            keyed.using(connection=connection).enqueue()
            keyed.using(connection=connection).enqueue()
    assert [job.group for job in app.jobs.list()] == ["a\\b"] * 2


def test_an_async_enqueue_that_waits_for_a_key_holds_up_no_plain_one(ship, caller, postgres_server):
    keyed = ship.using(idempotency_key="k")
    first = caller.enqueue(keyed)

    async def overtake():
        waiting = asyncio.create_task(keyed.aenqueue())
        await asyncio.to_thread(until, lambda: waiting_for_locks(postgres_server))
        await ship.aenqueue()
        assert not waiting.done()
        caller.commit()
        assert await waiting == first

    asyncio.run(overtake())
