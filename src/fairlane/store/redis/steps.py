"""Turns a change into the steps of `apply.lua`, so that Lua does next to nothing for each job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from struct import Struct

from msgspec import msgpack

from fairlane.model.change import Change
from fairlane.model.state import SCHEDULED, SUCCEEDED
from fairlane.model.stored import Record, StoredJob

uint64 = Struct("!Q")
_encode = msgpack.Encoder().encode


def steps_of(change: Change) -> list[bytes]:
    arguments = [change.lease.encode()]

    def step(name: str, key: str, values: Sequence[bytes]) -> None:
        if values:
            arguments.extend((name.encode(), key.encode(), b"%d" % len(values)))
            arguments.extend(values)

    read = change.jobs_read()
    step("expect_jobs", "jobs", [job.id for job in read] + [b"%d" % job.version for job in read])
    step("expect_absent", "jobs", [job.id for job in change.add])
    created = [record.key.encode() for record in change.create]
    step("expect_absent", "versions", created)
    step("expect_records", "versions", _words(change.expect.items()))
    step("expect_numbers", "numbers", _words((s.key, s.low - s.by, s.high - s.by) for s in change.increment))

    written = change.add + [new for _, new in change.move]
    for key, entries in _index_entries(change.remove + [old for old, _ in change.move]).items():
        step("ZREM", key, entries)
    for key, entries in _index_entries(written).items():
        step("index", key, entries)
    step("HSET", "jobs", _pairs([job.id for job in written], [_head(job) for job in written]))
    filled = change.add + [new for _, new in change.move if new.payload]
    step("HSET", "payloads", _pairs([job.id for job in filled], [job.payload for job in filled]))
    step("HDEL", "results", [new.id for old, new in change.move if old.state == SUCCEEDED and not new.result])
    step("HSET", "results", [part for job in written if job.result for part in (job.id, job.result)])
    for key in ("jobs", "payloads", "results") if change.remove else ():
        step("HDEL", key, [job.id for job in change.remove])
    step("count", "", _words((state, lane, by) for (state, lane), by in change.counts_changed().items()))

    if (records := change.put + change.create) or change.delete:
        put = [record.key.encode() for record in change.put] + created
        step("HSET", "records", _pairs(put, [_encode((r.key, r.version, r.value, r.due)) for r in records]))
        step("HSET", "versions", _pairs(put, [b"%d" % record.version for record in records]))
        step("index", "keys", put)
        deleted = [key.encode() for key in change.delete]
        for command, key in (
            ("HDEL", "records"),
            ("HDEL", "versions"),
            ("HDEL", "numbers"),
            ("ZREM", "keys"),
        ):
            step(command, key, deleted)
        # A record that is created is in no index yet.
        timed = change.put + [record for record in change.create if record.due is not None]
        for (command, kind), values in _due_entries(timed, change.delete).items():
            step(command, f"due:{kind}", values)
    blanks = [(s.key.encode(), b"%d" % s.by, _encode((s.key, 1, b"", None))) for s in change.increment]
    step("increment", "numbers", [part for blank in blanks for part in blank])
    return arguments


def _head(job: StoredJob) -> bytes:
    return _encode(
        (job.state, job.at, job.lease, job.version, job.id, job.lane, job.rank, job.created, job.details)
    )


def _index_entries(jobs: Iterable[StoredJob]) -> dict[str, list[bytes]]:
    indexes: dict[str, list[bytes]] = defaultdict(list)
    state, lane, rank = -1, "", -1
    for job in jobs:
        # Neighbours mostly share all but the id.
        if job.rank != rank or job.lane != lane or job.state != state:
            state, lane, rank = job.state, job.lane, job.rank
            entries = indexes[f"index:{state}"]
            lead = lane.encode() + b"\0" + uint64.pack(rank)
        entries.append(lead + job.id)
        if state == SCHEDULED:
            indexes["due"].append(uint64.pack(job.at) + job.id)
    return indexes


def _due_entries(records: list[Record], deleted: list[str]) -> dict[tuple[str, str], list[bytes]]:
    entries: dict[tuple[str, str], list[bytes]] = defaultdict(list)
    for key, due in [(key, None) for key in deleted] + [(put.key, put.due) for put in records]:
        kind = key.partition("/")[0]
        if due is None:
            entries["ZREM", kind].append(key.encode())
        else:
            entries["ZADD", kind] += b"%d" % due, key.encode()
    return entries


def _pairs(fields: list[bytes], values: list[bytes]) -> list[bytes]:
    pairs = fields * 2
    pairs[::2], pairs[1::2] = fields, values
    return pairs


def _words(rows: Iterable[Iterable[str | int]]) -> list[bytes]:
    return [str(word).encode() for row in rows for word in row]
