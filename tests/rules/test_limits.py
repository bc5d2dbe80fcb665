"""What a limit's book admits, and what it tells the jobs that it denies."""

import pytest

from fairlane import Budget, Quota
from fairlane.model.details import NEVER
from fairlane.model.ledger import Hold, Ledger, Posting
from fairlane.model.time import SECOND
from fairlane.rules.limits import Book, end_holds, kept_until

HOUR = 3600 * SECOND
T = 480_000 * HOUR
TOKENS = Quota("tpm", rate=100, window=10, unit="tokens")


def book(declared, ledger=None, now=T):
    return Book(declared.limit, None, Ledger() if ledger is None else ledger, now)


def tokens(amount):
    return {"tokens": amount}


def test_concurrency_counts_every_leases_jobs():
    slots = book(Quota("slots", concurrency=2))
    slots.admit("a", {})
    assert (slots.check({}), slots.headroom()) == (None, 1)
    slots.admit("b", {})
    assert slots.check({}).until is None
    slots.post("a", Posting(Hold(jobs=1)))
    assert slots.freed and not slots.check({})


@pytest.mark.parametrize(("cost", "seconds"), [(40, 7), (41, 9), (100, 9)])
def test_a_rate_reopens_when_enough_has_left_its_window(cost, seconds):
    starts = {T - 3 * SECOND: 30, T - SECOND: 60}
    until = book(TOKENS, Ledger(starts=dict(starts))).check(tokens(cost)).until
    assert until == T + seconds * SECOND
    assert book(TOKENS, Ledger(starts=dict(starts)), until - 1).check(tokens(cost))
    assert not book(TOKENS, Ledger(starts=dict(starts)), until).check(tokens(cost))


def test_what_is_admitted_and_not_yet_begun_occupies_every_window():
    first = book(TOKENS)
    first.admit("a", tokens(100))
    assert book(TOKENS, first.ledger, T + HOUR).check(tokens(1))


def test_ten_tenths_fit_a_limit_of_one():
    dollars = book(Budget("money", hard={"usd": 1}))
    for _ in range(10):
        assert not dollars.check({"usd": 0.1})
        dollars.admit("a", {"usd": 0.1})
    assert dollars.check({"usd": 0.000001})


@pytest.mark.parametrize("declared", [TOKENS, Budget("llm", hard=tokens(100))])
def test_only_a_cost_over_the_whole_limit_can_never_fit(declared):
    assert not book(declared).check(tokens(100))
    assert book(declared).check(tokens(101)).failure.type == "CostTooHigh"


def test_a_failing_budget_fails_jobs_for_what_is_used_and_not_for_what_is_reserved():
    llm = book(Budget("llm", hard=tokens(100), on_breach="fail"))
    llm.admit("a", tokens(80))
    assert llm.check(tokens(30)).failure is None
    llm.post("a", Posting(Hold(1, reserved=tokens(80)), charged=tokens(80)))
    assert llm.check(tokens(30)).failure.type == "BudgetExceeded"


def test_a_new_period_forgets_use_and_the_soft_crossing_but_not_reservations():
    hourly = Budget("llm", hard=tokens(100), soft=tokens(50), period="hour")
    first = book(hourly, Ledger(used=tokens(50)))
    first.admit("a", tokens(10))
    assert [first.newly_past_soft(), first.newly_past_soft()] == [True, False]
    assert book(hourly, first.ledger, T + HOUR - 1).check(tokens(60)).until == T + HOUR
    second = book(hourly, first.ledger, T + HOUR)
    assert (second.ledger.used, second.reserved) == ({}, tokens(10))
    second.post("a", Posting(Hold(), spent=tokens(50)))
    assert second.newly_past_soft()


def test_a_place_in_line_keeps_room_from_other_workers_until_it_lapses():
    rate = book(TOKENS, Ledger(starts={T: 30}))
    denial = rate.check(tokens(90), ("a", 0))
    assert denial.in_line and not rate.check(tokens(5), ("b", 0))
    rate.join_line(("a", 0), tokens(90), denial.until)
    assert rate.check(tokens(5), ("b", 0))
    assert not book(TOKENS, rate.ledger, T + 6 * SECOND).check(tokens(5), ("b", 0))


def test_a_place_in_line_ends_with_its_lease():
    rate = book(TOKENS, Ledger(starts={T: 30}))
    rate.join_line(("a", 0), tokens(90), None)
    end_holds(rate.ledger, {"a"}, T)
    assert not book(TOKENS, rate.ledger).check(tokens(5), ("b", 0))


def test_an_ended_leases_jobs_are_charged_once_and_its_late_postings_free_nothing():
    llm = Budget("llm", hard=tokens(100))
    first = book(llm)
    first.admit("dead", tokens(30))
    first.admit("alive", tokens(10))
    end_holds(first.ledger, {"dead"}, T)
    second = book(llm, first.ledger)
    second.post("dead", Posting(Hold(1, reserved=tokens(30)), charged=tokens(30)))
    assert (second.running, second.reserved, second.ledger.used) == (1, tokens(10), tokens(30))


def test_a_ledger_is_kept_for_as_long_as_it_could_deny_a_job():
    assert kept_until(Ledger(), T) <= T
    assert kept_until(Ledger(starts={T: 1}, window=SECOND), T) == T + SECOND
    assert kept_until(Ledger(used=tokens(1), period_end=T + HOUR), T) == T + HOUR
    assert kept_until(Ledger(used=tokens(1)), T) is None
    assert T < kept_until(Ledger(holds={"a": Hold(1)}), T) < NEVER


@pytest.mark.parametrize(
    ("rate", "window", "words"), [(2, 1, "2 starts a second."), (1, 60, "1 start in 60 seconds.")]
)
def test_a_rate_is_put_in_plain_words(rate, window, words):
    bank = book(Quota("bank", rate=rate, window=window))
    for _ in range(rate):
        bank.admit("a", {})
    assert bank.check({}).detail.endswith(words)
