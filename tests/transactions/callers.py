"""Each kind of connection that `connection=` takes, behind one sync interface."""

import asyncio
import inspect
import sqlite3
import uuid
from contextlib import contextmanager
from functools import partial
from unittest import mock
from urllib.parse import urlsplit

import aiosqlite
import asyncpg
import django.db
import psycopg
import psycopg2.extras
import pytest
import sqlalchemy
from django.apps import apps
from django.conf import UserSettingsHolder, global_settings, settings
from django.db.utils import ConnectionHandler
from sqlalchemy import orm
from sqlalchemy.ext import asyncio as alchemy


class Caller:
    """Has a transaction open from its first statement or enqueue to `commit` or `rollback`."""

    def __init__(self, connection, loop=None):
        self.connection = connection
        self._loop = loop

    def enqueue(self, enqueuer, *args):
        bound = enqueuer.using(connection=self.connection)
        return self.wait((bound.aenqueue if self._loop else bound.enqueue)(*args))

    def enqueue_many(self, app, calls):
        enqueue_many = app.aenqueue_many if self._loop else app.enqueue_many
        return self.wait(enqueue_many(calls, connection=self.connection))

    def execute(self, statement):
        self.wait(self.connection.execute(statement))

    def commit(self):
        self.wait(self.connection.commit())

    def rollback(self):
        self.wait(self.connection.rollback())

    def close(self):
        self.wait(self.connection.close())

    def wait(self, value):
        async def awaited():
            return await value

        return self._loop.run(awaited()) if inspect.isawaitable(value) else value


class Psycopg2Caller(Caller):
    def execute(self, statement):
        self.connection.cursor().execute(statement)


class AlchemyCaller(Caller):
    def execute(self, statement):
        super().execute(sqlalchemy.text(statement))


class AsyncpgCaller(Caller):
    def commit(self):
        self.execute("COMMIT; BEGIN")

    def rollback(self):
        self.execute("ROLLBACK; BEGIN")


class DjangoCaller(Psycopg2Caller):
    def begin(self):
        self._atomic = django.db.transaction.atomic()
        self._atomic.__enter__()

    def commit(self):
        self._atomic.__exit__(None, None, None)
        self.begin()

    def rollback(self):
        self._atomic.__exit__(RuntimeError, None, None)
        self.begin()


def path_of(url):
    return url.removeprefix("sqlite:///")


def as_dict(cursor, row):
    return dict(zip([column[0] for column in cursor.description], row, strict=True))


@contextmanager
def _sqlite3(url, _):
    connection = sqlite3.connect(path_of(url))
    connection.row_factory = as_dict
    yield Caller(connection)


@contextmanager
def _aiosqlite(url, loop):
    connection = Caller(None, loop).wait(aiosqlite.connect(path_of(url)))
    connection.row_factory = as_dict
    yield Caller(connection, loop)


@contextmanager
def _psycopg(url, _):
    yield Caller(psycopg.connect(url, row_factory=psycopg.rows.dict_row, cursor_factory=psycopg.RawCursor))


@contextmanager
def _async_psycopg(url, loop):
    yield Caller(loop.run(psycopg.AsyncConnection.connect(url, row_factory=psycopg.rows.dict_row)), loop)


@contextmanager
def _psycopg2(url, _):
    yield Psycopg2Caller(psycopg2.connect(url, cursor_factory=psycopg2.extras.RealDictCursor))


@contextmanager
def _asyncpg(url, loop):
    caller = AsyncpgCaller(loop.run(asyncpg.connect(url)), loop)
    caller.execute("BEGIN")
    yield caller


@contextmanager
def _alchemy(driver, make, url, _):
    engine = sqlalchemy.create_engine(url.replace(":", f"+{driver}:", 1), poolclass=sqlalchemy.NullPool)
    yield AlchemyCaller(make(engine))


@contextmanager
def _async_alchemy(driver, make, url, loop):
    engine = alchemy.create_async_engine(url.replace(":", f"+{driver}:", 1), poolclass=sqlalchemy.NullPool)
    made = make(engine)
    yield AlchemyCaller(loop.run(made.start()) if isinstance(made, alchemy.AsyncConnection) else made, loop)


@contextmanager
def _django(url, _):
    parts = urlsplit(url)
    database = {"ENGINE": f"django.db.backends.{parts.scheme.replace('sqlite', 'sqlite3')}"}
    database |= {"NAME": parts.path[1:], "USER": parts.username, "HOST": parts.hostname, "PORT": parts.port}
    # Django's state is global, so it is put back for other tests.
    with mock.patch.dict(vars(settings)), pytest.MonkeyPatch.context() as patch:
        settings._wrapped = UserSettingsHolder(global_settings)
        patch.setattr(apps, "ready", True)
        wrapper = ConnectionHandler({"default": database})["default"]
        wrapper.force_debug_cursor = True
        patch.setattr(django.db.connections._connections, "default", wrapper, raising=False)
        caller = DjangoCaller(django.db.connection)
        caller.begin()
        yield caller


def _scoped(engine):
    return orm.scoped_session(orm.sessionmaker(engine))


def _async_scoped(engine):
    return alchemy.async_scoped_session(alchemy.async_sessionmaker(engine), lambda: "one scope")


_CONNECT, _ASYNC_CONNECT = sqlalchemy.Engine.connect, alchemy.AsyncEngine.connect
KINDS = {
    "sqlite": {
        "sqlite3": _sqlite3,
        "aiosqlite": _aiosqlite,
        "Session-pysqlite": partial(_alchemy, "pysqlite", orm.Session),
        "AsyncSession-aiosqlite": partial(_async_alchemy, "aiosqlite", alchemy.AsyncSession),
        "django": _django,
    },
    "postgres": {
        "psycopg": _psycopg,
        "async-psycopg": _async_psycopg,
        "psycopg2": _psycopg2,
        "asyncpg": _asyncpg,
        "Session-psycopg": partial(_alchemy, "psycopg", orm.Session),
        "Connection-psycopg2": partial(_alchemy, "psycopg2", _CONNECT),
        "scoped_session-psycopg2": partial(_alchemy, "psycopg2", _scoped),
        "AsyncSession-asyncpg": partial(_async_alchemy, "asyncpg", alchemy.AsyncSession),
        "AsyncConnection-psycopg": partial(_async_alchemy, "psycopg", _ASYNC_CONNECT),
        "async_scoped_session-asyncpg": partial(_async_alchemy, "asyncpg", _async_scoped),
        "django": _django,
    },
}
EVERY_KIND = [(store, kind) for store, kinds in KINDS.items() for kind in kinds]


@contextmanager
def open_caller(url, kind=None):
    """By default, through the store's own driver."""
    kinds = KINDS["sqlite" if url.startswith("sqlite") else "postgres"]
    with asyncio.Runner() as loop, kinds[kind or next(iter(kinds))](url, loop) as caller:
        try:
            yield caller
        finally:
            caller.close()


class Orders:
    """A table of the caller's own."""

    def __init__(self, url):
        self._url = url
        self._name = f"orders_{uuid.uuid4().hex}"
        self.insert = f"INSERT INTO {self._name} VALUES (1)"
        with open_caller(url) as caller:
            caller.execute(f"CREATE TABLE {self._name} (id integer)")
            caller.commit()

    def count(self):
        with open_caller(self._url) as caller:
            return caller.connection.execute(f"SELECT count(*) AS n FROM {self._name}").fetchone()["n"]
