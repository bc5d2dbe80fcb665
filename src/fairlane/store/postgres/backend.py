"""The store contract on PostgreSQL."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import starmap
from pathlib import Path
from typing import Any

import psycopg

from fairlane.errors import StoreError
from fairlane.model.change import Change, Verdict
from fairlane.model.state import RUNNING
from fairlane.model.stored import Record, StoredJob
from fairlane.store.contract import (
    FORMAT,
    MAX_TAKE_BYTES,
    Head,
    Position,
    Promoted,
    Subscription,
    Taken,
    Want,
)
from fairlane.store.postgres import changes, hearing
from fairlane.store.postgres import parameters as binary
from fairlane.store.postgres.connections import Server
from fairlane.store.postgres.parameters import bigint, bigints, byteas, integer, integers, texts
from fairlane.store.url import StoreUrl

_HERE = Path(__file__).parent
# A queue's statistics are always stale, so its plans must not depend on them.
_BY_INDEX = (
    "SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off "
    "SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off "
    "SET enable_material = off SET enable_memoize = off SET enable_sort = off"
)
# SQLSTATE classes and codes: connection, rollback, operator intervention, too many connections, and
# read-only, which is what a demoted primary says.
_TRANSIENT = ("08", "40", "57", "53300", "25006")


def open_backend(url: StoreUrl, namespace: str) -> PostgresBackend:
    return PostgresBackend(url, namespace)


class PostgresBackend:
    def __init__(self, url: StoreUrl, namespace: str) -> None:
        self._url = url
        self.server = Server(url)
        self.schema = "fairlane" if namespace == "default" else f"fairlane_{namespace}"
        # A channel's name is limited to 63 bytes.
        self._channel = f"fairlane_{hashlib.sha256(namespace.encode()).hexdigest()[:16]}_"
        self._statements: dict[str, bytes] = {}

    def is_transient(self, error: Exception) -> bool | None:
        if isinstance(error, psycopg.Error):
            return error.sqlstate is None or error.sqlstate.startswith(_TRANSIENT)
        return isinstance(error, OSError) or None

    def migrate(self) -> int:
        schema = f'"{self.schema}"'
        if not self.server.call(b"SELECT to_regclass($1) IS NOT NULL", [f"{schema}.format".encode()])[0][0]:
            source = "".join(
                (_HERE / f"{part}.sql").read_text("utf-8") for part in ("schema", "writes", "reads")
            )
            source = re.sub(r"\bns\.", f"{schema}.", source).replace("BY_INDEX", _BY_INDEX)
            with closing(self.server.connect()) as connection, self._explaining_rights():
                # Creating a schema that exists is refused to a role that may not create schemas.
                connection.run_script(f"""
                    SELECT pg_advisory_xact_lock(hashtext('{schema}'));
                    DO $create$ BEGIN
                        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{self.schema}') THEN
                            CREATE SCHEMA {schema};
                        END IF;
                        IF NOT EXISTS (
                            SELECT FROM pg_tables WHERE schemaname = '{self.schema}' AND tablename = 'format'
                        ) THEN
                            EXECUTE $source$ {source} $source$;
                            INSERT INTO {schema}.format VALUES ({FORMAT});
                        END IF;
                    END $create$
                """)
        return int(self.server.call(f"SELECT version FROM {schema}.format".encode(), [])[0][0])

    def now(self) -> int:
        return int(self._call("now")[0][0])

    def apply(self, change: Change) -> Verdict:
        if not change.only_adds():
            return Verdict(self._call("apply", *changes.apply_arguments(change, binary))[0][0])
        try:
            self._call("add_jobs", *changes.add_jobs_arguments(change, binary))
        except psycopg.errors.UniqueViolation:
            return Verdict.CONFLICT
        return Verdict.APPLIED

    def take(self, lease: str, sequence: int, plan: Sequence[Want]) -> Taken | None:
        rows = self._call("take", lease.encode(), bigint(sequence), *_plan(plan))
        if rows and rows[0][0] is None:
            return None
        heads = {}
        while rows and rows[-1][3] == 0:
            lane, rank, *_ = rows.pop()
            heads[lane] = rank
        rows.sort()
        if len(plan) > 1:
            lines = {want.lane: line for line, want in enumerate(plan)}
            rows.sort(key=lambda row: lines[row[0]])
        jobs = [
            StoredJob(RUNNING, sequence, lease, version, id, lane, rank, created, details, payload)
            for lane, rank, id, version, created, details, payload in rows
        ]
        return Taken(jobs, heads)

    def peek(self, plan: Sequence[Want]) -> Taken:
        seen = Taken([], {})
        for job in starmap(StoredJob, self._call("peek", *_plan(plan))):
            if job.payload is None:
                seen.heads.setdefault(job.lane, job.rank)
            else:
                seen.jobs.append(job)
        return seen

    def promote(self, limit: int) -> Promoted:
        rows = self._call("promote", integer(limit))
        return Promoted(rows[:-1], rows[-1][1])

    def scan(self, state: int, after: str, limit: int) -> list[Head]:
        return self._call("scan", integer(state), after.encode(), integer(limit))

    def find(
        self, state: int, lanes: Sequence[str], after: Position, each: int, limit: int
    ) -> list[StoredJob]:
        rank, id = after
        rows = self._call(
            "find", integer(state), texts(lanes), bigint(rank), id, integer(each), integer(limit)
        )
        return [StoredJob(*row) for row in rows]

    def get(self, ids: Sequence[bytes], *, payload: bool, result: bool) -> list[StoredJob]:
        return [StoredJob(*row) for row in self._call("get", byteas(ids), integer(payload), integer(result))]

    def counts(self, parts: Sequence[str] | None) -> list[tuple[int, str, int]]:
        return self._call("counts", texts(parts or []))

    def search(self, state: int, after: str, fragments: Sequence[str], limit: int) -> list[str]:
        patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", text) + "%" for text in fragments]
        return [
            lane
            for (lane,) in self._call(
                "search", integer(state), after.encode(), texts(patterns), integer(limit)
            )
        ]

    def read(self, keys: Sequence[str]) -> list[Record]:
        return [Record(*row) for row in self._call("read", texts(keys))]

    def list_records(self, ranges: Sequence[tuple[str, str]], each: int) -> list[Record]:
        afters, befores = zip(*ranges, strict=True)
        return [
            Record(*row) for row in self._call("list_records", texts(afters), texts(befores), integer(each))
        ]

    def due_records(self, kind: str, until: int, limit: int) -> list[Record]:
        return [
            Record(*row) for row in self._call("due_records", kind.encode(), bigint(until), integer(limit))
        ]

    def publish(self, topic: str, message: str) -> None:
        self.server.call(b"SELECT pg_notify($1, $2)", [(self._channel + topic).encode(), message.encode()])

    def subscribe(self, topics: Sequence[str]) -> Subscription:
        return hearing.subscribe(self.server, self._channel, topics, self.scan)

    def facts(self) -> dict[str, str]:
        return dict(self._call("facts"))

    def tidy(self) -> None:
        self._call("tidy")

    def close(self) -> None:
        self.server.close()

    @contextmanager
    def _explaining_rights(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.InsufficientPrivilege as error:
            raise StoreError(
                f"Could not set up the schema {self.schema} at {self._url}: {error.diag.message_primary}. "
                f'Have an administrator run CREATE SCHEMA "{self.schema}" AUTHORIZATION <this role>, or '
                "give the role that schema."
            ) from error

    def _call(self, function: str, *parameters: bytes) -> list[Any]:
        if function not in self._statements:
            places = ",".join(f"${number + 1}" for number in range(len(parameters)))
            self._statements[function] = f'SELECT * FROM "{self.schema}".{function}({places})'.encode()
        return self.server.call(self._statements[function], parameters)


def _plan(plan: Sequence[Want]) -> list[bytes]:
    lanes, jobs, floors, afters = zip(*plan, strict=True)
    return [texts(lanes), integers(jobs), bigints(floors), byteas(afters), bigint(MAX_TAKE_BYTES)]
