"""The store contract on Redis and Valkey. `lua/prelude.lua` has the map of the keys."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import msgpack
from redis import exceptions

from fairlane.errors import StoreError
from fairlane.model.change import Change, Verdict
from fairlane.model.stored import Record, StoredJob
from fairlane.store.contract import FORMAT, MAX_TAKE_BYTES, Head, Position, Promoted, Taken, Want
from fairlane.store.redis.client import Client
from fairlane.store.redis.steps import steps_of, uint64
from fairlane.store.url import StoreUrl

log = logging.getLogger("fairlane.store")

_LUA = Path(__file__).parent / "lua"
_TRANSIENT = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.ClusterError,
    exceptions.TryAgainError,
    exceptions.AskError,  # and MovedError
    OSError,
)
_BULKY = 2**17
"""Bytes in a record past which it counts as new work, as a page of a large batch must."""
_decode_job = msgpack.Decoder(StoredJob).decode
_decode_jobs = msgpack.Decoder(list[StoredJob]).decode
_decode_record = msgpack.Decoder(Record).decode


def open_backend(url: StoreUrl, namespace: str) -> RedisBackend:
    return RedisBackend(url, namespace)


class RedisBackend:
    def __init__(self, url: StoreUrl, namespace: str) -> None:
        self._url = url
        self._prefix = f"fairlane:{{{namespace}}}:"
        self._client = Client(url, self._prefix)
        # Channels are shared by all of a server's databases.
        self._channels = f"{self._prefix}{self._client.database}:"

    def is_transient(self, error: Exception) -> bool | None:
        if isinstance(error, exceptions.AuthenticationError):
            return False
        if isinstance(error, exceptions.RedisError) and str(error).startswith(("BUSY ", "NOREPLICAS ")):
            return True
        if isinstance(error, _TRANSIENT):
            return True
        return False if isinstance(error, exceptions.RedisError) else None

    def migrate(self) -> int:
        try:
            with self._client.library() as library:
                memory = library.info("memory")
        except exceptions.NoPermissionError:
            log.warning(
                '%s does not allow INFO, so see that its maxmemory-policy is "noeviction".', self._url
            )
            memory = {}
        # No key here has a time to live, so only the policies that evict any key can touch them.
        if memory.get("maxmemory") and (policy := memory.get("maxmemory_policy", "")).startswith("allkeys"):
            raise StoreError(
                f'{self._url} has maxmemory-policy "{policy}", so it may drop jobs. Set it to "noeviction".'
            )
        return int(self._run("migrate", "allow-oom", FORMAT))

    def now(self) -> int:
        seconds, micros = self._read("now")
        return int(seconds) * 1_000_000 + int(micros)

    def apply(self, change: Change) -> Verdict:
        # A full server refuses new work, while workers can still drain it.
        revises = change.move or change.remove or change.delete or change.expect or change.expect_jobs
        is_new_work = not revises and (change.add or any(len(put.value) > _BULKY for put in change.put))
        flags = "" if is_new_work else "allow-oom"
        apart: dict[bytes, bytes] = {}
        steps = steps_of(change, apart)
        if apart:
            try:
                return Verdict(self._apply_with(apart, flags, steps).decode())
            except exceptions.ResponseError:
                # Only a script may write to a full server, and only it can tell what else is wrong.
                steps = steps_of(change, None)
        return Verdict(self._run("apply", flags, *steps).decode())

    def take(self, lease: str, sequence: int, plan: Sequence[Want]) -> Taken | None:
        stamp = msgpack.encode(sequence) + msgpack.encode(lease)
        reply = self._run("take", "allow-oom", lease, sequence, stamp, MAX_TAKE_BYTES, *_lines(plan))
        return None if reply is None else self._taken(*reply)

    def peek(self, plan: Sequence[Want]) -> Taken:
        return self._taken(*self._read("peek", MAX_TAKE_BYTES, *_lines(plan)))

    def promote(self, limit: int) -> Promoted:
        heads, due = self._run("promote", "allow-oom", limit)
        return Promoted(list(map(_head, heads)), int.from_bytes(due[0][:8]) if due else None)

    def scan(self, state: int, after: str, limit: int) -> list[Head]:
        return list(map(_head, self._read("scan", state, after, limit)))

    def find(
        self, state: int, lanes: Sequence[str], after: Position, each: int, limit: int
    ) -> list[StoredJob]:
        position = uint64.pack(after[0]) + after[1]
        return list(map(_decode_job, self._read("find", state, position, each, limit, *lanes)))

    def get(self, ids: Sequence[bytes], *, payload: bool, result: bool) -> list[StoredJob]:
        heads, payloads, results = self._read("get", int(payload), int(result), *ids)
        payloads, results = self._whole("payloads", ids, payloads), self._whole("results", ids, results)
        jobs = []
        for index, head in enumerate(heads):
            if head:
                job = _decode_job(head)
                job.payload = payloads[index] if payload else b""
                job.result = results[index] if result else b""
                jobs.append(job)
        return jobs

    def counts(self, parts: Sequence[str] | None) -> list[tuple[int, str, int]]:
        pairs = (
            pair
            for flat in self._read("counts", *parts or ())
            for pair in zip(flat[::2], flat[1::2], strict=True)
        )
        return [(int(field[:1]), field[1:].decode(), int(jobs)) for field, jobs in pairs]

    def search(self, state: int, after: str, fragments: Sequence[str], limit: int) -> list[str]:
        return [lane.decode() for lane in self._read("search", state, after, limit, *fragments)]

    def read(self, keys: Sequence[str]) -> list[Record]:
        return _records(*self._read("records", *keys))

    def list_records(self, ranges: Sequence[tuple[str, str]], each: int) -> list[Record]:
        return _records(*self._read("list_records", each, *(bound for bounds in ranges for bound in bounds)))

    def due_records(self, kind: str, until: int, limit: int) -> list[Record]:
        return _records(*self._read("due_records", kind, until, limit))

    def publish(self, topic: str, message: str) -> None:
        self._client.call("PUBLISH", self._channels + topic, message)

    def subscribe(self, topics: Sequence[str]) -> _Messages:
        return _Messages(self._client.library(), self._channels, topics)

    def facts(self) -> dict[str, str]:
        with self._client.library() as library:
            info, saving = library.info(), {}
            with suppress(exceptions.ResponseError):  # hosted servers often refuse CONFIG
                saving = library.config_get("appendfsync", "save")
        server = "valkey" if "valkey_version" in info else "redis"
        facts = {
            name: str(info.get(name, 0))
            for name in ("maxmemory", "maxmemory_policy", "used_memory", "aof_enabled")
        }
        return facts | saving | {"server": server.title(), "version": str(info[f"{server}_version"])}

    def tidy(self) -> None:
        """Nothing is put off here: scripts count as they go."""

    def close(self) -> None:
        self._client.close()

    def _apply_with(self, apart: dict[bytes, bytes], flags: str, steps: list[bytes]) -> Any:
        keys = [f"{self._prefix}incoming:".encode() + key for key in apart]
        replies = self._client.call_each(
            ("MULTI",),
            *(("SET", key, value) for key, value in zip(keys, apart.values(), strict=True)),
            ("EVAL", _script("apply", flags)[0], 1, self._prefix, *steps),
            ("DEL", *keys),
            ("EXEC",),
        )
        if isinstance(verdict := replies[-1][-2], Exception):
            raise verdict
        return verdict

    def _taken(self, packed: bytes, payloads: list[bytes | int], heads: list[bytes]) -> Taken:
        jobs = _decode_jobs(b"\xdd" + len(payloads).to_bytes(4) + packed)
        for job, payload in zip(
            jobs, self._whole("payloads", [job.id for job in jobs], payloads), strict=True
        ):
            job.payload = payload
        return Taken(jobs, dict(map(_head, heads)))

    def _whole(self, key: str, ids: Sequence[bytes], values: list[Any]) -> list[bytes]:
        """Fetch the jobs' arguments or results that a script gave only the size of."""
        if int not in map(type, values):
            return values
        if long := [at for at, value in enumerate(values) if type(value) is int and value]:
            stem = f"{self._prefix}{key}:".encode()
            for at, value in zip(
                long, self._client.call("MGET", *(stem + ids[at] for at in long)), strict=True
            ):
                if value is None:
                    raise exceptions.TryAgainError("a job changed while it was read")
                values[at] = value
        return [value or b"" for value in values]

    def _read(self, *arguments: object) -> Any:
        return self._run("read", "no-writes", *arguments)

    def _run(self, name: str, flags: str, *arguments: object) -> Any:
        source, digest = _script(name, flags)
        try:
            try:
                return self._client.call("EVALSHA", digest, 1, self._prefix, *arguments)
            except exceptions.NoScriptError:
                return self._client.call("EVAL", source, 1, self._prefix, *arguments)
        except exceptions.OutOfMemoryError as error:
            raise StoreError(
                f"{self._url} is full, and takes no new jobs. Workers can still run those that it has. "
                "Raise its maxmemory, shorten the app's retention, or delete finished jobs."
            ) from error


