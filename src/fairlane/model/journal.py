"""What a durable job's journal holds."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from fairlane.model.details import Cause

MOST_EVENTS = 100_000
MOST_STREAM_BYTES = 64 * 2**20
MOST_SIGNALS = 100_000
"""For each name."""


class Raised(Struct, array_like=True):
    """A step's exception, to be raised again when the same attempt resumes."""

    module: str
    name: str
    text: str
    state: bytes
    """Its `args` and attributes, as far as they can be stored."""


class Receipt(Struct, array_like=True):
    """One call of `receive`."""

    until: int | None
    timed_out: bool = False
    refused: int = 0
    """How many signals it has passed over, as they did not fit its type."""


class Gathering(Struct, array_like=True):
    stem: bytes
    jobs: int
    positions: list[int]
    """The index of each call that was given."""
    revivals: int
    failure: tuple[str, Cause] | None = None
    """What it raised, and in which round of the parent."""


class Letter(Struct, array_like=True):
    """A signal or an event, as it is stored."""

    value: bytes
    number: int
    """When a signal was sent, or which attempt emitted an event."""


@dataclass(frozen=True)
class Event:
    """Something that a job emitted."""

    id: int
    """From 1. Give it as `after=` to go on from here."""
    attempt: int
    value: Any
