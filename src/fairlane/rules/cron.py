"""When a schedule's ticks are: cron expressions in a time zone, and fixed intervals."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from fairlane.errors import InvalidOption, suggestion
from fairlane.model.details import NEVER
from fairlane.model.lane import check_text
from fairlane.model.schedule import Timing
from fairlane.model.time import SECOND, to_datetime

_ALIASES = {
    **dict.fromkeys(["@yearly", "@annually"], "0 0 1 1 *"),
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    **dict.fromkeys(["@daily", "@midnight"], "0 0 * * *"),
    "@hourly": "0 * * * *",
}
_FIELDS = {
    "second": (60, "0 to 59"),
    "minute": (60, "0 to 59"),
    "hour": (24, "0 to 23"),
    "day-of-month": (31, "1 to 31, L or LW"),
    "month": (12, "1 to 12, or JAN to DEC"),
    "day-of-week": (7, "0 to 7, or SUN to SAT"),
}
_LONG_NAMES = re.compile(
    "JANUARY|FEBRUARY|MARCH|APRIL|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|"
    "(SUN|MON|TUES|WEDNES|THURS|FRI|SATUR)DAY"
)
_LONGEST = 1000
_MINUTE = 60 * SECOND
_ANY_TIME = datetime(2024, 1, 1, tzinfo=UTC)


def check_cron(value: object) -> str:
    """The expression, with single spaces."""
    text = " ".join(check_text("cron", value).removeprefix("\ufeff").split())
    if len(text) > _LONGEST:
        raise InvalidOption(f"cron may take {_LONGEST:,} characters, and this takes {len(text):,}.")
    if text.startswith("@") and text.lower() not in _ALIASES:
        raise InvalidOption(f'cron "{text}" is not one of {", ".join(_ALIASES)}.{suggestion(text, _ALIASES)}')
    if len(fields := _fields(text)) != len(_FIELDS):
        raise InvalidOption(
            f'cron "{text}" has {len(text.split())} fields. It needs five (minute, hour, day-of-month, '
            "month, day-of-week), or six with the second first."
        )
    for at, ((name, (size, allowed)), field) in enumerate(zip(_FIELDS.items(), fields, strict=True)):
        try:
            CronSim(" ".join(["*"] * at + [field] + ["*"] * (5 - at)), _ANY_TIME)
        except CronSimError:
            raise InvalidOption(
                f'cron "{text}" has a bad {name} field, "{field}". It takes {allowed}, and ranges that rise.'
            ) from None
        if any(int(step) > size for step in re.findall(r"/(\d+)", field)):
            raise InvalidOption(
                f'cron "{text}" has a step in its {name} field that is over {size}. Use every=.'
            )
    try:
        next(CronSim(" ".join(fields[1:]), _ANY_TIME))
    except CronSimError, StopIteration:
        raise InvalidOption(
            f'cron "{text}" never comes: no date has that day-of-month, month and day-of-week.'
        ) from None
    return text


def next_tick(timing: Timing, after: int, phase: int) -> int:
    """The first tick later than `after`. An interval's ticks line up with `phase`."""
    if timing.every:
        return after + timing.every - (after - phase) % timing.every
    return _next_cron(timing.cron or "", timing.tz, after)


def last_tick(timing: Timing, first: int, before: int) -> int:
    """The latest tick before `before`, given the tick `first` that is too."""
    low, high = first, before
    while (following := next_tick(timing, low, first)) < before:
        middle = max(low, (following + high) // 2 - 1)
        if (found := next_tick(timing, middle, first)) < before:
            low = found
        else:
            low, high = following, middle + 1
    return low


def describe(timing: Timing) -> str:
    if timing.every:
        units = ("day", 86_400), ("hour", 3600), ("minute", 60)
        unit, size = next((each for each in units if timing.every % (each[1] * SECOND) == 0), ("second", 1))
        count = timing.every / SECOND / size
        return f"Every {unit}" if count == 1 else f"Every {count:g} {unit}s"
    fields = _fields(timing.cron or "")
    try:
        return f"{CronSim(' '.join(fields[fields[0] == '0' :]), _ANY_TIME).explain()} ({timing.tz})"
    except CronSimError:  # one that is broken in the store must not break a listing
        return "An expression that cannot be read"


def _fields(text: str) -> list[str]:
    """Six, as cronsim spells them."""
    fields = _LONG_NAMES.sub(lambda name: name[0][:3], _ALIASES.get(text.lower(), text).upper()).split()
    fields = ["*" if field == "?" else field for field in (["0", *fields] if len(fields) == 5 else fields)]
    return [*fields[:-1], re.sub(r"(?<!SUN)(?<!0)-(SUN|0)\b", "-7", fields[-1])] if fields else []


@lru_cache(maxsize=4096)
def _next_cron(text: str, tz: str, after: int) -> int:
    # cronsim follows clock changes as cron does only for five fields, so the seconds are added here.
    fields = _fields(text)
    seconds = sorted(CronSim(f"{fields[0]} * * * * *", _ANY_TIME).seconds)
    start = to_datetime(after - after % _MINUTE - SECOND).astimezone(ZoneInfo(tz))
    if fields[1].startswith("*") or fields[2].startswith("*"):
        return _next_on_the_clock(" ".join(fields[1:]), seconds, start, after)
    # From inside a repeated hour it can yield instants that are past.
    for minute in CronSim(" ".join(fields[1:]), start):
        for second in seconds:
            if (tick := (int(minute.timestamp()) + second) * SECOND) > after:
                return tick
    return NEVER


def _next_on_the_clock(text: str, seconds: list[int], start: datetime, after: int) -> int:
    """A wildcard fires whenever the clock matches. cronsim loses its place in a change of half an hour."""
    zone, best = start.tzinfo, NEVER
    repeated = start.replace(fold=1).timestamp() - start.replace(fold=0).timestamp()
    for shown in CronSim(text, start.replace(tzinfo=None, fold=0) - timedelta(seconds=repeated)):
        first, again = (int(shown.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
        if first > again:  # the clock jumps over it
            continue
        ticks = ((minute + second) * SECOND for minute in (first, again) for second in seconds)
        best = min(best, next((tick for tick in ticks if tick > after), NEVER))
        if (first + seconds[-1]) * SECOND > after:
            break
    return best
