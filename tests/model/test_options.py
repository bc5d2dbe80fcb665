"""The option values that users construct."""

from datetime import timedelta

import pytest

from fairlane import InvalidOption, Retention, Retry


def test_durations_are_seconds_or_timedeltas():
    assert Retry(backoff=timedelta(minutes=1)).policy() == Retry(backoff=60).policy()


@pytest.mark.parametrize(
    "option",
    [
        {"attempts": 0},
        {"attempts": 2.5},
        {"backoff": -1},
        {"max_backoff": float("inf")},
        {"on": "OSError"},
        {"except_on": [OSError()]},
    ],
    ids=str,
)
def test_a_bad_retry_is_refused_where_it_is_written(option):
    with pytest.raises(InvalidOption, match=f"^{next(iter(option))} must be"):
        Retry(**option)


def test_a_bad_retention_is_refused_where_it_is_written():
    with pytest.raises(InvalidOption, match="retention must be"):
        Retention(failed="a week")
