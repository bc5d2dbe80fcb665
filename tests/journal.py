"""What a fleet's tasks import: their app, a journal that is kept outside the store, and gates to wait on.

It finds its fleet through the environment, so it works alike in the test and in every process of a worker.
"""

import asyncio
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fairlane

_POLL = 0.01


@dataclass(frozen=True)
class Event:
    what: str
    job: str | None
    attempt: int | None
    pid: int
    parent: int
    at: float
    """By `time.monotonic()`, which all processes of a machine share."""
    data: dict[str, Any]


def fleet_app(**options):
    """An app on the test's store and namespace."""
    return fairlane.App(os.environ["FAIRLANE_URL"], namespace=os.environ["FLEET_NAMESPACE"], **options)


def note(what, **data):
    """Append an event. One write, so processes never interleave and a crash just after loses nothing."""
    try:
        ctx = fairlane.current()
        job, attempt = ctx.id, ctx.attempt
    except fairlane.NotInJob:
        job = attempt = None
    event = Event(what, job, attempt, os.getpid(), os.getppid(), time.monotonic(), data)
    with _path("journal").open("ab", buffering=0) as file:
        file.write(json.dumps(vars(event)).encode() + b"\n")


def read():
    *lines, _unfinished = _path("journal").read_bytes().split(b"\n")
    return [Event(**json.loads(line)) for line in lines]


def open_gate(gate):
    _path(f"gate-{gate}").touch()


def is_open(gate):
    return _path(f"gate-{gate}").exists()


def wait(gate):
    while not is_open(gate):
        time.sleep(_POLL)


async def await_gate(gate):
    while not is_open(gate):
        await asyncio.sleep(_POLL)


def _path(name):
    return Path(os.environ["FLEET_FOLDER"], name)
