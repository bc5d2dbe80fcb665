from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlane.model.time import instant, to_datetime
from fairlane.rules.periods import period_end


def at(text):
    return instant("at", datetime.fromisoformat(text))


@pytest.mark.parametrize(
    ("period", "tz", "now", "end"),
    [
        ("hour", "UTC", "2024-05-01T10:59:59.999999Z", "2024-05-01T11:00Z"),
        ("hour", "UTC", "2024-05-01T11:00Z", "2024-05-01T12:00Z"),
        ("hour", "Asia/Kathmandu", "2024-05-01T10:00Z", "2024-05-01T10:15Z"),
        ("day", "Pacific/Auckland", "2024-05-01T13:00Z", "2024-05-03T00:00+12:00"),
        ("week", "UTC", "2024-05-05T23:59Z", "2024-05-06T00:00Z"),
        ("week", "UTC", "2024-12-30T00:00Z", "2025-01-06T00:00Z"),
        ("month", "UTC", "2024-01-31T12:00Z", "2024-02-01T00:00Z"),
        ("month", "UTC", "2024-02-29T12:00Z", "2024-03-01T00:00Z"),
        ("month", "America/Los_Angeles", "2025-01-01T03:00Z", "2025-01-01T00:00-08:00"),
        # Days of 23 and 25 hours, and the hour that comes twice.
        ("day", "Europe/Berlin", "2024-03-31T00:00+01:00", "2024-04-01T00:00+02:00"),
        ("day", "Europe/Berlin", "2024-10-27T00:00+02:00", "2024-10-28T00:00+01:00"),
        ("hour", "Europe/Berlin", "2024-10-27T02:30+02:00", "2024-10-27T02:00+01:00"),
        ("hour", "Europe/Berlin", "2024-10-27T02:30+01:00", "2024-10-27T03:00+01:00"),
        # A midnight that is skipped, one that comes twice, and a whole day that is skipped.
        ("day", "America/Havana", "2024-03-09T12:00-05:00", "2024-03-10T01:00-04:00"),
        ("day", "America/Havana", "2024-11-02T12:00-04:00", "2024-11-03T00:00-04:00"),
        ("day", "America/Havana", "2024-11-03T00:30-04:00", "2024-11-04T00:00-05:00"),
        ("day", "Pacific/Apia", "2011-12-29T12:00-10:00", "2011-12-31T00:00+14:00"),
    ],
)
def test_a_period_ends_by_the_calendar_of_its_zone(period, tz, now, end):
    assert to_datetime(period_end(period, tz, at(now))) == datetime.fromisoformat(end)


@given(
    st.sampled_from(["hour", "day", "week", "month"]),
    st.sampled_from(["UTC", "Europe/Berlin", "America/Santiago", "Asia/Kolkata", "Australia/Lord_Howe"]),
    st.datetimes(datetime(2020, 1, 1), datetime(2035, 1, 1), timezones=st.just(UTC)),
)
def test_every_instant_of_a_period_agrees_on_its_end(period, tz, moment):
    now = instant("now", moment)
    end = period_end(period, tz, now)
    assert moment < to_datetime(end) < moment + timedelta(days=32)
    assert period_end(period, tz, end - 1) == end < period_end(period, tz, end)
    assert period != "week" or to_datetime(end).astimezone(ZoneInfo(tz)).weekday() == 0
