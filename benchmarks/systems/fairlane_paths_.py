"""Fairlane with one feature in use, which `BENCH_TASKS` names."""

import asyncio
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import fairlane
from benchmarks import shapes
from benchmarks.probe import URL, hit, stamps
from benchmarks.producing import CHUNK
from benchmarks.shapes import CASE

app = fairlane.App(URL)
ARGUMENT = shapes.argument()
HALF = len(stamps.times) // 2


def sync_job(number: int, value: type(ARGUMENT)) -> bytes | None:
    hit(number)
    return shapes.RESULT


async def async_job(number: int, value: bytes) -> None:
    hit(number)


def flaky_job(number: int, value: bytes) -> None:
    is_first = fairlane.current().attempt == 1
    hit(number + HALF * is_first)
    if is_first:
        raise ValueError(number)


def slow_job(number: int, value: bytes) -> float:
    """Returns the time for which it held its slot."""
    hit(number)
    time.sleep(int(CASE.removeprefix("sleep-")) / 1000)
    return time.monotonic() - stamps.times[number]


async def sleeping_job(number: int, value: bytes) -> None:
    hit(number)
    await asyncio.sleep(600)


def cpu_job(number: int, value: bytes) -> None:
    hit(number)
    sum(n * n for n in range(200_000))


FUNCTIONS = {"retry": flaky_job, "timeout-async": async_job, "sleep": slow_job, "coroutines": sleeping_job}
job = app.task(
    (FUNCTIONS | {"cpu": cpu_job}).get(CASE if CASE in FUNCTIONS else CASE.partition("-")[0], sync_job),
    name="job",
    retry=fairlane.Retry(backoff=0),
    timeout=60 if CASE.startswith("timeout") else None,
)

if CASE == "middleware":
    app.middleware(lambda ctx: (yield))
if CASE == "tracing":
    from opentelemetry.sdk.trace import TracerProvider

    from fairlane.contrib.otel import instrument

    instrument(app, TracerProvider())


def connect():
    succeeded()


def enqueue_all(count, due):
    task = job.using(run_at=datetime.fromtimestamp(due, UTC)) if due else job
    step = max(1, min(CHUNK, 2**23 // shapes.SIZES.get(CASE, 1)))
    for first in range(0, count, step):
        app.enqueue_many(task.bind(number, ARGUMENT) for number in range(first, min(first + step, count)))


async def call(number):
    await (await job.aenqueue(number, ARGUMENT)).aresult(60)


def succeeded():
    return app.jobs.counts()["succeeded"]


def work(*options):
    command = Path(sys.executable).with_name("fairlane")
    in_process = ["--processes", "0"] if CASE == "in-process" else []
    os.execv(command, [command, "worker", f"{__name__}:app", *in_process, *options])
