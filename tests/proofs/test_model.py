"""The engine agrees with the reference on each real store, and broken engines do not."""

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from fairlane.rules import endings
from tests.proofs import broken, clocks
from tests.proofs.driver import SECONDS
from tests.proofs.machine import Machine

_SLOW = [pytest.mark.thorough, pytest.mark.timeout(3600)]


@pytest.fixture
def explore(store_kind, url, monkeypatch):
    clocks.let_redis_run_ahead(monkeypatch.setattr)
    monkeypatch.setattr(endings, "spread", lambda times: SECONDS)  # in place of a few random seconds
    address = f"{url}?synchronous=normal" if store_kind == "sqlite" else url

    def explore(sequences, *phases):
        chosen = settings(
            max_examples=sequences,
            stateful_step_count=40,
            phases=[Phase.generate, *phases],
            suppress_health_check=list(HealthCheck),
            report_multiple_bugs=False,
        )
        run_state_machine_as_test(seed(1)(lambda: Machine(store_kind, address)), settings=chosen)

    return explore


def test_the_engine_does_what_the_reference_does(explore):
    explore(12)


@pytest.mark.thorough
@pytest.mark.timeout(3600)
def test_it_does_so_over_many_more_sequences(explore):
    explore(300)


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize(
    "flaw",
    [
        broken.no_fencing,
        broken.slot_freed_twice,
        pytest.param(broken.reservation_never_released, marks=_SLOW),
        broken.rate_forgets_starts,
        pytest.param(broken.order_ignored, marks=_SLOW),
        broken.key_apart_from_its_job,
        broken.take_not_replayed,
        broken.no_receipts,
        pytest.param(broken.signal_misses_a_job_about_to_wait, marks=_SLOW),
    ],
)
def test_the_model_catches_a_broken_engine(explore, flaw, monkeypatch):
    flaw(monkeypatch.setattr)
    with pytest.raises(AssertionError):
        explore(500)
