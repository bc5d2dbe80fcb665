"""Calendar periods."""

from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from fairlane.model.limits import Period
from fairlane.model.time import SECOND, instant, to_datetime

_MINUTE = 60 * SECOND


def period_end(period: Period, tz: str, now: int) -> int:
    """When the period that holds `now` ends. Weeks begin on Monday."""
    return _period_end(period, tz, now - now % _MINUTE)


@lru_cache(maxsize=64)
def _period_end(period: Period, tz: str, minute: int) -> int:
    zone = UTC if tz == "UTC" else ZoneInfo(tz)
    local = to_datetime(minute).astimezone(zone)
    if period == "hour":
        return minute + (60 - local.minute) * _MINUTE
    today = local.date()
    if period == "month":
        day = (today.replace(day=1) + timedelta(days=32)).replace(day=1)
    else:
        day = today + timedelta(days=1 if period == "day" else 7 - today.weekday())
    return instant("period", datetime.combine(day, time(), zone))
