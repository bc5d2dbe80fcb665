"""Turns a change into the steps of `apply.lua`, so that Lua does next to nothing for each job."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from struct import Struct

from msgspec import msgpack

from fairlane.model.change import Change
from fairlane.model.state import SCHEDULED, SUCCEEDED
from fairlane.model.stored import Record, StoredJob

Step = Callable[[str, str, Sequence[bytes]], None]

uint64 = Struct("!Q")
_encode = msgpack.Encoder().encode
_LONG = 8192
"""Lua hashes and copies every string that it sees, so longer values go round it."""


def steps_of(change: Change, apart: dict[bytes, bytes] | None) -> list[bytes]:
    """Long arguments and results are put in `apart`, if it is given, by the keys that they are to get."""
    arguments = [change.lease.encode()]

    def step(name: str, key: str, values: Sequence[bytes]) -> None:
        if values:
            arguments.extend((name.encode(), key.encode(), b"%d" % len(values)))
            arguments.extend(values)

    def keep(key: str, ids: list[bytes], values: list[bytes]) -> None:
        if apart is not None and max(map(len, values), default=0) > _LONG:
            short = dict(zip(ids, values, strict=True))
            long = [id for id, value in short.items() if len(value) > _LONG]
            apart.update({b"%s:%s" % (key.encode(), id): short.pop(id) for id in long})
            step("adopt", key, long)
            ids, values = list(short), list(short.values())
        step("HSET", key, _pairs(ids, values))

    added = [job.id for job in change.add]
    step("expect_absent", "jobs", added)
    if not change.only_adds():
        _check(change, step)
        _clear(change, step)
        _write_records(change, step)
    written = change.add + [new for _, new in change.move]
    for key, entries in _index_entries(written).items():
        step("index", key, entries)
    step("HSET", "jobs", _pairs([job.id for job in written], _heads(written)))
    keep("payloads", added, [job.payload for job in change.add])
    if change.move:
        filled, succeeded = [new for _, new in change.move if new.payload], [j for j in written if j.result]
        keep("payloads", [job.id for job in filled], [job.payload for job in filled])
        keep("results", [job.id for job in succeeded], [job.result for job in succeeded])
    step("count", "", _words((state, lane, by) for (state, lane), by in change.counts_changed().items()))
    return arguments


def _check(change: Change, step: Step) -> None:
    read = change.jobs_read()
    step("expect_jobs", "jobs", [job.id for job in read] + [b"%d" % job.version for job in read])
    step("expect_absent", "versions", [record.key.encode() for record in change.create])
    step("expect_records", "versions", _words(change.expect.items()))
    step("expect_numbers", "numbers", _words((s.key, s.low - s.by, s.high - s.by) for s in change.increment))


def _clear(change: Change, step: Step) -> None:
    """Take out what the jobs that move or go leave behind."""
    for key, entries in _index_entries(change.remove + [old for old, _ in change.move]).items():
        step("ZREM", key, entries)
    removed = [job.id for job in change.remove]
    step("HDEL", "jobs", removed)
    step("drop", "payloads", removed + [new.id for _, new in change.move if new.payload])
    step("drop", "results", removed + [old.id for old, _ in change.move if old.state == SUCCEEDED])


def _write_records(change: Change, step: Step) -> None:
    if (records := change.put + change.create) or change.delete:
        put = [record.key.encode() for record in records]
        step("HSET", "records", _pairs(put, [_encode((r.key, r.version, r.value, r.due)) for r in records]))
        step("HSET", "versions", _pairs(put, [b"%d" % record.version for record in records]))
        step("index", "keys", put)
        deleted = [key.encode() for key in change.delete]
        for key in ("records", "versions", "numbers"):
            step("HDEL", key, deleted)
        step("ZREM", "keys", deleted)
        # A record that is created is in no index yet.
        timed = change.put + [record for record in change.create if record.due is not None]
        for (command, kind), values in _due_entries(timed, change.delete).items():
            step(command, f"due:{kind}", values)
    blanks = [(s.key.encode(), b"%d" % s.by, _encode((s.key, 1, b"", None))) for s in change.increment]
    step("increment", "numbers", [part for blank in blanks for part in blank])


def _heads(jobs: list[StoredJob]) -> list[bytes]:
    return [
        _encode((j.state, j.at, j.lease, j.version, j.id, j.lane, j.rank, j.created, j.details)) for j in jobs
    ]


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
