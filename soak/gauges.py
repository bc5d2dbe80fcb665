"""Starts a store, and measures it from outside: its size, its connections and its records."""

import sqlite3
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from pathlib import Path

import psutil
import redis

from tests import servers
from tests.fleet import open_fleet


class SQLite:
    title = "SQLite"

    def __init__(self, folder: Path) -> None:
        self._path = folder / "soak.db"
        self.url = f"sqlite:///{self._path}"

    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in self._path.parent.glob("soak.db*")) / 1e6

    def connections(self, processes: list[psutil.Process]) -> int:
        return sum(file.path == str(self._path) for process in processes for file in process.open_files())

    def record_keys(self) -> list[str]:
        with closing(sqlite3.connect(self._path, timeout=30)) as connection:
            return [key for (key,) in connection.execute('SELECT key FROM "fairlane/default/records"')]

    def job_rows(self) -> int:
        with closing(sqlite3.connect(self._path, timeout=30)) as connection:
            return connection.execute('SELECT count(*) FROM "fairlane/default/jobs"').fetchone()[0]


class Postgres:
    title = "PostgreSQL"

    def __init__(self, server: servers.Postgres) -> None:
        self._sql, self.url = server.sql, server.url

    def megabytes(self) -> float:
        tables = "pg_class WHERE relnamespace = 'fairlane'::regnamespace AND relkind = 'r'"
        return int(self._sql(f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}")) / 1e6

    def connections(self, processes: list[psutil.Process]) -> int:
        return int(self._sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'fairlane'"))

    def record_keys(self) -> list[str]:
        return self._sql("SELECT key FROM fairlane.records").splitlines()

    def job_rows(self) -> int:
        return int(self._sql("SELECT count(*) FROM fairlane.jobs"))


class Redis:
    title = "Redis"
    _PREFIX = "fairlane:{default}:"

    def __init__(self, server: servers.Redis) -> None:
        self.url = server.url
        self._client = redis.Redis.from_url(server.url, decode_responses=True)

    def megabytes(self) -> float:
        return self._client.info("memory")["used_memory"] / 1e6

    def connections(self, processes: list[psutil.Process]) -> int:
        return self._client.info("clients")["connected_clients"] - 1

    def record_keys(self) -> list[str]:
        hashes = (self._client.hkeys(self._PREFIX + name) for name in ("records", "versions", "numbers"))
        return list({key for keys in hashes for key in keys})

    def job_rows(self) -> int:
        """Jobs' hashes, indexes and counts: Redis drops each of these keys once it is empty."""
        names = (key.removeprefix(self._PREFIX) for key in self._client.scan_iter())
        lasting = ("format", "records", "versions", "numbers", "keys", "due:")
        return sum(not name.startswith(lasting) for name in names)


@contextmanager
def running(store: str, folder: Path):
    if store == "sqlite":
        yield SQLite(folder)
    else:
        with servers.postgres() if store == "postgres" else servers.redis() as server:
            yield Postgres(server) if store == "postgres" else Redis(server)


@contextmanager
def fleet_on(url: str, folder: Path):
    """The workers' logs are printed only if the run breaks off."""
    with ExitStack() as stack:
        yield stack.enter_context(open_fleet("tests.deployments.mix", url, "default", folder / "fleet"))
        with redirect_stdout(None):
            stack.close()


def records_by_kind(gauge) -> Counter[str]:
    return Counter(key.partition("/")[0] for key in gauge.record_keys())
