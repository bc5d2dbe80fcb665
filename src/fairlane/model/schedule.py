"""A schedule as it is stored, and as users are told about it."""

from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Literal

from msgspec import Struct, msgpack

from fairlane.model.call import JobSettings
from fairlane.model.draft import Draft

Missed = Literal["once", "skip", "all"]
Overlap = Literal["skip", "allow"]
Outcome = Literal["enqueued", "triggered", "missed", "overlap", "backlog_full"]

MOST_TICKS_KEPT = 50


class Timing(Struct, frozen=True, array_like=True):
    cron: str | None
    every: int | None
    tz: str


class Definition(Struct, array_like=True):
    timing: Timing
    missed: Missed
    overlap: Overlap
    draft: Draft[JobSettings]

    def fingerprint(self) -> str:
        return sha256(msgpack.encode(self)).hexdigest()[:16]


class Tick(Struct, array_like=True, omit_defaults=True, gc=False):
    at: int
    outcome: Outcome
    job: bytes | None = None
    before: int | None = None
    """For missed ticks: the entry stands for all from `at` up to this one."""


class Schedule(Struct, omit_defaults=True):
    definition: Definition
    next_run: int
    paused: bool = False
    ticks: list[Tick] = []
    last: Tick | None = None
    """The latest tick that made a job."""
    declared: str | None = None
    """The fingerprint of its definition, if that is declared in code."""
    seen: list[str] = []
    """The fingerprints that have been declared, in the order in which they first were."""

    def remember(self, tick: Tick) -> None:
        self.ticks = [*self.ticks[1 - MOST_TICKS_KEPT :], tick]
        self.last = tick if tick.job else self.last


@dataclass(frozen=True)
class TickInfo:
    at: datetime
    outcome: Outcome
    job_id: str | None
    before: datetime | None
    """For `missed`: every tick from `at` up to, but not including, this one was missed."""

    @property
    def skipped(self) -> bool:
        return self.job_id is None


@dataclass(frozen=True)
class ScheduleInfo:
    name: str
    task: str
    group: str
    cron: str | None
    every: float | None
    tz: str
    description: str
    """Its timing, in words."""
    missed: Missed
    overlap: Overlap
    is_workflow: bool
    declared: bool
    paused: bool
    stopped: bool
    """It was declared in code, and workers are up, but none of them declares it."""
    next_run: datetime | None
    last_run: datetime | None
    last_job: str | None
    ticks: list[TickInfo]
    """The latest ticks and skips, oldest first."""
