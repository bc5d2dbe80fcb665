"""The store contract on SQLite."""

import re
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any

from msgspec import json

from fairlane.errors import InvalidOption, StoreError
from fairlane.model.change import Change, Verdict
from fairlane.model.state import READY, RUNNING, SCHEDULED
from fairlane.model.stored import Record, StoredJob
from fairlane.store.contract import FORMAT, MAX_TAKE_BYTES, START, Head, Position, Promoted, Taken, Want
from fairlane.store.sqlite import datagrams
from fairlane.store.sqlite.changes import Writer
from fairlane.store.sqlite.database import Database, is_busy
from fairlane.store.url import StoreUrl

_HERE = Path(__file__).parent
_OLDEST_SQLITE = (3, 38)


def open_backend(url: StoreUrl, namespace: str) -> SqliteBackend:
    options = dict(url.options)
    synchronous = options.pop("synchronous", "full").lower()
    if options:
        raise InvalidOption(f'A SQLite URL takes "synchronous" and "timeout", not "{min(options)}".')
    if synchronous not in ("full", "normal"):
        raise InvalidOption(f'synchronous must be "full" or "normal", not "{synchronous}".')
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"Fairlane needs SQLite 3.38 or later, and this Python has {sqlite3.sqlite_version}."
        )
    return SqliteBackend(Path(url.location[1:]), namespace, synchronous, url.timeout)


