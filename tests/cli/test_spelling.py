"""Numbers, dates and durations as people write them."""

from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairlane.engine.cards import SCALARS
from fairlane.engine.spelling import Spelling, duration
from fairlane.model.card import Parameter


def of_type(kind, secret=False):
    return Parameter("p", 1, True, kind, kind, False, secret)


@pytest.mark.parametrize(
    ("text", "number"),
    {"1,5": "1.5", "0,125": ".125", "1 234,5": "1234.5", "1'234.5": "1234.5", "1.234.567": "1234567"}.items(),
)
def test_numbers(text, number):
    assert Spelling().number(text) == Decimal(number)


@pytest.mark.parametrize(
    ("text", "iso"),
    {
        "2030/1/31 14:30": "2030-01-31T14:30",
        "1/31/2030 12:05:09 AM": "2030-01-31T00:05:09",
        "January 31st, 2030 at 2pm": "2030-01-31T14:00",
        "31-Jan-2030": "2030-01-31T00:00",
        "Thu, 31 Jan 2030 14:30:00 GMT": "2030-01-31T14:30Z",
        "2030-01-31 14:30:00.25 -0500": "2030-01-31T14:30:00.25-05:00",
        "1896100200": "2030-01-31T14:30Z",
    }.items(),
)
def test_dates_and_times(text, iso):
    assert Spelling().moment(text).isoformat() == datetime.fromisoformat(iso).isoformat()


@pytest.mark.parametrize("text", ["5400", "90m", "1h30m", "1 hour, 30 Minutes", "1:30:00", "PT1.5H"])
def test_durations(text):
    assert duration(text).total_seconds() == 5400


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("int", "1.000"),
        ("float", "1,2,3"),
        ("float", "12%"),
        ("date", "31/01/30"),
        ("date", "2030-01-31 14:30"),
        ("datetime", "2030-03-31 02:30"),
        ("datetime", "2030-01-31 14:30 EST"),
        ("timedelta", "1:30"),
        ("timedelta", "1 month"),
    ],
)
def test_what_is_doubtful_is_refused_without_showing_a_secret(kind, text):
    with pytest.raises(ValueError, match="the value"):
        Spelling(tz="Europe/Berlin").read(text, of_type(kind, secret=True))


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*"0129.,:/-+ eETZ²٣[", "0001", "9999", "jan", "pm", "9" * 30])).map("".join))
def test_any_text_is_read_or_refused_with_a_value_error(text):
    for kind in (*SCALARS, "json", "any"):
        with suppress(ValueError):
            Spelling(tz="Asia/Tokyo").read(text, of_type(kind))
