"""Checks a schedule's call and options, which makes a definition of them."""

from collections.abc import Mapping
from typing import Any, TypedDict, get_args
from zoneinfo import ZoneInfo

from msgspec import msgpack

from fairlane.codec.template import sources_in
from fairlane.engine import layout
from fairlane.engine.prepare import prepare, refuse_options
from fairlane.engine.runtime import Runtime
from fairlane.errors import (
    InvalidOption,
    PayloadTooLarge,
    check_options,
)
from fairlane.model.call import Call
from fairlane.model.draft import MOST_JOBS
from fairlane.model.limits import check_zone, one_of
from fairlane.model.schedule import (
    Definition,
    Missed,
    Overlap,
    Timing,
)
from fairlane.model.time import Duration, micros, seconds
from fairlane.rules import cron

MOST_BYTES = 2**20
"""A schedule is rewritten at every tick."""
SHORTEST_INTERVAL = 0.01
_NOT_FOR_TICKS = ("run_at", "idempotency_key", "debounce", "connection")


class ScheduleOptions(TypedDict, total=False):
    cron: str | None
    every: Duration | None
    tz: str | ZoneInfo
    missed: Missed
    overlap: Overlap
    on_success: Call[Any] | None
    cleanup: Call[Any] | None


def define(runtime: Runtime, call: Call[Any], given: Mapping[str, Any]) -> Definition:
    check_options("schedule option", given, ScheduleOptions.__annotations__)
    options = {name: value for name, value in given.items() if value is not None}
    if type(call) is not Call:
        raise InvalidOption(f"A schedule takes a call made by task.bind(...), not {call!r}.")
    handlers = options.get("on_success"), options.get("cleanup")
    if any(handlers) or call.predecessors or any(True for _ in sources_in((call.args, dict(call.kwargs)))):
        draft = layout.workflow(call, *handlers, runtime.max_payload)
    else:
        draft = prepare([call], runtime.max_payload)
    for each in draft.options:
        refuse_options(each, "in a schedule", *_NOT_FOR_TICKS)
        if each.expires and each.expires.is_instant:
            raise InvalidOption("In a schedule, expires must be a duration, not an instant.")
    missed = one_of("missed", options.get("missed", "once"), get_args(Missed))
    overlap = one_of("overlap", options.get("overlap", "skip"), get_args(Overlap))
    definition = Definition(_timing(options), missed, overlap, draft.storable())
    if len(draft.ids) > MOST_JOBS or len(msgpack.encode(definition)) > MOST_BYTES:
        raise PayloadTooLarge(
            f"A schedule may hold {MOST_JOBS:,} jobs and {MOST_BYTES >> 20} MiB. "
            "Schedule a task that enqueues the rest."
        )
    return definition


def _timing(options: Mapping[str, Any]) -> Timing:
    if ("cron" in options) == ("every" in options):
        raise InvalidOption("A schedule needs cron= or every=, and not both.")
    tz = check_zone(options.get("tz", "UTC"))
    if "cron" in options:
        return Timing(cron.check_cron(options["cron"]), None, tz)
    if (every := seconds("every", options["every"], positive=True)) < SHORTEST_INTERVAL:
        raise InvalidOption(f"every must be at least {SHORTEST_INTERVAL} seconds, not {options['every']!r}.")
    return Timing(None, micros(every), "UTC")
