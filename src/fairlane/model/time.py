"""Durations and instants as users give them, and as stores keep them: whole microseconds."""

from datetime import UTC, datetime, timedelta

from fairlane.errors import InvalidOption

Duration = float | timedelta

SECOND = 1_000_000
# A hundred years. Lua holds integers exactly only up to 2**53 microseconds, in the year 2255.
LONGEST_SECONDS = 100 * 366 * 86_400
_LATEST = datetime(2200, 1, 1, tzinfo=UTC)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def seconds(name: str, value: object, *, positive: bool = False) -> float:
    """The duration in the option `name`, checked."""
    amount = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        raise InvalidOption(f"{name} must be a number of seconds or a timedelta, not {value!r}.")
    if not 0 <= amount <= LONGEST_SECONDS or (positive and amount == 0):
        least = "more than zero" if positive else "zero or more"
        raise InvalidOption(f"{name} must be {least}, and at most 100 years, not {value!r}.")
    return float(amount)


def micros(duration: float) -> int:
    return round(duration * SECOND)


def instant(name: str, value: object) -> int:
    """The instant in the option `name`, checked, in microseconds since 1970."""
    if not isinstance(value, datetime):
        raise InvalidOption(f"{name} must be a datetime with a time zone, not {value!r}.")
    if value.utcoffset() is None:
        raise InvalidOption(f"{name} is a naive datetime ({value}). Give it a time zone, such as tzinfo=UTC.")
    if value >= _LATEST:
        raise InvalidOption(f"{name} must be before the year {_LATEST.year}, not {value}.")
    return (value - _EPOCH) // timedelta(microseconds=1)


def to_datetime(at: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at)
