import os
import sys
from pathlib import Path

import fairlane
from benchmarks.probe import SYSTEM, URL, hit

app = fairlane.App(URL + os.environ.get("BENCH_URL_OPTIONS", ""))


def sync_job(number: int) -> None:
    hit(number)


async def async_job(number: int) -> None:
    hit(number)


job = app.task(name="job")(async_job if SYSTEM == "fairlane-async" else sync_job)


def connect():
    succeeded()


def enqueue(number):
    job.enqueue(number)


def enqueue_many(numbers):
    app.enqueue_many(job.bind(n) for n in numbers)


def succeeded():
    return app.jobs.counts()["succeeded"]


def work(*options):
    command = Path(sys.executable).with_name("fairlane")
    os.execv(command, [command, "worker", f"{__name__}:app", *options])
