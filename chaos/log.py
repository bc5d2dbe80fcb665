"""The log that jobs and producers keep outside the store: a file for each process, a write for each event.

Times are by `time.monotonic()`, which all processes of a machine share.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct, json


class Event(Struct, array_like=True, tag=True, gc=False):
    pass


class Ran(Event):
    """The first thing that a run does."""

    run: str
    """The executor's process id and a serial number. A run returns this as the job's result."""
    job: str
    task: str
    seat: str
    worker: int
    at: float
    about: Any
    last_seen: float = 0

    @property
    def executor(self):
        return int(self.run.partition("-")[0])

    @property
    def until(self):
        return max(self.at, self.last_seen)


class Alive(Event):
    run: str
    at: float


class Spent(Event):
    run: str
    tokens: int
    recorded: bool
    """False before the call to `spend`, and True once it has returned."""


class Offered(Event):
    """A producer is about to enqueue these all together."""

    batch: str
    jobs: int


class Acknowledged(Event):
    task: str
    jobs: list[str]
    about: Any


_encode = json.Encoder().encode
_decode = json.Decoder(Ran | Alive | Spent | Offered | Acknowledged).decode_lines


@cache
def _file():
    path = Path(os.environ["CHAOS_FOLDER"], f"{os.getpid()}-{os.urandom(4).hex()}.events")
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def write(event):
    os.write(_file(), _encode(event) + b"\n")


def read(folder):
    """A line that SIGKILL cut short is left out."""
    for path in folder.glob("*.events"):
        yield from _decode(path.read_bytes().rpartition(b"\n")[0])
