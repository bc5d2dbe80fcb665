"""A workload that uses every feature, for the deployments' tests and the soak."""

import os
from collections import Counter

import fairlane
from fairlane import Arg, Budget, Debounce, Quota, Retention, Retry
from tests import journal

_kept = float(os.environ.get("MIX_RETENTION", 86_400))
app = journal.fleet_app(retention=Retention(_kept, _kept, _kept))

PLAIN_IN_A_ROUND = 20

per_tenant = Quota("tenant", concurrency=2, rate=100, window=5, per="group")
in_order = Quota("account", concurrency=1, per=Arg("account"), ordered=True)
tokens = Budget("tokens", hard={"tokens": 10**12}, period="day")


@app.task(name="double")
def double(number: int) -> int:
    return 2 * number


@app.task(name="echo")
async def echo(text: str) -> str:
    return text


@app.task(name="noted")
def noted(gate: str | None = None) -> None:
    journal.note("start")
    if gate:
        journal.wait(gate)
    journal.note("end")


@app.task(name="keyed")
def keyed(number: int) -> int:
    return number


@app.task(name="debounced")
def debounced(number: int) -> int:
    return number


@app.task(name="limited", limits=[per_tenant, in_order, tokens], cost={"tokens": 10})
def limited(account: int) -> int:
    fairlane.current().spend(tokens=7)
    return account


@app.task(name="flaky", retry=Retry(backoff=0.05))
def flaky() -> int:
    ctx = fairlane.current()
    ctx.progress(1, 2)
    if ctx.attempt == 1:
        raise ValueError("the first attempt fails")
    return ctx.attempt


@app.task(name="add")
def add(numbers: list[int]) -> int:
    return sum(numbers)


@app.task(name="durable")
def durable(number: int) -> int:
    ctx = fairlane.current()
    first = ctx.step("first", abs, number)
    ctx.emit(first)
    ctx.sleep("nap", 0.1)
    more = ctx.receive("more", type=int, timeout=600)
    return first + more + sum(ctx.gather("parts", [double.bind(1), double.bind(2)]))


@app.task(name="tick")
def tick() -> None:
    pass


def enqueue_round(number):
    """Enqueue one of everything, for a tenant that is new every ten rounds.

    Returns each job's or workflow's handle, with the result that it must have.
    """
    group = f"tenant-{number // 10}"
    twice = double.using(group=group)
    plain = app.enqueue_many(twice.bind(each) for each in range(PLAIN_IN_A_ROUND))
    once = keyed.using(group=group, idempotency_key=f"key-{number}", key_ttl=10)
    first = once.enqueue(number)
    for trigger in (-1, number):
        latest = debounced.using(group=group, debounce=Debounce(f"key-{number}", wait=0.2)).enqueue(trigger)
    waiting = durable.using(group=group).enqueue(number)
    waiting.signal("more", 100)
    parts = [twice.bind(each).output for each in (1, 2, 3)]
    flow = app.enqueue_workflow(add.using(group=group).bind(parts), cleanup=twice.bind(0))
    echo.using(group=group, delay=3600).enqueue("cancelled").cancel()
    return [
        *((job, 2 * each) for each, job in enumerate(plain)),
        (first, number),
        (once.enqueue(number), number),
        (latest, number),
        *((limited.using(group=group).enqueue(number), number) for _ in range(2)),
        (echo.using(group=group, delay=0.2, expires=600).enqueue("later"), "later"),
        (flaky.using(group=group).enqueue(), 2),
        (waiting, number + 106),
        (flow, 12),
    ]


SUCCESSES_IN_A_ROUND = Counter(double=PLAIN_IN_A_ROUND + 5, limited=2, echo=1, flaky=1, add=1, durable=1)
"""Keyed and debounced jobs are left out: a producer that stalls makes more of those."""


def check(expected, timeout=60):
    for handle, result in expected:
        assert handle.result(timeout=timeout) == result, handle
