"""Whatever a job does wrong fails that job alone, readably."""

import asyncio
import sys
from contextlib import closing

import pytest

from fairlane import App, Retry, Snooze


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError("no words")


def throw(error):
    raise error


MISDEEDS = {
    "exit": (lambda: sys.exit(3), "SystemExit: 3"),
    "interrupt": (lambda: throw(KeyboardInterrupt()), "KeyboardInterrupt"),
    "cancelled": (lambda: throw(asyncio.CancelledError()), "CancelledError"),
    "stop iteration": (lambda: next(iter(())), "StopIteration"),
    "unprintable": (lambda: throw(Unprintable()), "Unprintable: <its __str__ raised>"),
    "nul": (lambda: throw(ValueError("a\0b")), r"ValueError: a\x00b"),
    "surrogate": (lambda: throw(ValueError("a\ud800b")), r"ValueError: a\ud800b"),
    "long": (lambda: throw(ValueError("x" * 10**6)), "characters cut"),
    "snooze": (lambda: throw(Snooze(-1)), "Snooze's delay must be zero or more"),
    "oversized": (lambda: "x" * 2**22, "PayloadTooLarge: The result of"),
    "unserialisable": (object, "InvalidResult: The result of"),
    "surrogate result": (lambda: "\ud800", "lone surrogate"),
}


def misbehave(misdeed: str | None):
    return MISDEEDS[misdeed][0]() if misdeed else "fine"


async def misbehave_async(misdeed: str | None):
    return misbehave(misdeed)


@pytest.mark.parametrize("function", [misbehave, misbehave_async])
def test_each_misdeed_fails_its_own_job_and_no_neighbour(app, function):
    task = app.task(function, retry=Retry(attempts=1))
    jobs = app.enqueue_many(task.bind(each) for misdeed in MISDEEDS for each in (misdeed, None))
    app.run(burst=True)
    for job, (_, message) in zip(jobs[::2], MISDEEDS.values(), strict=True):
        info = job.info()
        assert (info.state, info.attempt) == ("failed", 1), message
        assert message in str(info.error)
        assert len(f"{info.error}{info.error.traceback}".encode()) < 20_000
    assert [(job.result(0), len(job.info().history)) for job in jobs[1::2]] == [("fine", 1)] * len(MISDEEDS)


def test_a_result_that_cannot_be_stored_does_not_repeat_the_work(app):
    @app.task(retry=Retry(backoff=0))
    def count() -> int:
        return "seven"

    job = count.enqueue()
    app.run(burst=True)
    assert (job.info().attempt, job.info().error.type) == (1, "InvalidResult")


def test_arguments_that_no_longer_fit_fail_at_once_and_run_after_a_fix(app, url, namespace):
    @app.task(name="greet")
    def greet(name: str, loudly: bool = False) -> str:
        return name

    retyped, dropped = greet.enqueue("ann"), greet.enqueue("bob", loudly=True)
    fitting = app.enqueue("greet", args=[7])
    with closing(App(url, namespace=namespace)) as deployed:

        @deployed.task(name="greet")
        def changed(name: int) -> int:
            return name

        deployed.run(burst=True)
    assert fitting.result(0) == 7
    for job, argument in ((retyped, '"name"'), (dropped, "'loudly'")):
        info = job.info()
        assert (info.state, info.attempt, info.error.type) == ("failed", 1, "InvalidArguments")
        assert argument in info.error.message

    app.jobs.retry(all=True)
    app.run(burst=True)
    assert (retyped.result(0), dropped.result(0)) == ("ann", "bob")
