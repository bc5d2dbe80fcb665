"""Every way out of `running` frees the job's slot, and only that one."""

import asyncio

from fairlane import Budget, Quota, Retry, Snooze, current
from tests.holding import FOREVER, Holder, recorder
from tests.waiting import until

SLOTS = Quota("slots", concurrency=2)


def in_use(app):
    return app.limits.usage("slots").used["concurrency"]


def test_each_ending_frees_one_slot(app):
    holder, began = Holder(app), []
    hold = holder.task(limits=[SLOTS])

    @app.task(limits=[SLOTS], retry=Retry(attempts=1))
    async def leave(how: str) -> None:
        began.append(how)
        if how in ("fail", "retry"):
            raise OSError
        if how == "snooze":
            raise Snooze(3600)
        if how != "succeed":
            await asyncio.Event().wait()

    options = {"timeout": {"timeout": 0.05}, "retry": {"retry": Retry(backoff=3000)}}
    hold.enqueue("witness")
    with app.worker():
        holder.running(1)
        for how in ("succeed", "fail", "retry", "snooze", "timeout", "cancel", "delete"):
            job = leave.using(**options.get(how, {})).enqueue(how)
            if how in ("cancel", "delete"):
                until(lambda how=how: how in began)
                assert in_use(app) == 2
                getattr(job, how)()
            else:
                until(lambda job=job: job.info().history)
            until(lambda: in_use(app) < 2)
            assert in_use(app) == 1, how
        app.enqueue_many(hold.bind(name) for name in "ab")
        assert holder.running(2) == ["a", "witness"]
        holder.release_all()
    assert in_use(app) == 0


def test_a_shutdown_frees_its_own_workers_slots_and_costs_no_attempt(app):
    holder, began = Holder(app), []
    holder.task(limits=[SLOTS]).enqueue("witness")

    @app.task(queue="other", limits=[SLOTS])
    async def hang() -> None:
        began.append(current().attempt)
        await asyncio.Event().wait()

    job = hang.enqueue()
    with app.worker(queues="default"):
        holder.running(1)
        for runs in (1, 2):
            with app.worker(queues="other", grace=0):
                until(lambda runs=runs: len(began) == runs)
                assert in_use(app) == 2
            assert (in_use(app), job.info().state) == (1, "ready")
        holder.release_all()
    assert began == [1, 1]


def test_a_cancelled_job_keeps_its_slot_until_it_has_really_stopped(app):
    holder = Holder(app)
    hold = holder.task(limits=[Quota("slots", concurrency=1)])
    oblivious, waiting = hold.enqueue("oblivious"), hold.enqueue("waiting")
    with app.worker():
        holder.running(1)
        oblivious.cancel()
        assert (holder.running(1), waiting.info().state) == (["oblivious"], "ready")
        holder.release_all()
        waiting.result(30)


def test_jobs_that_were_admitted_and_never_began_are_charged_nothing(app):
    ran, limits = [], [Budget("llm", hard={"tokens": 10**6}), Quota("rate", rate=10**6, window=FOREVER)]
    note = recorder(app, ran, limits=limits, cost={"tokens": 1})
    app.enqueue_many([note.bind(0)] * 1500)
    with app.worker(threads=1):
        until(lambda: len(ran) > 50)
    assert app.limits.usage("llm").used == {"tokens": len(ran)}
    assert app.limits.usage("rate").used == {"starts": len(ran)}