class SqliteBackend:
    def __init__(self, path: Path, namespace: str, synchronous: str, timeout: float) -> None:
        self._database = Database(path, synchronous, timeout)
        self._synchronous = synchronous
        # SQLite's names ignore case, and namespaces do not.
        self._prefix = f"fairlane/{re.sub('[A-Z]', lambda letter: '^' + letter[0], namespace)}/"
        named = re.split(r"-- name: (\w+)\n", self._source("queries.sql"))[1:]
        self._sql = {name: text.strip() for name, text in zip(named[::2], named[1::2], strict=True)}

    def is_transient(self, error: Exception) -> bool | None:
        if not isinstance(error, sqlite3.Error | OSError):
            return None
        return is_busy(error) or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_CANTOPEN

    def on(self, database: Database) -> SqliteBackend:
        """The same namespace, through other connections."""
        other = copy(self)
        other._database = database
        return other

    def migrate(self) -> int:
        if self._query("has_schema") and (found := self._query("format")):
            return int(found[0][0])
        with self._database.writing() as connection:
            connection.execute(self._sql["create_format"])
            return self.complete_schema(connection)

    def complete_schema(self, connection: sqlite3.Connection) -> int:
        """With the write lock held, make the other tables if the format's is empty. Returns the format."""
        if found := connection.execute(self._sql["format"]).fetchall():
            return int(found[0][0])
        for statement in self._source("schema.sql").split(";"):
            connection.execute(statement)
        connection.execute(self._sql["set_format"], (FORMAT,))
        return FORMAT

    def statement(self, name: str) -> str:
        return self._sql[name]

    def now(self) -> int:
        return time.time_ns() // 1000

    def apply(self, change: Change) -> Verdict:
        with self._database.writing() as connection:
            verdict = Writer(connection, self._sql).apply(change)
            if verdict is Verdict.CONFLICT:
                connection.rollback()
            return verdict

    def take(self, lease: str, sequence: int, plan: Sequence[Want]) -> Taken | None:
        with self._database.writing() as connection:
            state = Writer(connection, self._sql).record_state(lease)
            if not state:
                return None
            if sequence > state[1]:
                return self._start(connection, lease, sequence, plan)
            found = (connection.execute(self._sql["started"], (want.lane, lease, sequence)) for want in plan)
            seen = self._look(connection, [want._replace(jobs=0) for want in plan])
            return Taken([StoredJob(*row) for rows in found for row in rows], seen.heads)

    def peek(self, plan: Sequence[Want]) -> Taken:
        with self._database.reading() as connection:
            return self._look(connection, plan)

    def promote(self, limit: int) -> Promoted:
        now = self.now()
        next_due = self._query("next_due")[0][0]
        if next_due is None or next_due > now:
            return Promoted([], next_due)
        with self._database.writing() as connection:
            ranks: dict[str, list[int]] = {}
            for lane, rank in connection.execute(self._sql["promote"], (now, limit)).fetchall():
                ranks.setdefault(lane, []).append(rank)
            moved = {lane: len(each) for lane, each in ranks.items()}
            Writer(connection, self._sql).count_moves(SCHEDULED, READY, moved)
            next_due = connection.execute(self._sql["next_due"]).fetchall()[0][0]
        return Promoted([(lane, min(each)) for lane, each in ranks.items()], next_due)

    def scan(self, state: int, after: str, limit: int) -> list[Head]:
        return self._query("scan", state, after, limit)

    def find(
        self, state: int, lanes: Sequence[str], after: Position, each: int, limit: int
    ) -> list[StoredJob]:
        jobs: list[StoredJob] = []
        for lane in lanes:
            jobs += [
                StoredJob(*row)
                for row in self._query("find", state, lane, *after, min(each, limit - len(jobs)))
            ]
            if len(jobs) == limit:
                break
            after = START
        return jobs

    def get(self, ids: Sequence[bytes], *, payload: bool, result: bool) -> list[StoredJob]:
        with self._database.reading() as connection:
            found = (connection.execute(self._sql["get"], (id, payload, result)) for id in ids)
            return [StoredJob(*row) for rows in found for row in rows]

    def counts(self, parts: Sequence[str] | None) -> list[tuple[int, str, int]]:
        return self._query("totals") if parts is None else self._query("counts_of_parts", _as_json(parts))

    def search(self, state: int, after: str, fragments: Sequence[str], limit: int) -> list[str]:
        return sorted(
            lane for each in fragments for (lane,) in self._query("search", state, after, each, limit)
        )[:limit]

    def read(self, keys: Sequence[str]) -> list[Record]:
        return [Record(*row) for row in self._query("read", _as_json(set(keys)))]

    def list_records(self, ranges: Sequence[tuple[str, str]], each: int) -> list[Record]:
        return [Record(*row) for bounds in ranges for row in self._query("list_records", *bounds, each)]

    def due_records(self, kind: str, until: int, limit: int) -> list[Record]:
        return [Record(*row) for row in self._query("due_records", kind, until, limit)]

    def publish(self, topic: str, message: str) -> None:
        datagrams.publish(self._database, self._sql, topic, message)

    def subscribe(self, topics: Sequence[str]) -> datagrams.DatagramSubscription:
        return datagrams.DatagramSubscription(self._database, self._sql, topics)

    def facts(self) -> dict[str, str]:
        return {"server": "SQLite", "version": sqlite3.sqlite_version, "synchronous": self._synchronous}

    def tidy(self) -> None:
        """Nothing is put off here: writers checkpoint and count as they go."""

    def close(self) -> None:
        self._database.close()

    def _source(self, file: str) -> str:
        return re.sub(r"\bns_", self._prefix, (_HERE / file).read_text("utf-8"))

    def _query(self, name: str, *parameters: object) -> list[Any]:
        with self._database.reading() as connection:
            return connection.execute(self._sql[name], parameters).fetchall()

    def _look(self, connection: sqlite3.Connection, plan: Sequence[Want]) -> Taken:
        seen, room = Taken([], {}), MAX_TAKE_BYTES
        for lane, wanted, *_ in plan:
            rows = connection.execute(self._sql["ready"], (lane, wanted + 1))
            for at, version, id, rank, created, details, payload in rows:
                if room < 0 or not wanted:
                    seen.heads[lane] = rank
                    break
                room -= len(payload)
                wanted -= 1
                seen.jobs.append(StoredJob(READY, at, "", version, id, lane, rank, created, details, payload))
            rows.close()
        return seen

    def _start(
        self, connection: sqlite3.Connection, lease: str, sequence: int, plan: Sequence[Want]
    ) -> Taken:
        taken = self._look(connection, plan)
        # A take that finds nothing writes nothing, and so waits for no disk.
        if lasts := {job.lane: job for job in taken.jobs}:
            bounds = [(lease, sequence, lane, job.rank, job.id) for lane, job in lasts.items()]
            connection.executemany(self._sql["start"], bounds)
            connection.execute(self._sql["set_sequence"], (sequence, lease))
            Writer(connection, self._sql).count_moves(
                READY, RUNNING, Counter([job.lane for job in taken.jobs])
            )
        for job in taken.jobs:
            job.state, job.at, job.lease = RUNNING, sequence, lease
            job.version += 1
        return taken


def _as_json(value: object) -> str:
    return json.encode(value).decode()
