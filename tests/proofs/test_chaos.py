"""A short chaos run on each store, and runs on broken engines, which the checker must catch."""

from types import SimpleNamespace

import pytest

from chaos.checks.outcomes import Excuses
from chaos.faults import Fault
from chaos.log import Ran
from chaos.plan import Plan
from chaos.run import run

pytestmark = pytest.mark.timeout(300)


def test_no_promise_is_broken_by_any_kind_of_fault(store_kind, tmp_path):
    report = run(Plan(store_kind, jobs=6000, faults=16, lease=2), tmp_path)
    # Latency is a matter of speed, which the other tests' load would decide. `scripts/chaos` judges it.
    assert report.violations.keys() <= {"latency"}, str(report)
    assert report.figures["Jobs acknowledged"] >= 6000


@pytest.fixture
def caught(monkeypatch, tmp_path):
    """The checks that fail on an engine with these flaws."""

    def caught(flaws, kinds, faults):
        monkeypatch.setenv("BROKEN", flaws)
        plan = Plan(jobs=500 * faults, faults=faults, lease=2, app="tests.proofs.broken_app", kinds=kinds)
        print(report := run(plan, tmp_path))
        return set(report.violations)

    return caught


def test_the_checker_catches_broken_limits_keys_and_ticks(caught):
    flaws = "slot_freed_twice rate_forgets_starts order_ignored"
    flaws += " key_apart_from_its_job tick_apart_from_its_advance"
    failed = caught(f"{flaws} steps_forgotten", ("term executor",), 8)
    assert failed >= {"concurrency", "rate", "order", "keys", "ticks", "one_outcome"}


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("flaw", "kind", "check"),
    [
        ("enqueue_ignores_outages", "lock store", "nothing_lost"),
        ("outcomes_dropped", "term executor", "repeats"),
        ("reservation_never_released", "term executor", "leaks"),
        ("leases_ended_late", "term executor", "resumption"),
    ],
)
def test_the_checker_catches_a_broken_engine(caught, flaw, kind, check):
    assert check in caught(flaw, (kind,), 12)


@pytest.mark.thorough
def test_the_checker_catches_an_engine_with_no_fencing(caught):
    # The harmless faults leave other workers in touch for long enough to end a stalled one's lease.
    assert "one_outcome" in caught("no_fencing", ("stop supervisor", *["term executor"] * 4), 60)


@pytest.mark.parametrize(
    ("frozen", "at", "is_excused"), [(7, 100.01, True), (8, 100.01, False), (7, 101, False)]
)
def test_a_late_kill_excuses_only_a_run_that_was_frozen_meanwhile(frozen, at, is_excused):
    faults = [Fault("stop executor", at, 103, frozen=[frozen]), Fault("kill executor", 103, 104, killed=[7])]
    evidence = SimpleNamespace(timeline=SimpleNamespace(faults=faults), plan=Plan("sqlite", lease=2))
    assert Excuses(evidence).cover(Ran("7-1", "job", "plain", "worker-0", 6, 100, None)) == is_excused