class _Messages:
    def __init__(self, library: Any, channels: str, topics: Sequence[str]) -> None:
        self._library = library
        self._pubsub = pubsub = library.pubsub()
        self._channels = channels
        pubsub.subscribe(*(channels + topic for topic in topics))
        for _ in topics:
            pubsub.get_message(timeout=5)  # the confirmations

    def receive(self, timeout: float) -> tuple[str, str] | None:
        message = self._pubsub.get_message(timeout=timeout)
        if not message or message["type"] != "message":
            return None
        return message["channel"].decode().removeprefix(self._channels), message["data"].decode()

    def close(self) -> None:
        self._pubsub.close()
        self._library.close()


@cache
def _script(name: str, flags: str) -> tuple[bytes, str]:
    shebang = f"#!lua flags={flags}\n" if flags else "#!lua\n"
    source = shebang.encode() + (_LUA / "prelude.lua").read_bytes() + (_LUA / f"{name}.lua").read_bytes()
    return source, hashlib.sha1(source, usedforsecurity=False).hexdigest()


def _lines(plan: Sequence[Want]) -> list[str | int]:
    return [part for want in plan for part in (want.lane, want.jobs)]


def _head(entry: bytes) -> Head:
    return entry[:-25].decode(), int.from_bytes(entry[-24:-16])


def _records(stored: list[bytes | None], numbers: list[bytes | None]) -> list[Record]:
    records = []
    for data, number in zip(stored, numbers, strict=True):
        if data:
            record = _decode_record(data)
            record.number = int(number or 0)
            records.append(record)
    return records
