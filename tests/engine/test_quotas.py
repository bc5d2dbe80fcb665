"""Concurrency and rates, for a task, a group or an argument."""

import uuid
from collections import Counter

import pytest

from fairlane import App, Arg, Quota
from tests.holding import FOREVER, Holder, recorder, states
from tests.waiting import until


def once(name="once", **options):
    return Quota(name, rate=1, window=FOREVER, **options)


def test_tasks_that_name_the_same_quota_share_its_slots_across_workers(app):
    holder = Holder(app)
    a, b = (holder.task(name, limits=[Quota("api", concurrency=2)]) for name in "ab")
    jobs = [a.enqueue("1"), b.enqueue("2")]
    with app.worker(), app.worker():
        assert holder.running(2) == ["1", "2"]
        jobs += [a.enqueue("3"), b.enqueue("4")]
        assert holder.running(2) == ["1", "2"]
        holder.release("1")
        assert len(holder.running(3)) == 3
        holder.release_all()
        assert [job.result(30) for job in jobs] == [None] * 4
    assert [len(job.info().history) for job in jobs] == [1] * 4


def test_a_rate_holds_in_every_window(app):
    tick = app.task(lambda: None, name="tick", limits=[Quota("api", rate=3, window=0.1)])
    jobs = app.enqueue_many([tick.bind()] * 10)
    app.run(burst=True)
    starts = sorted(job.info().started_at for job in jobs)
    assert min(late - early for early, late in zip(starts, starts[3:], strict=False)).total_seconds() >= 0.099


def test_a_job_needs_all_its_limits_and_a_denied_one_is_charged_to_none(app):
    ran = []
    limits = [Quota("all", rate=3, window=FOREVER), once("each", per="group")]
    note = recorder(app, ran, limits=limits)
    app.enqueue_many(note.using(group=group).bind(group) for group in "aaabbb")
    app.run(burst=True)
    assert sorted(ran) == ["a", "b"]
    assert app.limits.usage("all").used == {"starts": 2}
    app.enqueue_many(note.using(group=group).bind(group) for group in "cd")
    app.run(burst=True)
    assert len(ran) == 3
    assert sum(app.limits.usage("each", key=group).used["starts"] for group in "cd") == 1


def test_an_argument_is_one_key_however_it_is_passed(app):
    ran, account = [], uuid.uuid4()

    @app.task(name="bill", limits=[once(per=Arg("account"))])
    def bill(note: str, account: uuid.UUID = account) -> None:
        ran.append(account)

    jobs = [bill.enqueue("default"), bill.enqueue("position", account), bill.enqueue("key", account=account)]
    jobs += [app.enqueue("bill", args=["name", str(account)]), bill.enqueue("other", other := uuid.uuid4())]
    app.run(burst=True)
    assert Counter(ran) == {account: 1, other: 1}
    assert app.limits.usage("once", key=account).used == {"starts": 1}


@pytest.mark.parametrize("per", [None, "group", Arg("account")])
def test_jobs_enqueued_before_a_limit_was_declared_are_under_it(app, url, namespace, per):
    ran, earlier = [], App(url, namespace=namespace)
    unlimited = recorder(earlier, ran)
    for key in "abab":
        unlimited.using(group=key).enqueue(key, key)
        earlier.enqueue("note", args=[key], kwargs={"account": key}, group=key, delay=0.01)
    earlier.close()
    recorder(app, ran, limits=[once(per=per)])
    with app.worker():
        until(lambda: len(ran) >= (2 if per else 1) and not app.jobs.counts()["scheduled"])
    app.run(burst=True)
    assert len(ran) == len(set(ran)) == (2 if per else 1)


def test_a_job_by_name_whose_key_cannot_be_read_fails_and_holds_up_no_other(app):
    recorder(app, [], limits=[once(per=Arg("account"))])
    jobs = [app.enqueue("note", kwargs={"nonsense": 1}), app.enqueue("note", args=[1, "a"])]
    app.run(burst=True)
    assert states(jobs) == ["failed", "succeeded"]


def test_a_retried_job_is_under_its_key_again(app):
    ran = []
    note = recorder(app, ran, limits=[once(per=Arg("account"))])
    cancelled, _ = note.enqueue(1, "a"), note.enqueue(2, "a")
    cancelled.cancel()
    app.run(burst=True)
    cancelled.retry()
    app.run(burst=True)
    assert (ran, cancelled.explain().reason) == ([2], "quota")


TRICKY = ["a", "A", "a/", "a/b", "a%2Fb", "a,b", "a/k=account,b", "a/t=note", "a\0", "#", "*", "é", " "]
TRICKY += ["x" * 300, "x" * 299 + "y"]


@pytest.mark.parametrize("per", ["group", Arg("account")])
def test_keys_cannot_collide_through_a_separator(app, per):
    ran, keys = [], TRICKY if per == "group" else [*TRICKY, ""]
    note = recorder(app, ran, limits=[once(per=per)])
    app.enqueue_many(note.using(group=key if per == "group" else "g").bind(key, key) for key in keys * 2)
    app.run(burst=True)
    assert sorted(ran) == sorted(keys)
    assert [app.limits.usage("once", key=key).used for key in keys] == [{"starts": 1}] * len(keys)


def test_a_limits_name_cannot_pose_as_another_limits_key(app):
    ran = []
    recorder(app, ran, "keyed", limits=[once("api", per="group")]).using(group="acme").enqueue(1)
    recorder(app, ran, "plain", limits=[once("api/acme")]).enqueue(2)
    app.run(burst=True)
    assert sorted(ran) == [1, 2]
