"""The order in which a worker starts jobs, under each policy."""

import random
import sys
from collections import Counter

import pytest

from fairlane import InvalidOption, Quota
from tests.holding import Holder, recorder
from tests.waiting import until


class LastGroupFirst:
    settings = None

    def __init__(self, settings):
        LastGroupFirst.settings, self._lanes = settings, set()

    def offer(self, lane, rank):
        self._lanes.add(lane)

    def withdraw(self, lane):
        self._lanes.remove(lane)

    def pick(self, now):
        return max(self._lanes, key=lambda lane: lane.group, default=None)

    def charge(self, lane, jobs, seconds): ...


@pytest.mark.parametrize("limits", [[], [Quota("api", concurrency=60)]], ids=["plain", "limited"])
@pytest.mark.parametrize(("scheduler", "groups"), [("fifo", "abc"), ("fair", "a")])
def test_order_is_exact_under_fifo_and_within_a_group_while_no_limit_binds(app, scheduler, groups, limits):
    ran, pick = [], random.Random(1).choice
    tasks = [recorder(app, ran, name, limits=limits) for name in "xyz"]
    app.enqueue_many(pick(tasks).using(group=pick(groups)).bind(n) for n in range(60))
    app.run(burst=True, threads=1, scheduler=scheduler)
    assert ran == list(range(60))


@pytest.mark.parametrize("limits", [[], [Quota("api", concurrency=1)]], ids=["plain", "limited"])
def test_round_robin_finishes_its_active_groups_before_it_admits_the_next(app, limits):
    ran = []
    note = recorder(app, ran, limits=limits)
    app.enqueue_many(note.using(group=group).bind(group) for group in "zzzzmmmmaaaa")
    app.run(burst=True, threads=1, scheduler="round-robin", active_groups=2)
    assert set(ran[:3]) == {"z", "m"}
    assert 4 in Counter(ran[: ran.index("a")]).values()


def test_a_users_scheduler_is_loaded_by_name_and_sees_weights_as_they_change(app, monkeypatch):
    monkeypatch.setitem(sys.modules, "house_rules", sys.modules[__name__])
    ran = []
    note = recorder(app, ran)
    app.enqueue_many(note.using(group=group).bind(group) for group in "bacabc")
    with app.worker(threads=1, scheduler="house_rules:LastGroupFirst"):
        until(lambda: len(ran) == 6)
        app.groups.set("a", weight=3)
        until(lambda: LastGroupFirst.settings.weights == {"a": 3})
        app.groups.set("a", weight=None)
        until(lambda: not LastGroupFirst.settings.weights)
    assert "".join(ran) == "ccbbaa"


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        ("fare", 'Did you mean "fair"'),
        ("json:Nothing", "Cannot load"),
        ("json:JSONDecoder", "lacks the method"),
    ],
)
def test_a_scheduler_that_cannot_be_used_is_refused(app, scheduler, message):
    recorder(app, [])
    with pytest.raises(InvalidOption, match=message):
        app.run(burst=True, scheduler=scheduler)


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_free_slots_go_to_the_oldest_jobs_of_a_group_with_many_tasks(app):
    holder = Holder(app)
    tasks = [holder.task(f"task {n}") for n in range(40)]
    app.enqueue_many(tasks[n % 40].bind(f"{n:03}") for n in range(400))
    with app.worker(threads=8):
        until(lambda: len(holder.started) == 8)
        first = sorted(holder.started)
        holder.release_all()
    assert first == [f"{n:03}" for n in range(8)]
