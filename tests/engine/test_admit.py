"""Blocked jobs wait quietly, start when they may, and are admitted once whatever the store drops."""

from collections import Counter

import pytest

from fairlane import Arg, Budget, Quota, current
from fairlane.scheduler import gates
from fairlane.scheduler.gates import Gates
from fairlane.store.hints import Announcer
from tests.holding import FOREVER, Holder, recorder
from tests.waiting import until


class ReplyLost(Exception):
    pass


def test_blocked_lanes_cost_no_store_calls_as_other_jobs_come_and_go(app, store, monkeypatch):
    monkeypatch.setattr(Gates, "open_stale", lambda *_: None)
    ran, looks, backend = [], [], type(store.backend)
    limited = recorder(app, ran, limits=[Quota("api", rate=1, window=FOREVER)])
    plain = app.task(lambda: None, name="plain", priority=-1)
    jobs = app.enqueue_many(limited.using(group=str(n)).bind(n) for n in range(300))

    def read(self, keys, read=backend.read):
        looks.extend(key for key in keys if key.startswith("ledger/"))
        return read(self, keys)

    monkeypatch.setattr(backend, "read", read)
    with app.worker():
        for _ in range(20):
            plain.enqueue().result(30)
    assert len(ran) == 1
    assert 0 < len(looks) < 10
    assert Counter(info.attempt for info in app.jobs.list(task=limited)) == {0: len(jobs) - 1, 1: 1}


@pytest.mark.parametrize("without", ["hints", "polling"])
def test_blocked_jobs_start_when_the_obstacle_lifts(app, monkeypatch, without):
    if without == "hints":
        monkeypatch.setattr(Announcer, "announce", lambda *_: None)
    else:
        monkeypatch.setattr(Gates, "open_stale", lambda *_: None)
    holder = Holder(app)
    limits = {
        "raised": Quota("raised", concurrency=1, per="group"),
        "key": Quota("key", rate=1, window=FOREVER, per="group"),
        "reset": Quota("reset", rate=1, window=FOREVER),
        "resumed": Quota("resumed", concurrency=9),
        "ordered": Quota("ordered", ordered=True),
    }
    tasks = {name: holder.task(name, limits=[limit]) for name, limit in limits.items()}
    app.limits.pause("resumed")
    app.groups.pause("paused")
    ahead = tasks.pop("ordered").using(delay=3600).enqueue("ahead")
    app.enqueue("ordered", args=["ordered"], priority=1)
    app.enqueue_many(task.bind(f"{name}{n}") for name, task in tasks.items() for n in (1, 2))
    holder.task("plain").using(group="paused").enqueue("plain")
    with app.worker(threads=20):
        assert holder.running(3) == ["key1", "raised1", "reset1"]
        app.limits.set("raised", concurrency=2)
        app.limits.set("key", key="default", rate=2)
        until(lambda: app.limits.usage("reset").used["starts"])  # a reset leaves what is still reserved
        app.limits.reset("reset")
        app.limits.resume("resumed")
        app.groups.resume("paused")
        ahead.cancel()
        until(lambda: len(holder.started) == 10)
        holder.release_all()


@pytest.mark.parametrize("rival", ["thread", "coroutine", "worker"])
def test_cheap_jobs_do_not_starve_a_costly_one(app, rival):
    limits, ran = [Quota("tpm", rate=10, window=0.2, unit="tokens")], []

    def blocking():
        ran.append(1)

    async def awaiting():
        ran.append(1)

    body = awaiting if rival == "coroutine" else blocking
    cheap = app.task(body, name="cheap", limits=limits, cost={"tokens": 1})
    costly = app.task(lambda: len(ran), name="costly", queue="costly", limits=limits, cost={"tokens": 10})
    queues = ["default"] if rival == "worker" else None
    with app.worker(queues=queues), app.worker(queues="costly" if queues else "none"):
        # Spread out, so that the window is never empty by itself.
        app.enqueue_many(cheap.using(group="many", delay=min(n, 10) / 50).bind() for n in range(200))
        until(lambda: len(ran) >= 10)
        job = costly.enqueue()
        enqueued_after = len(ran)
        assert job.result(30) - enqueued_after < 60


def test_lost_replies_admit_charge_and_release_each_attempt_once(app, store, monkeypatch):
    backend, seen, ran = type(store.backend), {}, []

    def apply(self, change, apply=backend.apply):
        verdict = apply(self, change)
        if id(change) in seen:
            return verdict
        seen[id(change)] = change
        raise ReplyLost

    def is_transient(self, error, is_transient=backend.is_transient):
        return isinstance(error, ReplyLost) or is_transient(self, error)

    monkeypatch.setattr(backend, "apply", apply)
    monkeypatch.setattr(backend, "is_transient", is_transient)
    warnings = []
    warn = app.task(lambda: warnings.append(1), name="warn")
    llm = Budget("llm", hard={"tokens": 1000}, soft={"tokens": 10}, on_soft_limit=warn)
    api = Quota("api", concurrency=3, rate=100, window=FOREVER)

    @app.task(limits=[llm, api, Quota("serial", ordered=True, per=Arg("account"))], cost={"tokens": 10})
    def bill(number: int, account: int) -> None:
        ran.append(number)
        if number % 2:
            current().spend(tokens=3)

    jobs = app.enqueue_many(bill.bind(n, n % 4) for n in range(8))
    with app.worker(), app.worker():
        until(lambda: app.jobs.counts()["succeeded"] == 9)
        assert app.limits.usage("api").used == {"concurrency": 0, "starts": 8}
        usage = app.limits.usage("llm")
    assert (usage.used, usage.reserved) == ({"tokens": 52}, {"tokens": 0})
    assert (sorted(ran), warnings) == (list(range(8)), [1])
    assert [len(job.info().history) for job in jobs] == [1] * 8


def test_many_groups_that_waited_for_one_limit_are_admitted_in_batches_once_it_lifts(app, store, monkeypatch):
    monkeypatch.setattr(gates, "STREAK_TO_DISBAND", 5)
    ran, looks, backend = [], [], type(store.backend)
    monkeypatch.setattr(backend, "peek", lambda *args, peek=backend.peek: looks.append(1) or peek(*args))
    note = recorder(app, ran, limits=[Quota("api", rate=10**6)])
    app.limits.pause("api")
    app.enqueue_many(note.using(group=str(n)).bind(n) for n in range(300))
    marker = app.task(lambda: None, name="marker", priority=-1).enqueue()
    with app.worker():
        marker.result(30)
        app.limits.resume("api")
        until(lambda: len(ran) == 300)
    assert len(looks) < 150
