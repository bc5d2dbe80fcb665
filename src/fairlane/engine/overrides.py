"""Limits as the store knows them: the definitions that workers publish, and what people set over them."""

from collections.abc import Callable, Iterable
from itertools import islice

from msgspec import msgpack

from fairlane.engine import keys
from fairlane.model.change import Change, Verdict
from fairlane.model.details import NEVER
from fairlane.model.lane import escape, unescape
from fairlane.model.limits import Limit, Override
from fairlane.model.salvage import salvage
from fairlane.model.stored import ABSENT, Record
from fairlane.store import Store

_decode_limit = msgpack.Decoder(Limit).decode
_decode_override = msgpack.Decoder(Override).decode


def publish(store: Store, limits: Iterable[Limit]) -> None:
    """So that a process without the app's code can show and steer them."""
    if records := [Record.new(f"limit/{escape(limit.name)}", msgpack.encode(limit)) for limit in limits]:
        store.apply(Change(put=records))


def published(store: Store) -> dict[str, Limit]:
    records = store.list_records("limit/")
    limits = (salvage(_decode_limit, each, "it is left out until a worker starts") for each in records)
    return {limit.name: limit for limit in limits if limit}


def read_override(record: Record) -> Override:
    consequence = "that limit is paused until it is resumed"
    return salvage(_decode_override, record, consequence) or Override(paused_until=NEVER)


def keys_after(store: Store, name: str, after: str | None, limit: int) -> list[str]:
    """The next keys of a limit that have a ledger or an override."""
    found = set()
    for key_of in (keys.ledger, keys.override):
        prefix = f"{key_of(name, None)}/"
        records = store.list_records(prefix, limit, key_of(name, after) if after else "")
        found |= {record.key.removeprefix(prefix) for record in islice(records, limit)}
    return [unescape(key) for key in sorted(found)[:limit]]


def update(store: Store, name: str, key: str | None, edit: Callable[[Override], Override]) -> None:
    where = keys.override(name, key)
    while True:
        record = store.read([where]).get(where)
        override = edit(read_override(record) if record else Override())
        change = Change(expect={where: record.version if record else ABSENT}, news=[keys.ledger(name, key)])
        if override == Override():
            change.delete.append(where)
        else:
            change.put.append(Record.new(where, msgpack.encode(override)))
        if store.apply(change) is Verdict.APPLIED:
            return
