"""Keeps and fires schedules. A tick's jobs commit together with the schedule's advance."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from msgspec import DecodeError, msgpack

from fairlane.engine import backlog, bell, keys, leases
from fairlane.engine.additions import additions
from fairlane.engine.controls import BacklogCaps
from fairlane.model.change import Change, Verdict
from fairlane.model.draft import MOST_JOBS, Draft
from fairlane.model.lane import unescape
from fairlane.model.schedule import Definition, Schedule, Tick
from fairlane.model.state import UNFINISHED
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import SECOND
from fairlane.rules import schedules as rules
from fairlane.store import Store

log = logging.getLogger("fairlane.worker")

_BROKEN_PAUSE = 60 * SECOND
_decode = msgpack.Decoder(Schedule).decode


def name_of(record: Record) -> str:
    return unescape(keys.name_of(record.key))


def decode(record: Record | None) -> Schedule | None:
    """None also for one that is corrupt."""
    try:
        return _decode(record.value) if record else None
    except DecodeError:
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
        # A commit whose reply was lost conflicts with itself when it is sent again.
        if store.apply(change) is Verdict.APPLIED or store.get([job.id for job in change.add[:1]]):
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
    now, changes, jobs = store.now(), [], 0
    for record, schedule in zip(records, schedules, strict=True):
        name = name_of(record)
        others = schedule.declared if schedule and schedule.declared != declared.get(name) else None
        if others and others not in (live(store) or {}).get(name, ()):
            # It stops, until a worker that declares it starts it again.
            changes.append(Change().swap(record, Record.new(record.key, record.value)))
            continue
        last = lasts.get(schedule.last.job or b"") if schedule and schedule.last else None
        try:
            changes.append(
                _advance(store, caps, record, schedule or _decode(record.value), last, now, up_since)
            )
        except (ValueError, LookupError, OverflowError) as error:
            log.error("Schedule %r cannot fire, and will be tried again in a minute: %r", name, error)
            changes.append(Change().swap(record, Record.new(record.key, record.value, now + _BROKEN_PAUSE)))
        # A cap on a backlog must see each job that came before.
        if (jobs := jobs + len(changes[-1].add)) >= (1 if caps.any() else MOST_JOBS):
            store.commit(changes)
            changes, jobs = [], 0
    if changes:
        store.commit(changes)


def enqueue_tick(schedule: Schedule, tick: Tick, change: Change, now: int) -> None:
    draft: Draft[Any] = schedule.definition.draft.renewed()
    change.include(additions(draft, now, now, tick.at))
    tick.job = draft.ids[draft.result_position]


def is_catching_up(store: Store) -> bool:
    """Whether a missed tick is about to fire, now that the job before it may have finished."""
    records = store.due_records(keys.SCHEDULE, store.now() + SECOND, 100)
    return any((each := decode(record)) and each.next_run < (record.due or 0) for record in records)


def _advance(
    store: Store,
    caps: BacklogCaps,
    record: Record,
    schedule: Schedule,
    last: StoredJob | None,
    now: int,
    up_since: int,
) -> Change:
    is_busy = last is not None and last.state in UNFINISHED
    firing, change = rules.fire(schedule, now, up_since, is_busy), Change()
    wanted = [schedule.definition.draft.lanes for tick in firing.ticks if tick.outcome == "enqueued"]
    refusals = iter(backlog.refusals(store, caps, wanted))
    for tick in firing.ticks:
        if tick.outcome == "enqueued" and next(refusals):
            tick.outcome = "backlog_full"
        elif tick.outcome == "enqueued":
            enqueue_tick(schedule, tick, change, store.now())
        schedule.remember(tick)
    schedule.next_run = due = firing.next_run
    if firing.waits:
        waited = now - last.created if last and is_busy else 0
        due = now + min(5 * SECOND, SECOND // 50 + waited // 4)
    return change.swap(record, Record.new(record.key, msgpack.encode(schedule), due))


def _write(record: Record | None, key: str, schedule: Schedule, now: int) -> Change:
    due = None if schedule.paused else schedule.next_run
    return Change(news=bell.news_of(due, now)).swap(record, Record.new(key, msgpack.encode(schedule), due))
