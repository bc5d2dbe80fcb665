"""Huey with one feature in use, which `BENCH_TASKS` names."""

from datetime import UTC, datetime

from huey.contrib.asyncio import aget_result

from benchmarks import shapes
from benchmarks.probe import URL, hit, stamps
from benchmarks.shapes import CASE
from benchmarks.systems.huey_ import app

ARGUMENT = shapes.argument()
HALF = len(stamps.times) // 2
HAS_TIMEOUT = CASE.startswith("timeout")


@app.task(name="path", retries=1, timeout=60 if HAS_TIMEOUT else None)
def job(number, value):
    if CASE == "retry" and not stamps.times[number + HALF]:
        hit(number + HALF)
        raise ValueError(number)
    hit(number)
    return shapes.RESULT or (CASE in ("round-trip", "waiters") or None)


if CASE == "middleware":
    app.pre_execute()(lambda task: None)
    app.post_execute()(lambda task, value, error: None)


def enqueue_all(count, due):
    for number in range(count):
        if due:
            job.schedule((number, ARGUMENT), eta=datetime.fromtimestamp(due, UTC))
        else:
            job(number, ARGUMENT)


async def call(number):
    await aget_result(job(number, ARGUMENT))


def work():
    # Only in a process of its own can it stop a job.
    kind, workers = "process" if HAS_TIMEOUT else "thread", 1 if URL.startswith("sqlite") else 2
    app.create_consumer(workers=workers, worker_type=kind, periodic=False).run()
