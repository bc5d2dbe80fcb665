"""Child jobs."""

import time

import pytest

from fairlane import JobCancelled, JobFailed, Retry, StoreUnavailable, current
from fairlane.engine import staging
from tests.fleet import outcomes
from tests.waiting import until


def test_parents_of_parents_finish_on_a_one_slot_worker_in_their_group(app):
    @app.task
    def fibonacci(n: int) -> int:
        return n if n < 2 else sum(current().gather("parts", [fibonacci.bind(n - 1), fibonacci.bind(n - 2)]))

    job = fibonacci.using(group="acme").enqueue(6)
    app.run(burst=True, threads=1)
    assert (job.result(0), outcomes(job)) == (8, ["suspended", "succeeded"])
    assert app.jobs.counts(group="acme")["succeeded"] == 25


def test_results_come_in_the_order_given_and_calls_may_be_graphs_or_none(kit, run):
    async def parent() -> list[int]:
        two = kit.number.bind(2)
        calls = [kit.total.bind([two.output, 10]), two, kit.number.bind(1), two]
        return await current().agather("none", []) + await current().agather("some", calls)

    assert (run(parent).result(0), sorted(kit.ran)) == ([12, 2, 1, 2], [1, 2])


def test_a_failed_child_fails_its_parent_at_once_and_a_retry_reruns_only_that_child(app, kit, run):
    kit.broken.add(2)
    job = run(lambda: current().gather("parts", map(kit.number.bind, [1, 2, 3])), retry=Retry(backoff=0))
    with pytest.raises(JobFailed, match="2 is broken"):
        job.result(0)
    assert outcomes(job) == ["suspended", "failed"]
    kit.broken.clear()
    job.retry()
    app.run(burst=True)
    assert (job.result(0), sorted(kit.ran)) == ([1, 2, 3], [1, 2, 2, 3])


def test_a_caught_failure_stands_on_resuming_though_the_child_was_mended(app, kit, run):
    def parent() -> str:
        try:
            return str(current().gather("parts", [kit.number.bind(1)]))
        except JobFailed as error:
            return f"{error.error.message}, {current().receive('advice')}"

    kit.broken.add(1)
    job = run(parent)
    kit.broken.clear()
    app.jobs.retry(state="failed")
    app.run(burst=True)
    job.signal("advice", "go on")
    app.run(burst=True)
    assert job.result(0) == "1 is broken, go on"


@pytest.mark.parametrize("verb", ["cancel", "delete"])
def test_ending_a_parent_cancels_its_children_and_theirs(app, kit, run, verb):
    middle = app.task(lambda: current().gather("leaf", [kit.number.using(delay=3600).bind(1)]), name="middle")
    getattr(run(lambda: current().gather("parts", [middle.bind(), middle.bind()])), verb)()
    assert app.jobs.counts(task=["middle", "number"])["cancelled"] == 4
    with pytest.raises(JobCancelled, match="its parent was cancelled"):
        app.job(next(app.jobs.list(task="number")).id).result(0)


def test_retrying_a_cancelled_parent_brings_its_children_back(app, kit, run):
    app.tasks.pause("number")
    job = run(lambda: current().gather("parts", [kit.fan([1, 2])]))
    assert job.explain().reason == "dependencies"
    assert job.cancel() and job.retry()
    app.tasks.resume("number")
    app.run(burst=True)
    assert job.result(0) == [3]


def test_cancelling_a_parent_overtakes_the_worker_that_drains_its_children(app):
    brief = app.task(lambda: time.sleep(0.01), name="brief")
    job = app.task(
        lambda: current().gather("parts", [brief.bind() for _ in range(3000)]), name="parent"
    ).enqueue()
    with app.worker(threads=4):
        until(lambda: app.jobs.counts()["succeeded"])
        job.cancel()
    assert app.jobs.counts()["cancelled"] > 1000


def test_a_gather_too_large_for_one_commit(kit, run):
    job = run(lambda: current().gather("parts", map(kit.number.bind, range(5_500))))
    assert job.result(0) == sorted(kit.ran) == list(range(5_500))


@pytest.mark.usefixtures("small_pages")
def test_a_gather_whose_publishing_broke_off_is_finished_by_a_worker(kit, run, monkeypatch):
    publish, calls = staging._publish, []

    def fail_once(*args):
        calls.append(args)
        if len(calls) == 3:
            raise StoreUnavailable("gone")
        publish(*args)

    monkeypatch.setattr(staging, "_publish", fail_once)
    monkeypatch.setattr(staging, "HELPED_AFTER", 0)
    job = run(lambda: current().gather("parts", map(kit.number.bind, range(20))))
    assert job.result(0) == sorted(kit.ran) == list(range(20))


@pytest.mark.usefixtures("small_pages")
def test_children_published_after_their_parent_was_cancelled_are_cancelled_too(app, kit, monkeypatch):
    child, publish = kit.number.using(delay=3600), staging._publish
    job = app.task(lambda: current().gather("parts", map(child.bind, range(20))), name="parent").enqueue()
    monkeypatch.setattr(staging, "_publish", lambda *args: (job.cancel(), publish(*args)))
    with app.worker():
        until(lambda: app.jobs.counts()["cancelled"] == 21)
