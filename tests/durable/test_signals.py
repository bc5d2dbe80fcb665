"""Signals: early, late, repeated, unfit, and racing a suspension."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from fairlane import (
    InvalidArguments,
    JobFailed,
    JobFinished,
    PayloadTooLarge,
    Retry,
    SignalTimeout,
    StreamFull,
    Suspended,
    current,
)
from fairlane.engine import bell, signals
from tests.fleet import outcomes
from tests.waiting import until


@dataclass
class Approval:
    ok: bool


def approve() -> Approval:
    return current().receive("approval", type=Approval, timeout=3600)


def test_a_job_waits_for_its_signal_by_name_and_gets_it_typed(app, run):
    job = run(approve)
    job.signal("other", 1)
    why = job.explain()
    assert (job.info().state, why.reason, bool(why.until)) == ("waiting", "signal", True)
    job.signal("approval", Approval(ok=True))
    app.run(burst=True)
    assert (job.result(0), job.info().attempt) == (Approval(ok=True), 1)


def test_early_signals_are_kept_in_order_and_a_key_is_taken_once(app):
    job = app.task(lambda: [current().receive("n") for _ in range(3)], name="three").enqueue()
    sent = [job.signal("n", value, idempotency_key=key) for value, key in enumerate(["a", "a", None, "b"])]
    app.run(burst=True)
    assert (sent, job.result(0), outcomes(job)) == ([True, False, True, True], [0, 2, 3], ["succeeded"])
    assert not job.signal("n", idempotency_key="b")


def test_a_signal_sent_after_the_job_looked_and_before_it_is_suspended_wakes_it(app, run):
    def racer() -> str:
        try:
            return current().receive("go")
        except Suspended:
            app.job(current().id).signal("go", "just now")
            raise

    assert run(racer).result(0) == "just now"


def test_a_job_that_is_suspended_between_the_senders_look_and_its_commit_is_woken(app, monkeypatch):
    job, ring = app.task(lambda: current().receive("go"), name="racer").enqueue(), bell.ring

    def suspend_first(*args):
        monkeypatch.setattr(bell, "ring", ring)
        app.run(burst=True)
        assert job.info().state == "waiting"
        return ring(*args)

    monkeypatch.setattr(bell, "ring", suspend_first)
    job.signal("go", "just now")
    app.run(burst=True)
    assert job.result(0) == "just now"


def test_no_signal_is_lost_or_repeated_among_racing_senders(app):
    collect = app.task(lambda: [current().receive("n") for _ in range(20)], name="collect")
    with app.worker(), ThreadPoolExecutor(4) as pool:
        jobs = [collect.enqueue() for _ in range(3)]
        list(pool.map(lambda number: jobs[number % 3].signal("n", number), range(60)))
        assert [sorted(job.result(30)) for job in jobs] == [list(range(first, 60, 3)) for first in range(3)]


def test_replaying_many_signals_takes_few_reads(app, store, monkeypatch):
    job = app.task(lambda: sum(current().receive("n") for _ in range(100)), name="sum").enqueue()
    for _ in range(100):
        job.signal("n", 1)
    read, reads = type(store).read, []

    def counting(self, keys):
        reads.append(keys := list(keys))
        return read(self, keys)

    monkeypatch.setattr(type(store), "read", counting)
    app.run(burst=True)
    assert job.result(0) == 100
    assert 0 < sum(any("/signal/" in key for key in keys) for keys in reads) < 10


def test_a_timeout_stands_on_replay_and_a_late_signal_goes_to_the_next_receive(app, run):
    def patient() -> str:
        try:
            return current().receive("go", timeout=0.05)
        except SignalTimeout:
            return "late " + current().receive("go")

    job = run(patient)
    job.signal("go", "answer")
    app.run(burst=True)
    assert job.result(0) == "late answer"


def test_an_uncaught_timeout_fails_the_job_and_a_retry_waits_anew(app, run):
    job = run(lambda: current().receive("go", timeout=0.05), retry=Retry(attempts=3, backoff=0))
    with pytest.raises(JobFailed, match='SignalTimeout: No signal "go" came in time'):
        job.result(0)
    assert outcomes(job).count("failed") == 1
    job.retry()
    job.signal("go", 1)
    app.run(burst=True)
    assert job.result(0) == 1


def test_a_signal_that_does_not_fit_costs_an_attempt_and_is_passed_over(app, run):
    job = run(approve, retry=Retry(attempts=2, backoff=0))
    job.signal("approval", "yes")
    job.signal("approval", {"ok": False})
    app.run(burst=True)
    assert job.result(0) == Approval(ok=False)
    assert "does not fit" in job.info().history[1].error.message


def test_a_signal_to_a_finished_job_is_refused(run):
    job = run(approve)
    job.cancel()
    with pytest.raises(JobFinished, match='is cancelled, so it cannot receive "approval"'):
        job.signal("approval", Approval(ok=True))


def test_a_signal_past_a_limit_is_refused(app, monkeypatch):
    monkeypatch.setattr(signals, "MOST_SIGNALS", 1)
    job = app.enqueue("task")
    job.signal("go")
    for value, error in [(1, StreamFull), (bytes(5 * 2**20), PayloadTooLarge), (object(), InvalidArguments)]:
        with pytest.raises(error, match='"go"'):
            job.signal("go", value)


def test_an_async_job_receives_from_an_async_sender(app):
    @app.task
    async def both() -> list[int]:
        return await asyncio.gather(current().areceive("a", type=int), current().areceive("b", type=int))

    with app.worker():
        job = both.enqueue()
        for value, name in enumerate("ba"):
            until(lambda: job.info().state == "waiting")
            asyncio.run(job.asignal(name, value))
        assert job.result(30) == [1, 0]
