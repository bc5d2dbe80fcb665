"""The store's clock, as a process follows it over a slow connection."""

from types import SimpleNamespace

import pytest

from fairlane.model.time import SECOND
from fairlane.store import clock

EPOCH = 1_700_000_000 * SECOND


@pytest.fixture
def world(monkeypatch):
    """`ticks` are microseconds, and the store's reply takes `lag` of them."""
    made = SimpleNamespace(ticks=100 * SECOND, lag=0, store_ahead=EPOCH)
    readings = dict.fromkeys(("monotonic_ns", "time_ns"), lambda: made.ticks * 1000)
    monkeypatch.setattr(clock, "time", SimpleNamespace(**readings, monotonic=lambda: made.ticks / SECOND))

    def ask():
        made.ticks += made.lag
        return made.ticks - made.lag + made.store_ahead

    made.clock = clock.Clock(ask)
    made.error = lambda: abs(made.clock.now() - made.ticks - made.store_ahead)
    return made


def test_a_slow_reply_does_not_put_the_clock_behind(world):
    world.clock.sync()
    world.lag = SECOND // 2
    world.clock.sync()
    assert world.error() < 10


def test_a_first_reply_that_was_slow_is_soon_replaced(world):
    world.lag = SECOND // 2
    world.clock.sync()
    world.lag, world.ticks = 0, world.ticks + SECOND // 10
    assert world.error() < 10


@pytest.mark.parametrize("step", [3600 * SECOND, -3600 * SECOND])
def test_a_step_of_the_stores_clock_is_followed_even_over_a_slow_reply(world, step):
    world.clock.sync()
    world.lag, world.store_ahead = SECOND // 2, EPOCH + step
    world.clock.sync()
    assert world.error() <= world.lag
