"""Writes a change, and keeps the counts, inside a transaction that the caller has begun."""

import sqlite3
from collections.abc import Mapping, Sequence

from fairlane.model.change import Change, Verdict
from fairlane.model.stored import ABSENT, StoredJob
from fairlane.store.sqlite.rows import execute_rows

_MOST_INLINE = 512
"""Longer arguments are kept apart, as SQLite writes a whole row again whenever its job moves."""


class Writer:
    def __init__(self, connection: sqlite3.Connection, sql: Mapping[str, str]) -> None:
        self._connection, self._sql = connection, sql

    def apply(self, change: Change) -> Verdict:
        """After a conflict, the transaction must be rolled back."""
        if change.lease and not self.record_state(change.lease):
            return Verdict.FENCED
        is_written = self._write_records(change) and self._write_jobs(change)
        return Verdict.APPLIED if is_written else Verdict.CONFLICT

    def record_state(self, key: str) -> tuple[int, int] | None:
        """Its version and number."""
        rows = self._connection.execute(self._sql["record_state"], (key,)).fetchall()
        return rows[0] if rows else None

    def count_moves(self, source: int, target: int, moved: Mapping[str, int]) -> None:
        deltas = {(source, lane): -count for lane, count in moved.items()}
        self._count(deltas | {(target, lane): count for lane, count in moved.items()})

    def _write_records(self, change: Change) -> bool:
        connection, sql = self._connection, self._sql
        for key, version in change.expect.items():
            if (self.record_state(key) or (ABSENT,))[0] != version:
                return False
        for name, records in (("put", change.put), ("create", change.create)):
            if records:
                rows = [(record.key, record.version, record.value, record.due) for record in records]
                if execute_rows(connection, sql[name], "key version value due", rows) != len(rows):
                    return False
        if change.delete:
            connection.executemany(sql["delete"], [(key,) for key in change.delete])
        for step in change.increment:
            number = connection.execute(sql["increment"], (step.key, step.by)).fetchall()[0][0]
            if not step.low <= number <= step.high:
                return False
        return True

    def _write_jobs(self, change: Change) -> bool:
        connection, sql = self._connection, self._sql
        for job in change.expect_jobs:
            if not connection.execute(sql["has_version"], (job.id, job.version)).fetchall():
                return False
        if change.move and not self._move([new for _, new in change.move]):
            return False
        if change.remove:
            removals = [(job.id, job.version) for job in change.remove]
            if connection.executemany(sql["remove"], removals).rowcount != len(removals):
                return False
            if connection.execute(sql["has_payloads"]).fetchall():
                connection.executemany(sql["drop_payload"], [(job.id,) for job in change.remove])
        if change.add and not self._add(change.add):
            return False
        self._count(change.counts_changed())
        return True

    def _add(self, jobs: Sequence[StoredJob]) -> bool:
        rows = [(j.state, j.at, j.id, j.lane, j.rank, j.created, j.details, _inline(j.payload)) for j in jobs]
        columns = "state at id lane rank created details payload"
        if execute_rows(self._connection, self._sql["add"], columns, rows) != len(rows):
            return False
        self._keep_apart(jobs)
        return True

    def _move(self, jobs: Sequence[StoredJob]) -> bool:
        connection, sql = self._connection, self._sql
        rows = [(j.state, j.at, j.lease, j.version, j.id, j.lane, j.rank, j.details, j.result) for j in jobs]
        last_row = connection.execute(sql["last_row"]).fetchall()
        moved = execute_rows(
            connection, sql["move"], "state at lease version id lane rank details result", rows
        )
        # A job that is gone has been inserted, and not moved.
        if moved != len(jobs) or connection.execute(sql["last_row"]).fetchall() != last_row:
            return False
        if rewritten := [job for job in jobs if job.payload]:
            connection.executemany(sql["drop_payload"], [(job.id,) for job in rewritten])
            connection.executemany(sql["set_payload"], [(_inline(job.payload), job.id) for job in rewritten])
            self._keep_apart(rewritten)
        return True

    def _keep_apart(self, jobs: Sequence[StoredJob]) -> None:
        if rows := [(job.id, job.payload) for job in jobs if len(job.payload) > _MOST_INLINE]:
            self._connection.executemany(self._sql["add_payload"], rows)

    def _count(self, deltas: Mapping[tuple[int, str], int]) -> None:
        connection, sql = self._connection, self._sql
        rows, totals = [], dict[tuple[int, str], int]()
        for (state, lane), by in deltas.items():
            _, queue, _, group, task, _ = lane.split("/", 5)
            rows.append((group, state, lane, by))
            place = state, f"/{queue}/{task}/"
            totals[place] = totals.get(place, 0) + by
        if rows:
            execute_rows(connection, sql["count"], "part state lane jobs", rows)
            execute_rows(connection, sql["total"], "state key jobs", [(*at, by) for at, by in totals.items()])
        if shrunk := [row[:3] for row in rows if row[3] < 0]:
            connection.executemany(sql["drop_empty_count"], shrunk)


def _inline(payload: bytes) -> bytes | None:
    return payload if len(payload) <= _MOST_INLINE else None
