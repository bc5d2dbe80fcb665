"""Why a job, or a lane, is not running."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from fairlane import App, Budget, Quota, Retry
from tests.holding import Holder, recorder
from tests.waiting import until


def test_a_scheduled_job_says_when_and_whether_it_is_a_retry(app):
    broken = app.task(lambda: 1 / 0, name="broken", retry=Retry(backoff=3000))
    later, failed = broken.using(delay=3600).enqueue(), broken.enqueue()
    app.run(burst=True)
    for job, words in ((later, "to run"), (failed, "to retry")):
        why = job.explain()
        assert (why.reason, why.until) == ("scheduled", job.info().run_at)
        assert words in why.detail


def test_a_ready_job_is_queued_only_if_a_live_worker_could_run_it(app):
    holder = Holder(app)
    hold = holder.task()
    running, queued = hold.enqueue("1"), hold.enqueue("2")
    strays = [
        hold.using(**each).enqueue("") for each in ({"queue": "q"}, {"group": "g"}, {"requires": "gpu"})
    ]
    strays.append(app.enqueue("unknown"))
    assert queued.explain().reason == "no_worker"
    with app.worker(threads=1, queues="default", groups="default"):
        until(lambda: holder.started)
        assert (running.explain().reason, asyncio.run(queued.aexplain()).reason) == (None, "queued")
        assert [job.explain().reason for job in strays] == ["no_worker"] * 4
        assert "gpu" in strays[2].explain().detail
        holder.release_all()
    assert (running.explain().reason, strays[0].explain().reason) == (None, "no_worker")


def test_a_paused_job_names_what_is_paused(app):
    job = app.enqueue("send", queue="mail", group="acme")
    for switches, name in ((app.queues, "mail"), (app.tasks, "send"), (app.groups, "acme")):
        switches.pause(name)
        why = job.explain()
        assert why.reason == "paused" and f'"{name}"' in why.detail
        switches.resume(name)


def test_a_full_quota_is_named_even_to_an_app_without_the_code(app, url, namespace):
    holder, bare = Holder(app), App(url, namespace=namespace)
    hold = holder.task(limits=[Quota("api", concurrency=1, per="group")]).using(group="acme")
    _, job = hold.enqueue("1"), hold.enqueue("2")
    with app.worker():
        holder.running(1)
        why = bare.job(job.id).explain()
        holder.release_all()
    bare.close()
    assert (why.reason, why.until) == ("quota", None)
    assert 'Quota "api" for "acme"' in why.detail


@pytest.mark.parametrize("unit", [None, "tokens"])
def test_a_rate_says_when_its_window_moves(app, unit):
    quota = Quota("api", rate=100 if unit else 1, window=100, unit=unit)
    note = recorder(app, [], limits=[quota], cost={unit: 80} if unit else None)
    first, second = note.enqueue(1), note.enqueue(2)
    app.run(burst=True)
    why = second.explain()
    assert (why.reason, why.until) == ("quota", app.limits.usage("api").resets_at)
    assert 99.9 < (why.until - first.info().started_at).total_seconds() < 101.1


def test_of_several_obstacles_the_one_that_lasts_longest_is_named(app):
    limits = [Quota(name, concurrency=1) for name in ("short", "long", "open")]
    job, now = recorder(app, [], limits=limits).enqueue(1), datetime.now(UTC)
    app.limits.pause("short", until=now + timedelta(hours=1))
    app.limits.pause("long", until=now + timedelta(hours=2))
    why = job.explain()
    assert (why.reason, why.detail, why.until) == (
        "quota",
        'Quota "long" is paused.',
        now + timedelta(hours=2),
    )


def test_a_job_behind_one_that_does_not_fit_is_told_of_the_budget(app):
    ran = []
    note = recorder(
        app, ran, limits=[Budget("llm", hard={"tokens": 100})], cost=lambda value: {"tokens": value}
    )
    _, costly, cheap = app.enqueue_many(note.bind(cost) for cost in (60, 50, 1))
    app.run(burst=True)
    assert ran == [60]
    assert costly.explain().detail == 'Budget "llm" has used 60 of its 100 tokens, and the job needs 50.'
    why = cheap.explain()
    assert (why.reason, why.until) == ("budget", None)
    assert costly.id in why.detail


def test_lanes_are_listed_with_the_reason_of_their_first_job(app):
    note = recorder(app, [], limits=[Budget("llm", hard={"tokens": 1}, per="group")], cost={"tokens": 1})
    app.enqueue_many([note.using(group="spent").bind(0)] * 3)
    app.enqueue_many([note.using(group="paused").bind(0), note.using(group="done").bind(0)])
    note.using(group="gpu", requires="gpu", queue="heavy", priority=5).enqueue(0)
    app.groups.pause("paused")
    app.run(burst=True)
    reasons = [(lane.group, lane.explanation.reason) for lane in app.jobs.lanes()]
    assert sorted(reasons) == [("gpu", "no_worker"), ("paused", "paused"), ("spent", "budget")]
    [lane] = app.jobs.lanes(queue="heavy")
    assert (lane.task, lane.priority, lane.requires) == ("note", 5, {"gpu"})
