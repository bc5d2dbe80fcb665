"""Recognises a caller's connection, and runs statements in the way of its library."""

import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

lazy from psycopg import AsyncCursor, Cursor
lazy from psycopg.rows import tuple_row

from fairlane.errors import InvalidOption
from fairlane.store.joined.transaction import (
    POSTGRESQL,
    SQLITE,
    AsyncTransaction,
    Driven,
    Parameters,
    Reply,
    Transaction,
    aborted,
)

_ALCHEMY_ASYNC = "sqlalchemy.ext.asyncio"
_SOURCES = (
    "sqlalchemy.engine:Engine",
    "sqlalchemy.pool:Pool",
    "sqlalchemy.orm:sessionmaker",
    f"{_ALCHEMY_ASYNC}:AsyncEngine",
    f"{_ALCHEMY_ASYNC}:async_sessionmaker",
    "psycopg_pool:ConnectionPool",
    "psycopg_pool:AsyncConnectionPool",
    "psycopg2.pool:AbstractConnectionPool",
    "asyncpg:Pool",
    "django.db.utils:ConnectionHandler",
)


def adapt(connection: object) -> Transaction:
    for kind, adapter in _SYNC.items():
        if _is(connection, kind):
            return adapter(connection)
    if _is(connection, *_ASYNC):
        raise InvalidOption(
            f"{_name(connection)} is async, so it needs `await` with aenqueue or aenqueue_many."
        )
    raise _unknown(connection)


async def adapt_async(connection: object) -> AsyncTransaction:
    for kind, adapter in _ASYNC.items():
        if _is(connection, kind):
            transaction: AsyncTransaction = await adapter(connection)
            return transaction
    if _is(connection, *_SYNC):
        raise InvalidOption(
            f"{_name(connection)} is not async. Call enqueue or enqueue_many, on the thread that runs "
            "its transaction."
        )
    raise _unknown(connection)


def _is(value: object, *kinds: str) -> bool:
    """Nothing is an instance of a class whose module was never imported."""
    places = (kind.split(":") for kind in kinds)
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, name in places)


def _name(value: object) -> str:
    return f"{type(value).__module__.partition('.')[0]}'s {type(value).__name__}"


def _unknown(value: object) -> InvalidOption:
    if _is(value, *_SOURCES):
        return InvalidOption(
            f"{_name(value)} hands out connections, and has no transaction of its own. Give connection= "
            "the connection or session that your transaction runs on."
        )
    return InvalidOption(
        "connection= takes a connection or session of sqlite3, aiosqlite, psycopg, psycopg2, asyncpg, "
        f"SQLAlchemy or Django, not a {type(value).__name__}."
    )


def _refuse_closed(closed: object) -> None:
    if closed:
        raise InvalidOption("The connection is closed, so no job can join its transaction.")


def _through_cursor(open_cursor: Callable[[], Any], statement: str, parameters: Parameters) -> Reply:
    with closing(open_cursor()) as cursor:
        (cursor.executemany if isinstance(parameters, list) else cursor.execute)(statement, parameters)
        return Reply(cursor.fetchall() if cursor.description else [], cursor.rowcount)


def _sqlite3(connection: Any) -> Transaction:
    def open_cursor() -> Any:
        cursor = connection.cursor()
        cursor.row_factory = None
        return cursor

    try:
        connection.total_changes  # noqa: B018 - the only sign that sqlite3 gives
    except connection.ProgrammingError:
        _refuse_closed(True)
    return Driven(SQLITE, partial(_through_cursor, open_cursor), connection)


def _psycopg(connection: Any) -> Transaction:
    def execute(statement: str, parameters: Parameters) -> Reply:
        with Cursor(connection, row_factory=tuple_row) as cursor:
            return Reply(cursor.execute(statement.encode(), parameters, prepare=False).fetchall())

    _refuse_closed(connection.closed)
    return Driven(POSTGRESQL, execute, connection)


def _psycopg2(connection: Any) -> Transaction:
    _refuse_closed(connection.closed)
    open_cursor = partial(connection.cursor, cursor_factory=sys.modules["psycopg2.extensions"].cursor)
    return Driven(POSTGRESQL, partial(_through_cursor, open_cursor), connection)


