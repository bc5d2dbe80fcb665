"""Schedules: `app.schedule` and `app.schedules`."""

import builtins
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any, Unpack

from fairlane.engine import backlog, keys, schedules
from fairlane.engine.definitions import ScheduleOptions, define
from fairlane.engine.runtime import Runtime
from fairlane.errors import InvalidOption, ScheduleDeclared, ScheduleNotFound, suggestion
from fairlane.job import Job
from fairlane.model.call import Call
from fairlane.model.change import Change
from fairlane.model.details import NEVER
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane, check_name
from fairlane.model.options import whole_number
from fairlane.model.schedule import (
    Schedule,
    ScheduleInfo,
    Tick,
    TickInfo,
)
from fairlane.model.time import instant, micros, to_datetime
from fairlane.rules import cron
from fairlane.rules import schedules as rules
from fairlane.twin import twin


class Schedules:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def set(self, name: str, call: Call[Any], /, **options: Unpack[ScheduleOptions]) -> ScheduleInfo:
        """Create or update a schedule. A pause is kept, and so is the next run unless the timing changes."""
        definition, store = define(self._runtime, call, options), self._runtime.store

        def edit(old: Schedule | None, change: Change) -> Schedule:
            self._refuse_declared(name, old, "set", "Change the declaration, or use another name.")
            schedule = rules.define(old, definition, store.now())
            schedule.declared, schedule.seen = None, []
            return schedule

        return _info(name, schedules.update(store, _checked(name), edit), stopped=False)

    def get(self, name: str) -> ScheduleInfo:
        schedule = self._load(name)
        return _info(name, schedule, stopped=self._stopped()(name, schedule))

    def list(self, *, after: str | None = None, limit: int | None = None) -> builtins.list[ScheduleInfo]:
        """In the order of their names."""
        store, stopped = self._runtime.store, self._stopped()
        stored = store.read(map(keys.schedule, self._runtime.schedules))
        for name in self._runtime.schedules:
            if not schedules.decode(stored.get(keys.schedule(name))):
                self._load(name)
        start = "" if after is None else keys.schedule(_checked(after))
        records = store.list_records(
            f"{keys.SCHEDULE}/", min(1000, whole_number("limit", limit or 1000)), start
        )
        found = ((schedules.name_of(record), schedules.decode(record)) for record in records)
        return [
            *islice((_info(name, each, stopped=stopped(name, each)) for name, each in found if each), limit)
        ]

    def pause(self, name: str) -> None:
        def edit(schedule: Schedule, change: Change) -> None:
            schedule.paused = True

        self._edit(name, edit)

    def resume(self, name: str) -> None:
        """None of the ticks that passed meanwhile fires."""

        def edit(schedule: Schedule, change: Change) -> None:
            if schedule.paused:
                now = self._runtime.store.now()
                schedule.next_run = cron.next_tick(schedule.definition.timing, now, schedule.next_run)
            schedule.paused = False

        self._edit(name, edit)

    def delete(self, name: str) -> None:
        store, key = self._runtime.store, keys.schedule(_checked(name))
        record = store.read([key]).get(key)
        self._refuse_declared(
            name, schedules.decode(record), "deleted", "Pause it, or remove the declaration."
        )
        if not record:
            raise self._not_found(name)
        store.apply(Change(delete=[key]))

    def trigger(self, name: str) -> Job[Any]:
        """Enqueue its job now, even if it is paused or its last job is still running."""
        link = self._runtime.link

        def edit(schedule: Schedule, change: Change) -> None:
            if full := backlog.refusals(link.store, link.backlog_caps, [schedule.definition.draft.lanes])[0]:
                raise full
            tick = Tick(link.store.now(), "triggered")
            schedules.enqueue_tick(schedule, tick, change, tick.at)
            schedule.remember(tick)

        schedule = self._edit(name, edit)
        assert schedule.last and schedule.last.job
        return Job(
            self._runtime, schedule.last.job, self._runtime.registry.codec_of(_lane(schedule).task), True
        )

    def upcoming(self, name: str, count: int = 5, after: datetime | None = None) -> builtins.list[datetime]:
        """The next ticks, in UTC, whether or not it is paused."""
        schedule, ticks = self._load(name), []
        at = self._runtime.store.now() if after is None else instant("after", after)
        for _ in range(whole_number("count", count, least=0, most=100_000)):
            if (at := cron.next_tick(schedule.definition.timing, at, schedule.next_run)) == NEVER:
                break
            ticks.append(to_datetime(at))
        return ticks

    aset = twin(set)
    aget = twin(get)
    alist = twin(list)
    apause = twin(pause)
    aresume = twin(resume)
    adelete = twin(delete)
    atrigger = twin(trigger)
    aupcoming = twin(upcoming)

    def _load(self, name: str) -> Schedule:
        key = keys.schedule(_checked(name))
        return schedules.decode(self._runtime.store.read([key]).get(key)) or self._edit(name, lambda *_: None)

    def _edit(self, name: str, edit: Callable[[Schedule, Change], None]) -> Schedule:
        """One that is declared here exists, although no worker may have stored it yet."""
        store, definition = self._runtime.store, self._runtime.schedules.get(_checked(name))

        def edited(schedule: Schedule | None, change: Change) -> Schedule:
            if not schedule and not definition:
                raise self._not_found(name)
            schedule = schedule or rules.declare(None, self._runtime.schedules[name], (), store.now())
            edit(schedule, change)
            return schedule

        return schedules.update(store, name, edited)

    def _stopped(self) -> Callable[[str, Schedule], bool]:
        live = cache(lambda: schedules.declarations(self._runtime.store))
        return lambda name, schedule: (
            bool(schedule.declared) and (up := live()) is not None and name not in up
        )

    def _refuse_declared(self, name: str, schedule: Schedule | None, done: str, advice: str) -> None:
        if schedule and not schedule.declared:
            return  # it was set at run time, and deleting it is what lets a declaration in
        if name in self._runtime.schedules or (
            schedule and name in (schedules.declarations(self._runtime.store) or {})
        ):
            raise ScheduleDeclared(f'Schedule "{name}" is declared in code, so it cannot be {done}. {advice}')

    def _not_found(self, name: str) -> ScheduleNotFound:
        some = islice(self._runtime.store.list_records(f"{keys.SCHEDULE}/", 200), 200)
        known = [*self._runtime.schedules, *map(schedules.name_of, some)]
        if name in known:
            return ScheduleNotFound(f'Schedule "{name}" is corrupt in the store. Set it again, or delete it.')
        return ScheduleNotFound(f'There is no schedule "{name}".{suggestion(name, known)}')


