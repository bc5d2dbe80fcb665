"""The tasks that real workers run in these tests."""

import asyncio
import ctypes
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress

import fairlane
from fairlane import Retry
from tests.journal import await_gate, fleet_app, is_open, note, wait

app = fleet_app()
ONCE = Retry(attempts=1)
_kept = []


@app.task(retry=ONCE)
def echo(value: int) -> int:
    note("echo")
    return value


@app.task(retry=ONCE)
def hold(gate: str) -> int:
    note("start")
    wait(gate)
    note("end")
    return os.getpid()


@app.task(retry=ONCE)
async def ahold(gate: str) -> int:
    note("start")
    await await_gate(gate)
    note("end")
    return os.getpid()


isolated = app.task(name="isolated", isolate=True, retry=ONCE)(hold.__wrapped__)
at_most_once = app.task(name="at_most_once", at_most_once=True)(hold.__wrapped__)


@app.task(retry=ONCE)
def hold_with_child(gate: str, own_session: bool = False) -> None:
    source = f"from tests.journal import wait; wait({gate!r})"
    child = subprocess.Popen([sys.executable, "-c", source], start_new_session=own_session)
    note("start", child=child.pid)
    child.wait()


isolated_with_child = app.task(name="isolated_with_child", isolate=True)(hold_with_child.__wrapped__)


@app.task(retry=ONCE)
def hog_the_gil(seconds: int) -> None:
    note("start")
    ctypes.PyDLL(None).sleep(seconds)  # unlike CDLL, it keeps the GIL


@app.task(retry=ONCE)
async def block_the_loop(gate: str) -> None:
    note("start")
    wait(gate)


@app.task(retry=ONCE)
async def ignore_cancellation() -> None:
    note("start")
    while True:
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(60)


@app.task(retry=ONCE)
def watch_for_cancellation() -> None:
    note("start")
    while not fairlane.current().cancelled:
        time.sleep(0.01)
    note("noticed")


@app.task(retry=ONCE)
def misbehave(how: str) -> str:
    """One task for the culprit and its neighbours, so that they are taken in one batch."""
    note(how)
    if how == "segfault":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    elif how == "os._exit":
        os._exit(3)
    elif how == "sys.exit":
        sys.exit(3)
    return how


@app.task(retry=ONCE)
async def aexit() -> None:
    sys.exit(3)


@app.task(retry=ONCE)
def leak(megabytes: int, gate: str | None = None) -> int:
    _kept.append(b"x" * (megabytes << 20))
    note("start")
    while gate and not is_open(gate):
        time.sleep(0.01)
    return os.getpid()


@app.task(retry=Retry(attempts=2, backoff=0.01))
def complain(text: str) -> None:
    raise ValueError(text)


@app.task(retry=ONCE)
def terminate_a_forked_child() -> int | None:
    context = multiprocessing.get_context("fork")
    begun = context.Event()
    child = context.Process(target=lambda: (begun.set(), wait("never")))
    child.start()
    begun.wait()
    child.terminate()
    child.join(10)
    return child.exitcode


@app.task(retry=ONCE)
def enqueue_echo(value: int) -> str:
    return echo.enqueue(value).id


@app.task(retry=ONCE, timeout=60)
def timed(gate: str | None = None, leaks: int = 0) -> int:
    note("start")
    _kept.append(b"x" * (leaks << 20))
    if gate:
        wait(gate)
    return os.getpid()