def _django(wrapper: Any) -> Transaction:
    _refuse_closed(wrapper.in_atomic_block and wrapper.closed_in_transaction)
    if wrapper.needs_rollback:
        raise aborted()
    wrapper.validate_thread_sharing()
    wrapper.ensure_connection()
    if wrapper.vendor != SQLITE:
        return Driven(wrapper.vendor, partial(_through_cursor, wrapper.cursor), wrapper.connection)
    # Django's own cursor cannot log a statement that has SQLite's placeholders.
    plain = _sqlite3(wrapper.connection)
    return Driven(SQLITE, wrapper.wrap_database_errors(plain.execute), plain.session)


def _django_proxy(proxy: Any) -> Transaction:
    return adapt(proxy._connections[proxy._alias])


def _alchemy(connection: Any) -> Transaction:
    # On the driver's own connection, a statement can run before SQLAlchemy has begun, and outlive a rollback.
    def execute(statement: str, parameters: Parameters) -> Reply:
        result = connection.exec_driver_sql(statement, parameters)
        return Reply(result.all()) if result.returns_rows else Reply([], result.rowcount)

    _refuse_closed(connection.closed)
    dialect = connection.dialect
    numbers = dialect.paramstyle == "numeric_dollar"
    return Driven(dialect.name, execute, connection.connection.driver_connection, numbers)


def _alchemy_session(session: Any) -> Transaction:
    return _alchemy(session.connection())


async def _async_alchemy(connection: Any) -> AsyncTransaction:
    inner: Transaction = await connection.run_sync(_alchemy)

    async def execute(statement: str, parameters: Parameters) -> Reply:
        reply: Reply = await connection.run_sync(lambda _: inner.execute(statement, parameters))
        return reply

    return Driven(inner.dialect, execute, inner.session, inner.numbers_parameters)


async def _async_alchemy_session(session: Any) -> AsyncTransaction:
    return await _async_alchemy(await session.connection())


async def _async_psycopg(connection: Any) -> AsyncTransaction:
    async def execute(statement: str, parameters: Parameters) -> Reply:
        async with AsyncCursor(connection, row_factory=tuple_row) as cursor:
            await cursor.execute(statement.encode(), parameters, prepare=False)
            return Reply(await cursor.fetchall())

    _refuse_closed(connection.closed)
    return Driven(POSTGRESQL, execute, connection)


async def _asyncpg(connection: Any) -> AsyncTransaction:
    async def execute(statement: str, parameters: Parameters) -> Reply:
        return Reply(await connection.fetch(statement, *parameters))

    # What a pool hands out is a new proxy each time, which passes for a connection.
    session = getattr(connection, "_con", connection)
    _refuse_closed(session is None or session.is_closed())
    return Driven(POSTGRESQL, execute, session, numbers_parameters=True)


async def _aiosqlite(connection: Any) -> AsyncTransaction:
    async def execute(statement: str, parameters: Parameters) -> Reply:
        run = connection.executemany if isinstance(parameters, list) else connection.execute
        async with run(statement, parameters) as cursor:
            cursor.row_factory = None
            return Reply(await cursor.fetchall() if cursor.description else [], cursor.rowcount)

    try:
        connection.total_changes  # noqa: B018 - the only sign that aiosqlite gives
    except ValueError:
        _refuse_closed(True)
    return Driven(SQLITE, execute, connection)


_SYNC: dict[str, Callable[[Any], Transaction]] = {
    "sqlite3:Connection": _sqlite3,
    "psycopg:Connection": _psycopg,
    "psycopg2.extensions:connection": _psycopg2,
    "sqlalchemy.engine:Connection": _alchemy,
    "sqlalchemy.orm:Session": _alchemy_session,
    "sqlalchemy.orm:scoped_session": _alchemy_session,
    "django.db.backends.base.base:BaseDatabaseWrapper": _django,
    "django.utils.connection:ConnectionProxy": _django_proxy,
}
_ASYNC: dict[str, Callable[[Any], Any]] = {
    "psycopg:AsyncConnection": _async_psycopg,
    "asyncpg:Connection": _asyncpg,
    "aiosqlite:Connection": _aiosqlite,
    f"{_ALCHEMY_ASYNC}:AsyncConnection": _async_alchemy,
    f"{_ALCHEMY_ASYNC}:AsyncSession": _async_alchemy_session,
    f"{_ALCHEMY_ASYNC}:async_scoped_session": _async_alchemy_session,
}
