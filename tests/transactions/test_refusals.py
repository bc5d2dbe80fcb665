"""What cannot join a transaction is refused with the reason."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import asyncpg
import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

from fairlane import App, InvalidOption, UnsupportedFormat
from fairlane.store.joined import shares_database
from tests import servers
from tests.transactions.callers import EVERY_KIND, KINDS, open_caller, path_of

on_sqlite = pytest.mark.parametrize("store_kind", ["sqlite"])
on_postgres = pytest.mark.parametrize("store_kind", ["postgres"])


@pytest.mark.parametrize("store_kind", ["redis"])
def test_a_redis_store_refuses_any_connection(app, ship, store):
    with closing(sqlite3.connect(":memory:")) as connection:
        with pytest.raises(InvalidOption, match=r"redis://.* can share no transaction"):
            ship.using(connection=connection).enqueue()
        assert not shares_database(store, connection)
    assert not list(app.jobs.list())


def test_a_connection_is_known_to_be_to_the_stores_database_or_not(store, caller, ship):
    assert shares_database(store, caller.connection)
    with closing(sqlite3.connect(":memory:")) as connection:
        assert not shares_database(store, connection)
        with pytest.raises(InvalidOption, match=r"is to (sqlite|a database in memory), and the store"):
            ship.using(connection=connection).enqueue()


@on_postgres
def test_a_database_of_the_same_name_is_refused_on_another_server_and_known_after_a_restart(caller):
    with servers.postgres(fsync="off") as other, closing(App(other.url)) as app:
        task = app.task(name="nothing")(lambda: None)
        with pytest.raises(InvalidOption, match='"postgres" on another server'):
            caller.enqueue(task)
        other.stop()
        other.start()
        with psycopg.connect(other.url) as connection:
            job = task.using(connection=connection).enqueue()
        assert job.info().state == "ready"


@on_sqlite
def test_a_sqlite_file_is_known_by_another_path(url, ship, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with open_caller(url.replace("jobs.db", "link/jobs.db")) as caller:
        job = caller.enqueue(ship)
        caller.commit()
    assert job.info().state == "ready"


@on_sqlite
def test_engines_and_other_things_are_refused(ship):
    with pytest.raises(InvalidOption, match="Engine hands out connections"):
        ship.using(connection=sqlalchemy.create_engine("sqlite://")).enqueue()
    with pytest.raises(InvalidOption, match="AsyncEngine hands out connections"):
        asyncio.run(ship.using(connection=create_async_engine("sqlite+aiosqlite://")).aenqueue())
    with pytest.raises(InvalidOption, match=r"takes a connection or session .* not a str"):
        ship.using(connection="default").enqueue()


@on_postgres
def test_an_asyncpg_pool_is_refused_and_its_connections_are_not(ship, url):
    async def enqueue():
        async with asyncpg.create_pool(url, min_size=1) as pool:
            with pytest.raises(InvalidOption, match="Pool hands out connections"):
                await ship.using(connection=pool).aenqueue()
            async with pool.acquire() as connection, connection.transaction():
                job = await ship.using(connection=connection).aenqueue()
            with pytest.raises(InvalidOption, match="closed"):
                await ship.using(connection=connection).aenqueue()
        return job

    assert asyncio.run(enqueue()).info().state == "ready"


@on_sqlite
def test_sync_and_async_do_not_mix(ship, url):
    with open_caller(url, "aiosqlite") as caller, pytest.raises(InvalidOption, match=r"is async.*aenqueue"):
        ship.using(connection=caller.connection).enqueue()
    with open_caller(url) as caller, pytest.raises(InvalidOption, match="is not async"):
        asyncio.run(ship.using(connection=caller.connection).aenqueue())


# A closed session opens again by itself.
@pytest.mark.parametrize(("store_kind", "kind"), [each for each in EVERY_KIND if "ession" not in each[1]])
def test_a_closed_connection_is_refused(ship, caller):
    caller.close()
    with pytest.raises(InvalidOption, match="is closed"):
        caller.enqueue(ship)


@on_postgres
@pytest.mark.parametrize("kind", KINDS["postgres"])
def test_an_aborted_transaction_is_refused(app, ship, caller):
    with pytest.raises(Exception, match="division by zero"):
        caller.execute("SELECT 1 / 0")
    with pytest.raises(InvalidOption, match="aborted by an earlier error"):
        caller.enqueue(ship)
    caller.rollback()
    job = caller.enqueue(ship)
    caller.commit()
    assert [each.id for each in app.jobs.list()] == [job.id]


@on_sqlite
def test_jobs_that_are_enqueued_together_have_one_connection(app, ship, caller):
    with pytest.raises(InvalidOption, match="one connection"):
        app.enqueue_many([ship.using(connection=caller.connection).bind(), ship.bind()])


@on_sqlite
def test_a_newer_format_is_refused(ship, caller, namespace):
    caller.enqueue(ship)
    caller.execute(f'UPDATE "fairlane/{namespace}/format" SET version = 99')
    with pytest.raises(UnsupportedFormat):
        caller.enqueue(ship)


@on_sqlite
def test_a_connection_that_reads_text_as_bytes_is_refused(ship, caller):
    caller.connection.text_factory = bytes
    with pytest.raises(InvalidOption, match="text_factory"):
        caller.enqueue(ship)


@on_sqlite
def test_no_library_is_imported_that_the_caller_does_not_use(url):
    script = f"""
import sqlite3, sys, fairlane
task = fairlane.App({url!r}).task(name="nothing")(lambda: None)
task.using(connection=sqlite3.connect({path_of(url)!r})).enqueue()
assert not {{"aiosqlite", "asyncpg", "django", "psycopg", "psycopg2", "sqlalchemy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
