"""Pauses and group settings: `app.queues`, `app.tasks` and `app.groups`."""

import asyncio
import math

import pytest

from fairlane import GroupInfo, InvalidOption
from fairlane.engine.controls import Follower
from tests.holding import Holder, recorder
from tests.waiting import until


@pytest.mark.parametrize("scope", ["queue", "task", "group"])
def test_a_pause_holds_just_what_it_names_and_a_burst_leaves_it(app, scope):
    ran, switches, names = [], getattr(app, f"{scope}s"), ["a/b", "a", "a%2Fb"]
    for name in names:
        task = recorder(app, ran, name if scope == "task" else f"note {name}")
        task.using(**{} if scope == "task" else {scope: name}).enqueue(name)
    switches.pause("a/b")
    app.enqueue("a/b" if scope == "task" else "note a", ["soon"], delay=50, queue="a/b", group="a/b")
    app.run(burst=True)
    assert (sorted(ran), switches.paused()) == (["a", "a%2Fb"], ["a/b"])
    app.jobs.cancel(state="scheduled")
    asyncio.run(switches.aresume("a/b"))
    app.run(burst=True)
    assert (ran[2:], switches.paused()) == (["a/b"], [])


def test_a_running_worker_obeys_a_pause_and_lets_running_jobs_finish(app, monkeypatch):
    holder, followers = Holder(app), []
    monkeypatch.setattr(
        Follower, "refresh", lambda self, refresh=Follower.refresh: followers.append(self) or refresh(self)
    )
    hold = holder.task()
    running, held = hold.enqueue("running"), hold.enqueue("held")
    with app.worker(threads=1):
        until(lambda: holder.started)
        app.tasks.pause(hold)
        until(lambda: followers[-1].paused)
        holder.release_all()
        running.result(30)
        assert holder.running(1) == ["running"]
        app.tasks.resume(hold)
        held.result(30)


def test_a_worker_that_missed_many_changes_still_learns_them_all(app, store):
    follower = Follower(store)
    app.queues.pause("mail")
    app.groups.set("old", weight=2, concurrency=3)
    follower.refresh()
    app.queues.resume("mail")
    app.groups.set("old", weight=None, concurrency=None)
    for number in range(60):
        app.groups.set(str(number), weight=5)
    follower.refresh()
    assert (follower.paused, follower.concurrency) == (set(), {})
    assert follower.weights == {str(number): 5 for number in range(60)}


def test_a_groups_concurrency_spans_its_tasks_and_can_be_raised_and_lifted(app):
    holder = Holder(app)
    tasks = [holder.task(name, queue=name) for name in "xy"]
    app.groups.set("a", concurrency=1)
    app.enqueue_many(tasks[n % 2].using(group=g).bind(g + str(n)) for g in "ab" for n in range(4))
    with app.worker(threads=20):
        assert holder.running(5) == ["a0", "b0", "b1", "b2", "b3"]
        [lane, _] = app.jobs.lanes()
        assert (lane.explanation.reason, str(lane.explanation)) == (
            "quota",
            'Group "a" is at its concurrency of 1.',
        )
        app.groups.set("a", concurrency=2)
        assert len(holder.running(6)) == 6
        app.groups.set("a", concurrency=None)
        assert len(holder.running(8)) == 8
        holder.release_all()


def test_a_groups_settings_change_one_at_a_time(app):
    app.groups.set("a", weight=3, concurrency=20)
    app.groups.pause("a")
    app.groups.set("a", max_backlog=5, concurrency=None)
    assert app.groups.list() == [app.groups.get("a")] == [GroupInfo("a", True, 3, None, 5)]
    app.groups.set("a", weight=None, max_backlog=None)
    app.groups.resume("a")
    assert (app.groups.list(), app.groups.get("a")) == ([], GroupInfo("a", False, 1, None, None))


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize("option", ["weight", "concurrency", "max_backlog"])
def test_a_group_setting_must_be_a_positive_number(app, option):
    for value in (0, -1, math.nan, math.inf, True, "3"):
        with pytest.raises(InvalidOption, match=option):
            app.groups.set("a", **{option: value})
    with pytest.raises(InvalidOption, match=f'Did you mean "{option}"'):
        app.groups.set("a", **{option[:-1]: 1})
    assert app.groups.list() == []
