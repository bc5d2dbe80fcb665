"""Whether a failure is retried, when, and how far ahead."""

from random import Random

import pytest

from fairlane import Retry
from fairlane.model.details import lineage
from fairlane.rules.retries import backoff, head_start, may_retry


def test_by_default_a_job_gets_ten_attempts():
    assert [may_retry(Retry().policy(), failures, lineage(OSError)) for failures in (9, 10)] == [True, False]


def test_an_exception_that_only_shares_a_name_is_not_matched():
    namesake = type("OSError", (Exception,), {"__module__": "elsewhere"})
    assert not may_retry(Retry(on=OSError).policy(), 1, lineage(namesake))


def test_an_empty_choice_of_exceptions_retries_none():
    assert not may_retry(Retry(on=()).policy(), 1, lineage(OSError))


@pytest.mark.parametrize(("failures", "most"), [(1, 2), (2, 4), (5, 32), (12, 3600), (10**6, 3600)])
def test_the_wait_doubles_up_to_its_cap_and_is_spread_out(failures, most):
    jitter = Random(0)
    waits = [backoff(Retry().policy(), failures, jitter) for _ in range(200)]
    assert 0.75 * most <= min(waits) < 0.8 * most
    assert 0.95 * most < max(waits) <= most


def test_the_head_start_grows_with_the_square_and_stops_at_an_hour():
    assert [head_start(failures) / 60 for failures in (1, 2, 7, 8, 100)] == [1, 4, 49, 60, 60]
