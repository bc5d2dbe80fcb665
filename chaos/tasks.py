"""The app under test. Every run logs itself, and returns its own name."""

import itertools
import os
import random
import time

from chaos import log, plan
from fairlane import App, Arg, Budget, Fail, Quota, Retry, current

app = App()

_SEAT, _WORKER, _PID = os.environ["CHAOS_SEAT"], os.getppid(), os.getpid()
_serials = itertools.count()
_AGAIN = Retry(attempts=3, backoff=0.05)


def begin(about=None):
    ctx, run = current(), f"{_PID}-{next(_serials)}"
    log.write(log.Ran(run, ctx.id, ctx.task, _SEAT, _WORKER, time.monotonic(), about))
    return run


def stay(run, until):
    """Goes on showing that it runs, and takes no notice of being asked to stop."""
    while (left := until - time.monotonic()) > 0:
        time.sleep(min(left, 0.02))
        log.write(log.Alive(run, time.monotonic()))
    return run


@app.task(name="plain")
def plain(batch: str) -> str:
    return begin(batch)


@app.task(name="coroutine")
async def coroutine(batch: str) -> str:
    return begin(batch)


@app.task(name="probe")
def probe(sent: float) -> str:
    return begin(sent)


@app.task(name="delayed")
def delayed(due: float) -> str:
    return begin(due)


@app.task(name="flaky", retry=_AGAIN)
def flaky() -> str:
    run = begin()
    if current().attempt < _AGAIN.attempts:
        raise OSError("as planned")
    return run


@app.task(name="mourn")
def mourn(job_id: str) -> str:
    return begin(job_id)


@app.task(name="doomed", on_failure=mourn)
def doomed() -> str:
    raise Fail(begin())


@app.task(name="once", at_most_once=True)
def once() -> str:
    return stay(begin(), time.monotonic() + 0.1)


@app.task(name="keyed")
def keyed(key: str) -> str:
    return begin(key)


@app.task(name="slot", limits=[Quota("slots", concurrency=plan.SLOTS)])
def slot(until: float) -> str:
    # Uneven, as jobs that all end together would hide a slot that is freed twice.
    return stay(begin(), max(until, time.monotonic() + random.uniform(0.01, 0.05)))


@app.task(name="rated", limits=[Quota("rate", rate=plan.RATE, window=plan.WINDOW)])
def rated() -> str:
    return begin()


@app.task(name="ordered", retry=_AGAIN, limits=[Quota("order", concurrency=1, per=Arg("line"), ordered=True)])
def ordered(line: str, place: int, stumbles: bool) -> str:
    run = stay(begin((line, place)), time.monotonic() + 0.005)
    if stumbles and current().attempt == 1:
        raise OSError("as planned")
    return run


_wallets = Budget("wallets", hard={"tokens": plan.WALLET}, per=Arg("wallet"), period=None, on_breach="fail")


@app.task(name="spender", limits=[_wallets], cost={"tokens": plan.COST})
def spender(wallet: str, tokens: int) -> str:
    run = begin(wallet)
    log.write(log.Spent(run, tokens, recorded=False))
    current().spend(tokens=tokens)
    log.write(log.Spent(run, tokens, recorded=True))
    return run


@app.task(name="part")
def part(batch: str) -> str:
    return begin(batch)


@app.task(name="join")
def join(batch: str, parts: list[str]) -> str:
    return begin((batch, parts))


@app.task(name="child")
def child(parent: str) -> str:
    return begin(parent)


@app.task(name="durable")
def durable() -> str:
    ctx, run = current(), begin()
    first = ctx.step("first", lambda: run)
    ctx.sleep("nap", 0.05)
    ctx.gather("children", [child.bind(f"{ctx.id} {first}") for _ in range(2)])
    if first == run:  # a gather always suspends the run that begins it
        raise Fail("A finished step ran again.")
    return run


@app.task(name="tick")
def tick(schedule: str) -> str:
    return begin((schedule, current().scheduled_for.timestamp()))


for _name in (f"tick-{number}" for number in range(plan.SCHEDULES)):
    app.schedule(_name, tick.bind(_name), every=plan.TICK, missed="all", overlap="allow")
