"""Attempts from admission to release, in every order."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import msgpack

from fairlane import Budget, Quota
from fairlane.model.details import NEVER
from fairlane.model.ledger import Ledger
from fairlane.model.time import SECOND
from fairlane.rules.grants import Account, Grant, Postings
from fairlane.rules.limits import Book, end_holds

LLM = Budget("llm", hard={"tokens": 100})
TPM = Quota("tpm", rate=100, window=1, unit="tokens")


class Limited:
    """One limit, whose ledger is stored and read back around every step."""

    def __init__(self, declared):
        self.account = Account("ledger", declared.limit, None)
        self.now = 1_700_000_000 * SECOND
        self.ledger = Ledger()

    def book(self):
        self.ledger = msgpack.decode(msgpack.encode(self.ledger), type=Ledger)
        return Book(self.account.limit, None, self.ledger, self.now)

    def admit(self, lease, tokens):
        book, cost = self.book(), {"tokens": tokens}
        if book.check(cost):
            return None
        book.admit(lease, cost)
        return Grant((self.account,), cost)

    def post(self, lease, verb, *args, **kwargs):
        verb(postings := Postings(), *args, **kwargs)
        for _, posting in postings.values():
            self.book().post(lease, posting)


@pytest.mark.parametrize("declared", [LLM, TPM])
@pytest.mark.parametrize(
    ("spends", "lost", "charged"),
    [
        ([], False, 40),
        ([0], False, 0),
        ([10, 5], False, 15),
        ([30, 200], False, 230),
        ([], True, 40),
        ([10], True, 40),
        ([70], True, 70),
    ],
)
def test_an_attempt_is_charged_its_spend_or_else_its_reservation(declared, spends, lost, charged):
    limited = Limited(declared)
    grant = limited.admit("a", 40)
    limited.post("a", grant.begin, limited.now, NEVER)
    for amount in spends:
        limited.post("a", grant.spend, {"tokens": amount})
    limited.post("a", grant.release, lost=lost)
    book = limited.book()
    assert (book.ledger.used.get("tokens", 0) + book.in_window, book.ledger.holds) == (charged, {})


@pytest.mark.parametrize("declared", [LLM, TPM, Quota("starts", rate=1)])
def test_an_attempt_that_never_began_is_charged_nothing(declared):
    limited = Limited(declared)
    limited.post("a", limited.admit("a", 40).release, lost=False)
    book = limited.book()
    assert (book.in_window, book.ledger.used, book.ledger.holds) == (0, {}, {})


def test_spending_draws_the_reservation_down():
    limited = Limited(LLM)
    grant = limited.admit("a", 40)
    limited.post("a", grant.spend, {"tokens": 15})
    assert (limited.ledger.used, limited.book().reserved) == ({"tokens": 15}, {"tokens": 25})


histories = st.lists(
    st.tuples(
        st.sampled_from(["admit"] * 4 + ["begin"] * 3 + ["release"] * 2 + ["die"]),
        st.integers(0, 59),
        st.sampled_from([0, 0, 1, 9_999, 100_000, 333_333, SECOND - 1]),
    ),
    min_size=40,
    max_size=80,
)


def play(limited, history):
    """After each step, yields the grants that are held, and the instant and cost of every start so far."""
    grants, starts, leases = [], [], ["a", "b"]
    for verb, number, wait in history:
        limited.now += wait
        lease = leases[number % 2]
        if verb == "admit":
            grants += [(lease, grant)] if (grant := limited.admit(lease, number + 1)) else []
        elif verb == "die":
            end_holds(limited.ledger, {lease}, limited.now)
            leases[number % 2] += "'"
        elif grants:
            lease, grant = grants[-1 - number % min(4, len(grants))]
            if verb == "release":
                limited.post(lease, grant.release, lost=False)
            elif lease in leases and not (grant.begun or grant.released):
                limited.post(lease, grant.begin, limited.now, NEVER)
                starts.append((limited.now, grant.cost["tokens"]))
        yield [grant for lease, grant in grants if lease in leases and not grant.released], starts


@pytest.mark.parametrize("declared", [TPM, Quota("starts", rate=2, window=1)])
@given(history=histories)
def test_no_window_ever_holds_more_than_the_rate(declared, history):
    *_, (_, starts) = play(Limited(declared), history)
    for opens, _ in starts:
        costs = [cost if declared.unit else 1 for at, cost in starts if opens <= at < opens + SECOND]
        assert sum(costs) <= declared.rate


@given(histories)
def test_a_slot_is_freed_exactly_once_however_often_it_is_released(history):
    limited = Limited(Quota("slots", concurrency=3))
    for held, _ in play(limited, history):
        assert limited.book().running == len(held) <= 3


@given(histories)
def test_a_budget_reserves_just_what_is_held_and_is_never_overdrawn(history):
    limited = Limited(Budget("llm", hard={"tokens": 200}))
    for held, _ in play(limited, history):
        reserved = limited.book().reserved.get("tokens", 0)
        assert reserved == sum(grant.cost["tokens"] for grant in held)
        assert reserved + limited.ledger.used.get("tokens", 0) <= 200
