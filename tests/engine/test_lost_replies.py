"""A write that was applied, but whose reply never came, takes effect once."""

import pytest

from fairlane import Retry, current
from fairlane.engine import additions
from fairlane.model import draft
from tests.waiting import until


class ReplyLost(Exception):
    pass


@pytest.fixture(autouse=True)
def lost(app, store, monkeypatch):
    """Loses the first reply to every commit and every take, and lists the primitives that it hit."""
    backend, hit, seen = type(store.backend), [], {}

    def lose_first_reply(name, request_of):
        primitive = getattr(backend, name)

        def lossy(self, *args):
            reply, request = primitive(self, *args), request_of(*args)
            if id(request) in seen:
                return reply
            seen[id(request)] = request
            hit.append(name)
            raise ReplyLost

        monkeypatch.setattr(backend, name, lossy)

    lose_first_reply("apply", lambda change: change)
    lose_first_reply("take", lambda lease, sequence, plan: plan)
    is_transient = backend.is_transient
    monkeypatch.setattr(
        backend, "is_transient", lambda self, error: isinstance(error, ReplyLost) or is_transient(self, error)
    )
    yield hit
    assert "apply" in hit


def test_an_enqueue_makes_each_job_once(app, monkeypatch):
    for module in (draft, additions):
        monkeypatch.setattr(module, "MOST_JOBS", 8)
    task = app.task(lambda: None, name="noop")
    task.enqueue()
    app.enqueue_many([task.bind()] * 3)
    app.enqueue_many([task.bind()] * 12)
    assert app.jobs.counts()["ready"] == len(list(app.jobs.list())) == 16


def test_each_attempt_runs_once_and_is_recorded_once(app, lost):
    runs, alerts = [], []
    alert = app.task(lambda job_id: alerts.append(job_id), name="alert")

    @app.task(retry=Retry(attempts=2, backoff=0), on_failure=alert)
    def work(failures: int) -> None:
        runs.append((failures, current().attempt))
        if current().attempt <= failures:
            raise OSError

    jobs = app.enqueue_many(work.bind(failures) for failures in range(3))
    with app.worker():
        until(lambda: app.jobs.counts()["succeeded"] == 3)
    assert "take" in lost
    assert sorted(runs) == [(0, 1), (1, 1), (1, 2), (2, 1), (2, 2)]
    assert [len(job.info().history) for job in jobs] == [1, 2, 2]
    assert alerts == [jobs[2].id]


def test_a_jobs_verbs_still_report_that_they_took_effect(app):
    job = app.enqueue("task")
    assert [job.reschedule(priority=1), job.cancel(), job.retry(), job.delete()] == [True] * 4


def test_bulk_verbs_still_report_how_many(app):
    for _ in range(3):
        app.enqueue("task")
    assert app.jobs.cancel(all=True) == 3
    assert app.jobs.retry(state="cancelled") == 3
    assert app.jobs.delete(all=True) == 3
