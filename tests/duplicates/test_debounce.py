"""A debounced job runs once with the latest arguments, and never beside the run before it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from fairlane import Arg, Debounce, Fail, InvalidOption, Quota, Retry
from tests.clocks import skip_ahead
from tests.holding import Holder, recorder
from tests.waiting import until

NOW, LATER = Debounce("k", wait=0), Debounce("k", wait=1000)


def test_a_burst_runs_once_with_the_last_arguments_and_options(app, note, ran, store):
    jobs = [note.using(debounce=LATER).enqueue(n, account="a") for n in range(3)]
    jobs += app.enqueue_many(note.using(debounce=LATER).bind(n) for n in (3, 4))
    jobs.append(asyncio.run(note.using(debounce=NOW, priority=7).aenqueue(5)))
    assert [(job, job.created) for job in jobs] == [(jobs[0], True)] + [(jobs[0], False)] * 5
    app.run(burst=True)
    assert (ran, jobs[0].info().priority) == ([5], 7)
    assert list(store.list_records("debounce/")) == []
    assert note.using(debounce=NOW).enqueue(6).created


def test_the_last_call_wins_even_if_it_has_no_arguments(app):
    task = app.task(lambda value="default": value, name="task").using(debounce=NOW)
    job, again = app.enqueue_many([task.bind("first"), task.bind("second")])
    assert (again, job.created, again.created) == (job, True, False)
    task.enqueue()
    app.run(burst=True)
    assert job.result(0) == "default"


def test_each_trigger_puts_the_run_off_but_not_past_max_wait(app, note):
    debounced, waits = note.using(debounce=Debounce("k", wait=1000, max_wait=timedelta(seconds=2000))), []
    for _ in range(4):
        job = debounced.enqueue(0)
        waits.append(round((job.explain().until - job.info().enqueued_at).total_seconds(), -2))
        skip_ahead(app, 600)
    assert waits == [1000, 1600, 2000, 2000]


def test_a_key_belongs_to_its_task_and_group(app):
    places = [("a", "x", "k"), ("b", "x", "k"), ("a", "y", "k"), ("a", "x", "other")]
    assert all(app.enqueue(t, group=g, debounce=Debounce(key, 5)).created for t, g, key in places)


def test_triggers_during_a_run_give_exactly_one_more_run_after_it(app):
    holder = Holder(app)
    debounced = holder.task().using(debounce=NOW)
    with app.worker():
        first = debounced.enqueue("first")
        holder.running(1)
        second, third = debounced.enqueue("second"), debounced.enqueue("third")
        assert holder.running(1) == ["first"]
        assert (second, second.created, third.created) == (third, True, False)
        assert "debounce" in second.explain().detail
        holder.release_all()
        second.result(30)
    assert holder.started == ["first", "third"]
    assert first.info().finished_at <= second.info().finished_at


@pytest.mark.parametrize("end", ["cancel", "delete"])
def test_ending_either_job_by_request_leaves_the_key_working(app, end):
    holder = Holder(app)
    debounced = holder.task().using(debounce=NOW)
    with app.worker():
        running = debounced.enqueue("running")
        holder.running(1)
        getattr(debounced.enqueue("dropped"), end)()
        last = debounced.enqueue("last")
        assert (last.created, last.info().state) == (True, "waiting")
        getattr(running, end)()
        holder.release_all()
        last.result(30)
    assert holder.started == ["running", "last"]


def test_the_next_run_waits_out_retries_and_follows_a_failure(app, ran):
    @app.task(retry=Retry(attempts=3, backoff=0))
    def sync(value: str) -> None:
        ran.append(value)
        if len(ran) == 1:
            sync.using(debounce=NOW).enqueue("next")
            raise OSError
        if value == "first":
            raise Fail("no")

    sync.using(debounce=NOW).enqueue("first")
    app.run(burst=True)
    assert ran == ["first", "first", "next"]


def test_a_limit_on_an_argument_sees_the_last_arguments(app, ran):
    task = recorder(app, ran, limits=Quota("each", concurrency=1, per=Arg("account"), ordered=True))
    app.limits.pause("each", key="a")
    for account in "ab":
        task.using(debounce=NOW).enqueue(account, account=account)
    task.enqueue("plain", account="b")
    app.run(burst=True)
    assert sorted(ran) == ["b", "plain"]


def test_racing_triggers_and_workers_never_overlap_runs_or_lose_the_last_trigger(app):
    events = []

    @app.task
    async def sync(value: int) -> int:
        events.append("start")
        await asyncio.sleep(0.001)
        events.append("end")
        return value

    debounced = sync.using(debounce=NOW)
    with app.worker(), app.worker(), ThreadPoolExecutor(4) as pool:
        jobs = [*pool.map(debounced.enqueue, range(200)), debounced.enqueue(-1)]
        assert jobs[-1].result(30) == -1
        until(lambda: app.jobs.counts()["succeeded"] == len(set(jobs)))
    assert events == ["start", "end"] * sum(job.created for job in jobs)


def test_a_max_wait_under_the_wait_is_refused():
    with pytest.raises(InvalidOption, match="max_wait"):
        Debounce("k", wait=5, max_wait=1)
