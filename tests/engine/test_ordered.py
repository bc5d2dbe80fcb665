"""An ordered quota runs a key's jobs in enqueue order."""

import random

import pytest

from fairlane import Arg, Budget, Fail, Priority, Quota, Retry, current
from tests.holding import recorder, states

SERIAL = Quota("serial", concurrency=1, per=Arg("account"), ordered=True)


def test_order_holds_across_tasks_queues_priorities_groups_and_ways_to_enqueue(app):
    ran, pick = [], random.Random(1).choice
    tasks = {name: recorder(app, ran, name, limits=[SERIAL]) for name in ("debit", "credit")}
    for number in range(24):
        name, account = pick(list(tasks)), "ab"[number % 2]
        options = {"queue": pick("qr"), "priority": pick(list(Priority)), "group": pick("gh")}
        if number % 3:
            tasks[name].using(**options).enqueue(number, account)
        else:
            app.enqueue(name, args=[number, account], **options)
    app.run(burst=True)
    assert [n for n in ran if n % 2 == 0] == list(range(0, 24, 2))
    assert [n for n in ran if n % 2] == list(range(1, 24, 2))


def test_retries_come_before_the_next_job_and_a_final_failure_releases_it(app):
    ran = []

    @app.task(limits=[SERIAL], retry=Retry(attempts=2, backoff=0.02))
    def post(account: str, name: str, failures: int) -> None:
        ran.append(name)
        if failures < 0:
            raise Fail("no")
        if current().attempt <= failures:
            raise OSError

    plan = {"flaky": 1, "hopeless": 9, "refused": -1, "sound": 0}
    jobs = app.enqueue_many(post.bind("a", name, failures) for name, failures in plan.items())
    app.run(burst=True)
    assert ran == ["flaky", "flaky", "hopeless", "hopeless", "refused", "sound"]
    assert states(jobs) == ["succeeded", "failed", "failed", "succeeded"]


@pytest.mark.parametrize("verb", ["cancel", "delete"])
def test_a_job_that_backs_off_holds_its_key_alone_until_it_is_removed(app, verb):
    ran, retry = [], Retry(backoff=3000)
    broken = app.task(lambda account: 1 / 0, name="broken", limits=[SERIAL], retry=retry)
    note = recorder(app, ran, limits=[SERIAL])
    first, held, _ = broken.enqueue("a"), note.enqueue("held", "a"), note.enqueue("free", "b")
    app.run(burst=True)
    why = held.explain()
    assert (ran, why.reason, why.until) == (["free"], "quota", first.info().run_at)
    assert first.id in why.detail
    getattr(first, verb)()
    app.run(burst=True)
    assert ran == ["free", "held"]


def test_a_job_that_expires_releases_the_next(app):
    note = recorder(app, [], limits=[SERIAL])
    jobs = [note.using(delay=0.1, expires=0.05).enqueue(1, "a"), note.enqueue(2, "a")]
    app.run(burst=True)
    assert states(jobs) == ["cancelled", "succeeded"]


@pytest.mark.parametrize("per", [None, "group"])
def test_order_is_kept_for_each_group_or_for_all(app, per):
    ran = []
    note = recorder(app, ran, limits=[Quota("serial", ordered=True, per=per)])
    note.using(group="a", delay=3600).enqueue("later")
    app.enqueue_many(note.using(group=group).bind(group) for group in ("a", "a/b"))
    app.run(burst=True)
    assert ran == (["a/b"] if per else [])


@pytest.mark.timeout(30)
@pytest.mark.parametrize("obstacle", ["pause", "budget", "capability"])
def test_a_burst_leaves_when_the_job_whose_turn_it_is_cannot_run(app, obstacle):
    ran, budget = [], Budget("llm", hard={"tokens": 1})
    first = recorder(app, ran, "first", limits=[SERIAL, budget], cost={"tokens": 1})
    second = recorder(app, ran, "second", limits=[SERIAL])
    if obstacle == "pause":
        app.tasks.pause(first)
    elif obstacle == "budget":
        first.enqueue("spends it all", "a")
    jobs = [
        first.using(requires=["gpu"] * (obstacle == "capability")).enqueue(1, "a"),
        second.enqueue(2, "a"),
    ]
    app.run(burst=True)
    assert states(jobs) == ["ready", "ready"]
