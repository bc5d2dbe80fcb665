"""Pauses and group settings: stored, and followed by every process.

Each write also appends its key to one short log, so a follower polls one record however many there are.
"""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Literal, cast

from msgspec import Struct, msgpack

from fairlane.model.change import Change, Verdict
from fairlane.model.lane import Lane, escape, unescape
from fairlane.model.salvage import salvage
from fairlane.model.stored import ABSENT, Record
from fairlane.store import Store

Scope = Literal["queue", "task", "group"]

LOG = "controls/log"
_LOG_LENGTH = 50
_TRUSTED_FOR = 0.5


class Control(Struct, frozen=True, omit_defaults=True):
    paused: bool = False
    weight: float = 1
    concurrency: int | None = None
    max_backlog: int | None = None


class _Log(Struct):
    writes: int = 0
    latest: list[str] = []
    caps_backlogs: bool = False
    """Whether any group has ever had a `max_backlog`. Until then, producers look no further."""


_decode_control = msgpack.Decoder(Control).decode
_decode_log = msgpack.Decoder(_Log).decode


def read(store: Store, scope: Scope, names: Iterable[str]) -> dict[str, Control]:
    wanted = {_key(scope, name): name for name in names}
    records = store.read(wanted)
    return {name: _control(records.get(key)) for key, name in wanted.items()}


def read_all(store: Store, scope: Scope) -> dict[str, Control]:
    return {_parse(record.key)[1]: _control(record) for record in store.list_records(f"control/{scope}/")}


def names_after(store: Store, scope: Scope, after: str | None, limit: int) -> list[str]:
    """The next names that have a control, in the order of lanes' keys, in which a name ends in a slash."""
    cursor = b"" if after is None else f"{escape(after)}/".encode()
    # A name that sorts before the cursor here can sort after it there only by being a prefix of it.
    prefixes = [after[:size] for size in range(1, len(after))] if after else []
    records = store.list_records(f"control/{scope}/", 2 * limit, _key(scope, after) if after else "")
    found = [
        *store.read(_key(scope, name) for name in prefixes),
        *(each.key for each in islice(records, 2 * limit)),
    ]
    return [name for _, name in map(_parse, found) if f"{escape(name)}/".encode() > cursor]


def update(store: Store, scope: Scope, name: str, edit: Callable[[Control], Control]) -> None:
    key = _key(scope, name)
    while True:
        records = store.read([key, LOG])
        control, log = edit(_control(records.get(key))), _log(records.get(LOG))
        caps_backlogs = log.caps_backlogs or control.max_backlog is not None
        log = _Log(log.writes + 1, [*log.latest, key][-_LOG_LENGTH:], caps_backlogs)
        change = Change(expect={LOG: records[LOG].version if LOG in records else ABSENT}, news=[LOG])
        change.put.append(Record.new(LOG, msgpack.encode(log)))
        if control == Control():
            change.delete.append(key)
        else:
            change.put.append(Record.new(key, msgpack.encode(control)))
        if store.apply(change) is Verdict.APPLIED:
            # So that workers hear of it before they hear of what the caller enqueues next.
            store.announcer.flush()
            return


def pause_of(lane: Lane, paused: Callable[[Scope, str], bool]) -> tuple[Scope, str] | None:
    parts: tuple[tuple[Scope, str], ...] = ("queue", lane.queue), ("task", lane.task), ("group", lane.group)
    return next((part for part in parts if paused(*part)), None)


class Follower:
    """A worker's copy of all the controls."""

    def __init__(self, store: Store) -> None:
        self.paused: set[tuple[Scope, str]] = set()
        self.weights: dict[str, float] = {}
        self.concurrency: dict[str, int] = {}
        self._store = store
        self._writes = 0

    def is_paused(self, lane: Lane) -> bool:
        return bool(self.paused) and pause_of(lane, lambda *part: part in self.paused) is not None

    def refresh(self) -> list[tuple[Scope, str]]:
        """Returns what has been paused or resumed, or has had its concurrency changed."""
        log = _log(self._store.read([LOG]).get(LOG))
        missed = log.writes - self._writes
        if not missed:
            return []
        if 0 < missed <= len(log.latest):
            stale = {_parse(key) for key in log.latest[-missed:]}
            records = list(self._store.read(log.latest[-missed:]).values())
        else:
            stale = self.paused | {("group", name) for name in (*self.weights, *self.concurrency)}
            records = list(self._store.list_records("control/"))
        self._writes = log.writes
        controls = dict.fromkeys(stale, Control()) | {
            _parse(record.key): _control(record) for record in records
        }
        return [part for part, control in controls.items() if self._adopt(part, control)]

    def _adopt(self, part: tuple[Scope, str], control: Control) -> bool:
        scope, name = part
        changed = control.paused != (part in self.paused)
        (self.paused.add if control.paused else self.paused.discard)(part)
        if scope == "group":
            changed |= self.concurrency.pop(name, None) != control.concurrency
            self.weights.pop(name, None)
            if control.concurrency:
                self.concurrency[name] = control.concurrency
            if control.weight != 1:
                self.weights[name] = control.weight
        return changed


class BacklogCaps:
    """A producer's way to the groups' `max_backlog`. With none set, it costs two reads a second at most."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._none_until = 0.0
        self._some = False

    def forget(self) -> None:
        self._none_until = 0.0

    def any(self) -> bool:
        if not self._some and (now := time.monotonic()) >= self._none_until:
            self._some = _log(self._store.read([LOG]).get(LOG)).caps_backlogs
            self._none_until = now + _TRUSTED_FOR
        return self._some

    def of(self, groups: Iterable[str]) -> dict[str, int]:
        controls = read(self._store, "group", groups)
        return {group: control.max_backlog for group, control in controls.items() if control.max_backlog}


def _key(scope: Scope, name: str) -> str:
    return f"control/{scope}/{escape(name)}"


def _parse(key: str) -> tuple[Scope, str]:
    _, scope, name = key.split("/")
    return cast(Scope, scope), unescape(name)


def _control(record: Record | None) -> Control:
    control = salvage(_decode_control, record, "what it names is paused until it is resumed")
    return control or Control(paused=record is not None)


def _log(record: Record | None) -> _Log:
    log = salvage(_decode_log, record, "every control is read again")
    # A count that no follower has seen makes each read everything.
    return log or (_Log(-record.version, [], caps_backlogs=True) if record else _Log())
