"""How long finished jobs are kept."""

from contextlib import closing

import pytest

from fairlane import App, Fail, Retention
from fairlane.engine.prune import prune
from fairlane.model.time import instant
from fairlane.store.front import PAGE
from tests.waiting import until

DAY = 86_400 * 10**6


@pytest.fixture
def one_of_each(app):
    @app.task
    def work(fail: bool = False):
        if fail:
            raise Fail("no")

    work.enqueue()
    work.enqueue(fail=True)
    work.enqueue().cancel()
    work.using(delay=3600).enqueue()
    app.enqueue("unserved")
    app.run(burst=True)


def states(app):
    return {info.state for info in app.jobs.list()}


@pytest.mark.usefixtures("one_of_each")
def test_by_default_finished_jobs_last_a_day_and_failed_ones_stay(app, store):
    now = store.now()
    store.now = lambda: now + DAY * 99 // 100
    list(prune(store, Retention()))
    assert states(app) == {"scheduled", "ready", "succeeded", "failed", "cancelled"}
    store.now = lambda: now + DAY * 101 // 100
    list(prune(store, Retention()))
    assert states(app) == {"scheduled", "ready", "failed"}


@pytest.mark.usefixtures("one_of_each")
def test_a_worker_prunes_by_its_apps_retention(app, url, namespace):
    retention = Retention(succeeded=None, cancelled=0, failed=0)
    with closing(App(url, namespace=namespace, retention=retention)) as pruner:
        pruner.task(lambda: None, name="other")
        with pruner.worker():
            until(lambda: not states(app) & {"failed", "cancelled"})
    assert states(app) == {"scheduled", "ready", "succeeded"}


def test_pruning_reaches_past_the_first_page_and_spares_the_young(app, store):
    task = app.task(lambda: None, name="noop")
    app.enqueue_many(task.using(group=f"g{n // PAGE}").bind() for n in range(PAGE + 10))
    app.jobs.cancel(all=True)
    young = task.using(group="g0").enqueue()
    young.cancel()
    store.now = lambda: instant("finished_at", young.info().finished_at) - 1
    list(prune(store, Retention(cancelled=0)))
    assert [info.id for info in app.jobs.list()] == [young.id]
