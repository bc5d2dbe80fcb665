"""Steps and sleeps."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

import pytest

from fairlane import JobFailed, Quota, Retry, Snooze, StepFailed, current
from tests.fleet import outcomes

AGAIN = Retry(attempts=3, backoff=0)
BRIEF = 0.03


@dataclass
class Receipt:
    amount: Decimal


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"declined with {code}")
        self.code = code


def test_a_finished_step_is_kept_typed_over_retries_and_a_failed_one_runs_again(app, run):
    calls = []

    def charge(amount: str) -> Receipt:
        calls.append("charge")
        return Receipt(Decimal(amount))

    def ship():
        calls.append("ship")
        if len(calls) < 4:
            raise OSError("no van")

    def order() -> Receipt:
        receipt = current().step("charge", charge, amount="1.50")
        current().step("ship", ship)
        return Receipt(receipt.amount * 2)

    job = run(order, retry=Retry(attempts=2, backoff=0))
    assert job.retry()
    app.run(burst=True)
    assert (job.result(0), calls) == (Receipt(Decimal("3.00")), ["charge", "ship", "ship", "ship"])


def test_a_caught_exception_is_raised_again_on_resuming_without_running_the_step(app, run):
    calls, caught = [], []

    class Local(Exception):
        pass

    def fail(error):
        calls.append(error)
        raise error

    def order():
        for name, error in [("card", Declined(code=51)), ("card", Declined(code=5)), ("other", Local("why"))]:
            try:
                current().step(name, fail, error)
            except Exception as raised:
                caught.append((type(raised), str(raised), getattr(raised, "code", None)))
        current().receive("go")

    run(order).signal("go")
    app.run(burst=True)
    assert len(calls) == 3
    assert caught[3:] == [*caught[:2], (StepFailed, "Local: why", None)]
    assert caught[0] == (Declined, "declined with 51", 51)


@pytest.mark.parametrize("error", [Snooze(0), ConnectionError()], ids=["inside", "after"])
def test_a_step_that_led_to_a_snooze_runs_again(run, error):
    errors, runs = [error], []

    def call() -> str:
        if errors:
            raise errors.pop()
        return "answered"

    def poll() -> str:
        runs.append(1)
        assert len(runs) < 3
        try:
            return current().step("call", call)
        except ConnectionError:
            raise Snooze(0) from None

    assert run(poll, retry=Retry(attempts=1)).result(0) == "answered"


def test_a_sleeping_job_holds_no_slot_keeps_its_deadline_and_costs_no_attempt(app):
    @app.task(limits=[Quota("one", concurrency=1)], retry=Retry(attempts=1))
    def nap(seconds: float) -> int:
        current().sleep("nap", timedelta(seconds=seconds))
        return current().attempt

    long, short = nap.enqueue(3600), nap.enqueue(BRIEF)
    app.run(burst=True, threads=1)
    assert short.result(0) == 1
    why = long.explain()
    assert (why.reason, why.detail) == ("scheduled", 'It sleeps at "nap".')
    long.reschedule(delay=0)
    app.run(burst=True)
    assert (long.explain().until, outcomes(long)) == (why.until, ["suspended"] * 2)


def test_a_jobs_timeout_stops_while_it_is_suspended(run):
    async def nap() -> str:
        await current().asleep("nap", 1.1)
        return "rested"

    assert run(nap, timeout=1, retry=Retry(attempts=1)).result(0) == "rested"


def test_async_steps_run_side_by_side_and_once(run):
    calls = []

    async def double(number: int) -> int:
        calls.append(number)
        return 2 * number

    async def order() -> list[int]:
        ctx = current()
        values = await asyncio.gather(*(ctx.astep(f"double-{n}", double, n) for n in range(3)))
        values.append(await ctx.astep("sync", len, calls))
        await ctx.asleep("nap", BRIEF)
        return values

    assert (run(order).result(0), sorted(calls)) == ([0, 2, 4, 3], [0, 1, 2])


def test_a_job_that_swallows_its_suspension_is_suspended_all_the_same(run):
    def greedy() -> str:
        try:
            current().sleep("nap", 3600)
        except BaseException:
            return "too soon"

    assert run(greedy).info().state == "scheduled"


def test_a_step_name_used_twice_fails_the_job_without_a_retry(run):
    job = run(lambda: [current().step("send", int) for _ in range(2)], retry=AGAIN)
    with pytest.raises(JobFailed, match='The step name "send" is used twice'):
        job.result(0)
    assert outcomes(job) == ["failed"]


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ctx: ctx.step("send", int()), "without calling it"),  # noqa: UP018
        (lambda ctx: ctx.step("", int), "The name of a step"),
        (lambda ctx: ctx.step("send", object), 'step "send" cannot be stored'),
        (lambda ctx: ctx.step("send", lambda: bytes(5 * 2**20)), "over the limit"),
        (lambda ctx: ctx.step("send", asyncio.sleep, 0), "Use await ctx.astep"),
        (lambda ctx: ctx.step("send", ctx.receive, "go"), 'receive was called inside the step "send"'),
        (lambda ctx: ctx.gather("parts", [1]), r"task\.bind"),
    ],
)
def test_a_durable_call_that_can_never_work_fails_the_job_at_once(run, call, message):
    job = run(lambda: call(current()), retry=AGAIN)
    with pytest.raises(JobFailed, match=message):
        job.result(0)
    assert outcomes(job) == ["failed"]
