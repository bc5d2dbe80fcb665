"""Tasks that write their own starts and ends in the journal, under each kind of limit."""

import os
import signal
import time

import fairlane
from fairlane import Arg, Budget, Quota
from tests.journal import fleet_app, is_open, note, open_gate

app = fleet_app()

SLOTS = Quota("slots", concurrency=4)
ONLY_SLOT = Quota("only slot", concurrency=1)
STARTS = Quota("starts", rate=15, window=1)
MANY_STARTS = Quota("many starts", rate=80, window=2)
TOKEN_RATE = Quota("token rate", rate=100, window=0.5, unit="tokens")
IN_ORDER = Quota("in order", concurrency=1, per=Arg("account"), ordered=True)
TOKENS = Budget("tokens", hard={"tokens": 400})


def _run(kind, seconds, **data):
    note("start", began=time.monotonic(), kind=kind, group=fairlane.current().group, **data)
    time.sleep(seconds)
    note("end")


@app.task
def work(seconds: float) -> None:
    _run("work", seconds)


@app.task
def chore(seconds: float) -> None:
    _run("chore", seconds)


@app.task(limits=[SLOTS])
def slotted(seconds: float) -> None:
    _run("slotted", seconds)


@app.task(limits=[STARTS])
def metered(seconds: float) -> None:
    _run("metered", seconds)


@app.task(limits=[MANY_STARTS])
def brisk(seconds: float) -> None:
    _run("brisk", seconds)


@app.task(limits=[TOKEN_RATE], cost=lambda tokens: {"tokens": tokens})
def prompt(tokens: int) -> None:
    _run("prompt", 0.02)


@app.task(limits=[IN_ORDER])
def post(account: str, number: int) -> None:
    _run("post", 0.05, account=account, number=number)


@app.task(limits=[TOKENS], cost={"tokens": 10})
def bill(tokens: int) -> None:
    _run("bill", 0.1, tokens=tokens)
    fairlane.current().spend(tokens=tokens)
    note("spent", tokens=tokens)


@app.task(limits=[TOKENS], cost={"tokens": 10})
def spend_and_crash_once(tokens: int, whole_worker: bool) -> None:
    first = not is_open("crashed")
    open_gate("crashed")
    fairlane.current().spend(tokens=tokens)
    if first:
        if whole_worker:
            os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)


@app.task(limits=[ONLY_SLOT])
def tick_until(gate: str) -> None:
    note("start")
    while not is_open(gate):
        note("tick")
        time.sleep(0.02)
