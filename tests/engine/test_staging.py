"""An enqueue that is too large for one commit is still all or none."""

import pytest

from fairlane import StoreUnavailable
from fairlane.engine import additions, staging
from fairlane.model import draft
from fairlane.model.time import SECOND
from fairlane.store import Store
from tests.waiting import until

JOBS = 12


class Died(BaseException):
    pass


@pytest.fixture
def ran():
    return []


@pytest.fixture
def enqueue_in_pages(app, ran, monkeypatch):
    """Enqueues `JOBS` jobs as three pages, and calls `interrupt` once, ahead of the chosen commit."""
    for module in (draft, additions):
        monkeypatch.setattr(module, "MOST_JOBS", 8)
    monkeypatch.setattr(staging, "ABANDONED_AFTER", -SECOND)
    monkeypatch.setattr(staging, "HELPED_AFTER", -SECOND)
    note = app.task(lambda n: ran.append(n), name="note")

    def run(before, interrupt):
        apply, pending = Store.apply, [interrupt]

        def interrupted(store, change):
            if pending and before(change):
                pending.pop()()
            return apply(store, change)

        monkeypatch.setattr(Store, "apply", interrupted)
        return app.enqueue_many(note.bind(n) for n in range(JOBS))

    return run


def die():
    raise Died


def the_flip(change):
    return any(record.key.startswith("batch/") for record in change.put)


def publishing_page(number):
    return lambda change: change.add and change.delete[0].endswith(f"{number:08}")


def leftovers(store):
    return [record.key for kind in ("staging/", "batch/", "page/") for record in store.list_records(kind)]


def test_more_jobs_than_one_commit_holds_are_all_enqueued_in_order(app, store):
    task = app.task(lambda n: n, name="echo")
    jobs = app.enqueue_many(task.bind(n) for n in range(draft.MOST_JOBS + 1))
    assert [info.id for info in app.jobs.list(state="ready")] == [job.id for job in jobs]
    assert leftovers(store) == []


def test_a_producer_that_dies_before_the_flip_enqueues_nothing(app, store, ran, enqueue_in_pages):
    with pytest.raises(Died):
        enqueue_in_pages(the_flip, die)
    assert leftovers(store)
    with app.worker():
        until(lambda: not leftovers(store))
    assert not ran
    assert not any(app.jobs.counts().values())


@pytest.mark.parametrize("page", [0, 2])
def test_a_worker_finishes_for_a_producer_that_dies_after_the_flip(app, store, ran, enqueue_in_pages, page):
    with pytest.raises(Died):
        enqueue_in_pages(publishing_page(page), die)
    assert app.jobs.counts()["ready"] < JOBS
    with app.worker():
        until(lambda: app.jobs.counts()["succeeded"] == JOBS and not leftovers(store))
    assert sorted(ran) == list(range(JOBS))


def test_a_burst_runs_the_jobs_of_a_producer_that_died_after_the_flip(
    app, ran, enqueue_in_pages, monkeypatch
):
    monkeypatch.setattr(staging, "HELPED_AFTER", SECOND // 3)
    with pytest.raises(Died):
        enqueue_in_pages(publishing_page(0), die)
    app.run(burst=True)
    assert sorted(ran) == list(range(JOBS))


def test_a_producer_that_was_given_up_for_dead_is_told_that_nothing_was_enqueued(
    app, store, enqueue_in_pages
):
    with pytest.raises(StoreUnavailable, match="No job was enqueued"):
        enqueue_in_pages(the_flip, lambda: list(staging.finish_abandoned(store)))
    assert not any(app.jobs.counts().values())
    assert leftovers(store) == []


def test_a_slow_producer_that_was_helped_enqueues_nothing_twice(app, store, enqueue_in_pages):
    def help_and_consume():
        list(staging.finish_abandoned(store))
        assert app.jobs.delete(all=True) == JOBS

    assert len(enqueue_in_pages(publishing_page(1), help_and_consume)) == JOBS
    assert not any(app.jobs.counts().values())
