"""The three stores, with their servers at default settings, emptied for each trial."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests import servers

NAMES = ("sqlite", "postgres", "redis")


class Store:
    name: str
    title: str
    server: servers.Server | None = None

    def empty(self, folder: Path) -> str:
        """Drop what the last trial left, and return the URL of an empty store."""
        raise NotImplementedError

    def after_fill(self) -> None:
        """Do the upkeep that a server would have done had the backlog built up slowly."""

    def size(self, url: str) -> int:
        """Bytes on disk, or for Redis in memory."""
        raise NotImplementedError


class SQLite(Store):
    name, title = "sqlite", "SQLite"

    def empty(self, folder: Path) -> str:
        return f"sqlite:///{folder}/bench.db"

    def size(self, url: str) -> int:
        return Path(url.removeprefix("sqlite:///")).stat().st_size


class Postgres(Store):
    name, title = "postgres", "PostgreSQL"

    def __init__(self, server: servers.Postgres) -> None:
        self.server = server
        self._url = f"{server.url.rpartition('/')[0]}/bench"

    def empty(self, folder: Path) -> str:
        for statement in (
            "drop database if exists bench with (force)",
            "create database bench",
            "checkpoint",
        ):
            self.server.sql(statement)
        return self._url

    def after_fill(self) -> None:
        self.server.sql("analyze", url=self._url)

    def size(self, url: str) -> int:
        import psycopg

        with psycopg.connect(url) as connection:
            return connection.execute("select pg_database_size(current_database())").fetchone()[0]


class Redis(Store):
    name, title = "redis", "Redis"

    def __init__(self, server: servers.Redis) -> None:
        self.server = server

    def empty(self, folder: Path) -> str:
        if (reply := self.server.ask("FLUSHALL")) != "+OK":
            raise servers.ServerError(f"Redis refused FLUSHALL: {reply}")
        return self.server.url

    def size(self, url: str) -> int:
        import redis

        with redis.from_url(url) as client:
            return client.info("memory")["used_memory"]


@contextmanager
def running(names: Sequence[str]) -> Iterator[list[Store]]:
    with ExitStack() as stack:
        # The one setting that is not the default, for sixteen workers.
        start = {
            "sqlite": SQLite,
            "postgres": lambda: Postgres(stack.enter_context(servers.postgres(max_connections=300))),
            "redis": lambda: Redis(stack.enter_context(servers.redis())),
        }
        yield [start[name]() for name in NAMES if name in names]
