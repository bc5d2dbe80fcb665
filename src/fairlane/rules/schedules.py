"""Which of a schedule's due ticks make jobs, and which of its declarations holds."""

from collections.abc import Container
from typing import NamedTuple

from fairlane.model.schedule import Definition, Schedule, Tick
from fairlane.model.time import SECOND
from fairlane.rules.cron import last_tick, next_tick

_MISSED_AFTER = 60 * SECOND
_JUST_NOW = SECOND // 10
_MOST_JOBS = 1000
_MOST_SEEN = 20


class Firing(NamedTuple):
    ticks: list[Tick]
    """Those that are to be enqueued have no job yet."""
    next_run: int
    waits: bool = False
    """Whether `next_run` is a missed tick, which waits for the job before it."""


def fire(schedule: Schedule, now: int, up_since: int, is_busy: bool) -> Firing:
    """A tick is missed if it passed before this worker was up, or over a minute ago."""
    definition, at, ticks = schedule.definition, schedule.next_run, []
    timing, overlaps = definition.timing, definition.overlap == "allow"
    on_time = max(min(up_since, now - _JUST_NOW), now - _MISSED_AFTER)
    if at < on_time and definition.missed == "all" and not overlaps:
        following = at if is_busy else next_tick(timing, at, at)
        return Firing([] if is_busy else [Tick(at, "enqueued")], following, waits=following < on_time)
    if at < on_time and definition.missed != "all":
        last = last_tick(timing, at, on_time)
        following = next_tick(timing, last, at)
        # A tick that is on time does for the missed ones too.
        resume = last if definition.missed == "once" and following > now else following
        ticks += [Tick(at, "missed", before=resume)] if resume > at else []
        at = resume
    while at <= now and len(ticks) * len(definition.draft.lanes) <= _MOST_JOBS:
        ticks.append(Tick(at, "enqueued" if overlaps or not is_busy else "overlap"))
        at, is_busy = next_tick(timing, at, at), True
    return Firing(ticks, at)


def define(schedule: Schedule | None, definition: Definition, now: int) -> Schedule:
    """The next run stays as it is, unless the timing has changed."""
    if schedule and schedule.definition.timing == definition.timing:
        next_run = schedule.next_run
    else:
        next_run = next_tick(definition.timing, now, now)
    schedule = schedule or Schedule(definition, next_run)
    schedule.definition, schedule.next_run = definition, next_run
    return schedule


def declare(schedule: Schedule | None, definition: Definition, live: Container[str], now: int) -> Schedule:
    """Of the definitions that live workers declare, the one that came last holds."""
    own = definition.fingerprint()
    schedule = schedule or define(None, definition, now)
    if own not in schedule.seen:
        # A worker whose definition was forgotten would take it for the newest.
        older, recent = schedule.seen[: 1 - _MOST_SEEN], schedule.seen[1 - _MOST_SEEN :]
        schedule.seen = [*(each for each in older if each in live), *recent, own]
    if not any(later in live for later in schedule.seen[schedule.seen.index(own) + 1 :]):
        define(schedule, definition, now).declared = own
    return schedule
