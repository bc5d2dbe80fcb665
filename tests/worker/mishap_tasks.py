"""Tasks that do awkward things to the worker that runs them, and the neighbours that must not suffer."""

import asyncio
import os
import signal
import sys
import time
from decimal import Decimal

from fairlane import Retry
from tests.journal import await_gate, fleet_app, note, open_gate

app = fleet_app()
ONCE = Retry(attempts=1)


@app.task(retry=ONCE)
def nap(seconds: float) -> None:
    note("start")
    time.sleep(seconds)


@app.declare(name="describe")
def describe(amount: Decimal): ...


@describe.implement
def describe_without_hints(amount):
    return repr(amount)


@app.task(retry=ONCE)
def pay(forks: bool) -> None:
    """One task for the culprit and its neighbours, so that they are taken in one batch."""
    if forks:
        if not (child := os.fork()):
            sys.exit(0)
        os.waitpid(child, 0)
    note("paid")


class ApiError(Exception):
    def __getattr__(self, name):
        return {"code": 402}[name]


@app.task(retry=ONCE)
def call_the_api() -> None:
    raise ApiError("payment required")


@app.task(retry=ONCE)
async def block_the_loop_beside_a_neighbour(seconds: float) -> None:
    note("start")
    await await_gate("neighbour")
    time.sleep(seconds)


@app.task(retry=ONCE, timeout=0.5)
async def time_out() -> None:
    open_gate("neighbour")
    await asyncio.Event().wait()


@app.task
def kill_the_worker() -> None:
    time.sleep(0.2)  # so that the neighbours have begun
    os.kill(os.getppid(), signal.SIGKILL)
    signal.pause()
