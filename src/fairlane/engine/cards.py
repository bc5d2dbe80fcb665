"""Tasks as the store knows them."""

import inspect
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin
from uuid import UUID

from msgspec import msgpack

from fairlane.codec.aliases import expanded
from fairlane.codec.secrets import holds_secret, is_secret
from fairlane.model.card import Card, Parameter
from fairlane.model.change import Change
from fairlane.model.lane import escape
from fairlane.model.salvage import salvage
from fairlane.model.stored import Record
from fairlane.registry import Registry, TaskSpec
from fairlane.store import Store

SCALARS: dict[str, type] = {
    kind.__name__: kind
    for kind in (str, int, float, bool, bytes, UUID, Decimal, datetime, date, time, timedelta)
}
_decode = msgpack.Decoder(Card).decode


def card_of(task: TaskSpec) -> Card:
    codec, routing = task.codec, task.routing
    parameters = tuple(
        _parameter(each, codec.resolve(each.annotation)) for each in codec.signature.parameters.values()
    )
    summary = (inspect.getdoc(task.function) or "").partition("\n")[0][:200].encode(errors="replace").decode()
    secret_result = holds_secret(codec.resolve(codec.signature.return_annotation))
    return Card(
        task.name, routing.queue, routing.priority, routing.requires, parameters, secret_result, summary
    )


def publish(store: Store, tasks: Iterable[TaskSpec]) -> None:
    records = [Record.new(_key(task.name), msgpack.encode(card_of(task))) for task in tasks]
    stored = {key: record.value for key, record in store.read(record.key for record in records).items()}
    if changed := [record for record in records if stored.get(record.key) != record.value]:
        store.apply(Change(put=changed))


def find(store: Store, registry: Registry, name: str) -> Card | None:
    if name in registry.tasks:
        return card_of(registry.tasks[name])
    record = store.read([_key(name)]).get(_key(name))
    return _card(record)


def known(store: Store, registry: Registry) -> dict[str, Card]:
    cards = [
        *filter(None, map(_card, store.list_records("task/"))),
        *map(card_of, registry.tasks.values()),
    ]
    return {card.name: card for card in cards}


def _card(record: Record | None) -> Card | None:
    return salvage(_decode, record, "that task is not described until one of its workers starts")


def _parameter(parameter: inspect.Parameter, hint: Any) -> Parameter:
    members = get_args(plain) if isinstance(plain := expanded(hint), UnionType) else [plain]
    kinds = {_type_of(member) for member in members if member is not NoneType}
    return Parameter(
        parameter.name,
        int(parameter.kind),
        required=parameter.default is parameter.empty and not str(parameter).startswith("*"),
        hint="" if hint is Any else inspect.formatannotation(hint)[:200],
        type=kinds.pop() if len(kinds) == 1 else "any",
        nullable=NoneType in members or parameter.default is None,
        secret=is_secret(parameter.name, hint),
    )


def _type_of(hint: Any) -> str:
    if get_origin(hint) is Literal or (isinstance(hint, type) and issubclass(hint, Enum)):
        kinds = {type(getattr(value, "value", value)) for value in get_args(hint) or hint}
        return _type_of(kinds.pop()) if len(kinds) == 1 else "any"
    if hint in SCALARS.values():
        return str(hint.__name__)
    if isinstance(hint, type) and (issubclass(hint, PurePath | str) or hint.__name__.startswith("Secret")):
        return "text"
    return "json" if isinstance(get_origin(hint) or hint, type) and hint is not Any else "any"


def _key(name: str) -> str:
    return f"task/{escape(name)}"