def declare(runtime: Runtime, name: str, call: Call[Any], options: Mapping[str, Any]) -> None:
    definition = define(runtime, call, options)
    if runtime.schedules.setdefault(_checked(name), definition) != definition:
        raise InvalidOption(f'Two different schedules are declared as "{name}". Give each its own name.')


def _checked(name: object) -> str:
    return check_name("A schedule's name", name)


def _lane(schedule: Schedule) -> Lane:
    draft = schedule.definition.draft
    return Lane.parse(draft.lanes[draft.result_position])


def _info(name: str, schedule: Schedule, *, stopped: bool) -> ScheduleInfo:
    definition, lane, last = schedule.definition, _lane(schedule), schedule.last
    timing, will_run = definition.timing, not (schedule.paused or stopped or schedule.next_run == NEVER)
    return ScheduleInfo(
        name=name,
        task=lane.task,
        group=lane.group,
        cron=timing.cron,
        every=timing.every and timing.every / micros(1),
        tz=timing.tz,
        description=cron.describe(timing),
        missed=definition.missed,
        overlap=definition.overlap,
        is_workflow=definition.draft.head is not None,
        declared=bool(schedule.declared),
        paused=schedule.paused,
        stopped=stopped,
        next_run=to_datetime(schedule.next_run) if will_run else None,
        last_run=to_datetime(last.at) if last else None,
        last_job=id_text(last.job) if last and last.job else None,
        ticks=[
            TickInfo(
                to_datetime(t.at),
                t.outcome,
                (t.job and id_text(t.job)) or None,
                to_datetime(t.before) if t.before else None,
            )
            for t in schedule.ticks
        ],
    )
