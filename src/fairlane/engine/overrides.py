"""Limits as the store knows them: the definitions that workers publish, and what people set over them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from msgspec import msgpack

from fairlane.engine import keys
from fairlane.model.change import Change, Verdict
from fairlane.model.lane import escape
from fairlane.model.limits import Limit, Override
from fairlane.model.stored import ABSENT, Record
from fairlane.store import Store


def publish(store: Store, limits: Iterable[Limit]) -> None:
    """So that a process without the app's code can show and steer them."""
    if records := [Record.new(f"limit/{escape(limit.name)}", msgpack.encode(limit)) for limit in limits]:
        store.apply(Change(put=records))


def published(store: Store) -> dict[str, Limit]:
    limits = (msgpack.decode(record.value, type=Limit) for record in store.list_records("limit/"))
    return {limit.name: limit for limit in limits}


def update(store: Store, name: str, key: str | None, edit: Callable[[Override], Override]) -> None:
    where = keys.override(name, key)
    while True:
        record = store.read([where]).get(where)
        override = edit(msgpack.decode(record.value, type=Override) if record else Override())
        change = Change(expect={where: record.version if record else ABSENT}, news=[keys.ledger(name, key)])
        if override == Override():
            change.delete.append(where)
        else:
            change.put.append(Record.new(where, msgpack.encode(override)))
        if store.apply(change) is Verdict.APPLIED:
            return
