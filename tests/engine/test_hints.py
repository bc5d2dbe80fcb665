"""Hints make things prompt, and nothing depends on them."""

import asyncio
import threading

import pytest

from fairlane import JobCancelled, JobNotFound, Retry, current
from fairlane.engine import watch
from fairlane.store.hints import Announcer
from tests.waiting import until


def outcome_of(wait):
    """What `wait` returns or raises. A timeout of its own would hide a lost wake-up, by looking again."""
    outcomes = []

    def run():
        try:
            outcomes.append(wait())
        except Exception as error:
            outcomes.append(error)

    threading.Thread(target=run, daemon=True).start()
    return lambda: until(lambda: outcomes)[0]


@pytest.fixture
def no_polling(monkeypatch):
    monkeypatch.setattr(watch, "POLL", 3600)


@pytest.mark.usefixtures("no_polling")
def test_a_result_is_woken_by_a_hint(app):
    soon = app.task(lambda n: n, name="echo").using(delay=0.05)
    with app.worker():
        for n in range(2):
            assert outcome_of(soon.enqueue(n).result)() == n
            assert outcome_of(lambda n=n: asyncio.run(soon.enqueue(n).aresult()))() == n


@pytest.mark.usefixtures("no_polling")
def test_every_waiter_is_woken_when_its_job_is_cancelled_or_deleted(app):
    cancelled, deleted = app.enqueue("task"), app.enqueue("task")
    waiters = [outcome_of(job.result) for job in (cancelled, cancelled, deleted)]
    with pytest.raises(TimeoutError):
        cancelled.result(0.1)
    cancelled.cancel()
    deleted.delete()
    assert [type(outcome()) for outcome in waiters] == [JobCancelled, JobCancelled, JobNotFound]


def test_everything_still_happens_with_every_hint_lost(app, monkeypatch):
    monkeypatch.setattr(Announcer, "announce", lambda self, hints: None)
    started, stopped = threading.Event(), threading.Event()

    @app.task(retry=Retry(backoff=0))
    def flaky(failures: int) -> int:
        if current().attempt <= failures:
            raise OSError
        return current().attempt

    @app.task
    def spin():
        started.set()
        until(lambda: current().cancelled)
        stopped.set()

    spinning = spin.enqueue()
    with app.worker():
        assert started.wait(30)
        jobs = [flaky.enqueue(0), flaky.enqueue(1), flaky.using(delay=0.05, group="later").enqueue(0)]
        waiters = [outcome_of(job.result) for job in jobs]
        spinning.cancel()
        assert [outcome() for outcome in waiters] == [1, 2, 1]
        assert stopped.wait(30)
