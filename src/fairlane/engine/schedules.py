"""Keeps and fires schedules. A tick's jobs commit together with the schedule's advance."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from msgspec import msgpack

from fairlane.engine import backlog, bell, keys, leases
from fairlane.engine.additions import additions
from fairlane.engine.controls import BacklogCaps
from fairlane.engine.landing import lands
from fairlane.errors import BacklogFull
from fairlane.model.change import Change, Verdict
from fairlane.model.draft import MOST_JOBS, Draft
from fairlane.model.lane import unescape
from fairlane.model.salvage import UNREADABLE
from fairlane.model.schedule import Definition, Schedule, Tick
from fairlane.model.state import UNFINISHED
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import SECOND
from fairlane.rules import schedules as rules
from fairlane.store import Store

log = logging.getLogger("fairlane.worker")

_BROKEN_PAUSE = 60 * SECOND
_decode = msgpack.Decoder(Schedule).decode


class _Due(NamedTuple):
    record: Record
    schedule: Schedule
    ticks: list[Tick]
    again: int
    """When its record is next due."""

    def wanted(self) -> list[list[str]]:
        """The lanes of the jobs of each tick that is to be enqueued."""
        return [self.schedule.definition.draft.lanes for tick in self.ticks if tick.outcome == "enqueued"]


def name_of(record: Record) -> str:
    return unescape(keys.name_of(record.key))


def decode(record: Record | None) -> Schedule | None:
    """None also for one that is corrupt."""
    try:
        return _decode(record.value) if record else None
    except UNREADABLE:
        return None


def declarations(store: Store) -> dict[str, set[str]] | None:
    """The fingerprints that live workers declare, by name. None if no worker is up."""
    profiles, found = leases.live_profiles(store), dict[str, set[str]]()
    for name, fingerprint in (pair for profile in profiles for pair in profile.schedules.items()):
        found.setdefault(name, set()).add(fingerprint)
    return found if profiles else None


def update(store: Store, name: str, edit: Callable[[Schedule | None, Change], Schedule]) -> Schedule:
    """`edit` may add jobs to the change. It must give the same for what it has already edited."""
    key = keys.schedule(name)
    while True:
        record, change = store.read([key]).get(key), Change()
        schedule = edit(decode(record), change)
        change.include(_write(record, key, schedule, store.now()))
        if lands(store, change):
            return schedule


def declare(store: Store, declared: Mapping[str, Definition]) -> list[str]:
    """Make a live worker's declarations hold where they should. Returns the names that run-time ones have."""
    records, live, changes, taken = store.read(map(keys.schedule, declared)), cache(declarations), [], []
    for name, definition in declared.items():
        record = records.get(key := keys.schedule(name))
        schedule, now = decode(record), store.now()
        if schedule and not schedule.declared:
            taken.append(name)
            continue
        is_stopped = record and schedule and record.due is None and not schedule.paused
        if schedule and not is_stopped and schedule.seen[-1] == schedule.declared == definition.fingerprint():
            continue
        schedule = rules.declare(schedule, definition, (live(store) or {}).get(name, ()), now)
        if not record or is_stopped or msgpack.encode(schedule) != record.value:
            changes.append(_write(record, key, schedule, now))
    if changes and Verdict.CONFLICT in store.commit(changes):
        return declare(store, declared)
    return taken


def fire(
    store: Store, caps: BacklogCaps, records: Sequence[Record], up_since: int, declared: Mapping[str, str]
) -> None:
    """Fire schedules that are due. `declared` has this worker's own fingerprints."""
    schedules, live = [decode(record) for record in records], cache(declarations)
    lasts = store.get(
        [s.last.job for s in schedules if s and s.last and s.last.job and s.definition.overlap == "skip"]
    )
    now, changes, due, jobs = store.now(), [], list[_Due](), 0
    for record, schedule in zip(records, schedules, strict=True):
        name = name_of(record)
        others = schedule.declared if schedule and schedule.declared != declared.get(name) else None
        if others and others not in (live(store) or {}).get(name, ()):
            # It stops, until a worker that declares it starts it again.
            changes.append(Change().swap(record, Record.new(record.key, record.value)))
            continue
        last = lasts.get(schedule.last.job or b"") if schedule and schedule.last else None
        try:
            due.append(_plan(record, schedule or _decode(record.value), last, now, up_since))
        except Exception as error:  # such as a zone that this machine lacks
            log.error("Schedule %r cannot fire, and will be tried again in a minute: %r", name, error)
            changes.append(Change().swap(record, Record.new(record.key, record.value, now + _BROKEN_PAUSE)))
            continue
        if (jobs := jobs + sum(map(len, due[-1].wanted()))) >= MOST_JOBS:
            break  # the rest are still due, and make the next page
    refusals = iter(backlog.refusals(store, caps, [lanes for each in due for lanes in each.wanted()]))
    store.commit(changes + [_advance(each, refusals, store.now()) for each in due])


def enqueue_tick(schedule: Schedule, tick: Tick, change: Change, now: int) -> None:
    draft: Draft[Any] = schedule.definition.draft.renewed()
    change.include(additions(draft, now, now, tick.at))
    tick.job = draft.ids[draft.result_position]


def is_catching_up(store: Store) -> bool:
    """Whether a missed tick is about to fire, now that the job before it may have finished."""
    records = store.due_records(keys.SCHEDULE, store.now() + SECOND, 100)
    return any((each := decode(record)) and each.next_run < (record.due or 0) for record in records)


def _plan(record: Record, schedule: Schedule, last: StoredJob | None, now: int, up_since: int) -> _Due:
    is_busy = last is not None and last.state in UNFINISHED
    firing = rules.fire(schedule, now, up_since, is_busy)
    schedule.next_run = again = firing.next_run
    if firing.waits:
        waited = now - last.created if last and is_busy else 0
        again = now + min(5 * SECOND, SECOND // 50 + waited // 4)
    return _Due(record, schedule, firing.ticks, again)


def _advance(due: _Due, refusals: Iterator[BacklogFull | None], now: int) -> Change:
    change = Change()
    for tick in due.ticks:
        if tick.outcome == "enqueued" and next(refusals):
            tick.outcome = "backlog_full"
        elif tick.outcome == "enqueued":
            enqueue_tick(due.schedule, tick, change, now)
        due.schedule.remember(tick)
    return change.swap(due.record, Record.new(due.record.key, msgpack.encode(due.schedule), due.again))


def _write(record: Record | None, key: str, schedule: Schedule, now: int) -> Change:
    due = None if schedule.paused else schedule.next_run
    return Change(news=bell.news_of(due, now)).swap(record, Record.new(key, msgpack.encode(schedule), due))
