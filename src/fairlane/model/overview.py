"""What operators are told about many jobs at once, and about what runs them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from fairlane.model.card import Card
from fairlane.model.explanation import Explanation, Reason
from fairlane.model.info import JobInfo
from fairlane.model.state import State

Counts = dict[State, int]


@dataclass(frozen=True)
class Page[T]:
    items: list[T]
    next: str | None
    """Give it as `after=` for the next page. None on the last. A page that is not the last can be short."""


def first_page[T](found: Iterable[T], limit: int, cursor: Callable[[T], str]) -> Page[T]:
    """It reads one item past `limit`, to know whether there are more. With 0, the page has all."""
    items = [*islice(found, limit + 1 if limit else None)]
    return Page(items[:limit], cursor(items[limit - 1])) if 0 < limit < len(items) else Page(items, None)


@dataclass(frozen=True)
class JobDetail:
    """Its values are for showing: as JSON can hold them, cut to size, and with secrets masked."""

    info: JobInfo
    explanation: Explanation
    arguments: dict[str, Any] | None
    """By name, or by position from "1" where the name is not known. None while it waits for its inputs."""
    result: Any
    metadata: dict[str, str]
    workflow_id: str | None
    parent_id: str | None


@dataclass(frozen=True)
class ErrorGroup:
    task: str
    error: str
    """The exception's type, which `error=` filters by."""
    message: str
    """That of the latest job, which is `job_id`."""
    job_id: str
    jobs: int
    latest: datetime


@dataclass(frozen=True)
class Failures:
    groups: list[ErrorGroup]
    examined: int
    total: int
    """If it is more than were examined, the groups' counts are of those alone."""


@dataclass(frozen=True)
class Obstacle:
    reason: Reason
    queue: str
    task: str
    groups: list[str]
    """Some of the groups that it holds, or none if it holds all."""
    jobs: int
    detail: str
    until: datetime | None


@dataclass(frozen=True)
class Blocked:
    obstacles: list[Obstacle]
    is_complete: bool
    """False if there were too many lanes to examine, so that limits may hold more jobs than these."""


@dataclass(frozen=True)
class QueueInfo:
    name: str
    paused: bool
    counts: Counts
    workers: int
    oldest: float | None
    """Seconds that its oldest ready job has waited, among its first few thousand lanes."""


@dataclass(frozen=True)
class TaskInfo:
    name: str
    paused: bool
    counts: Counts
    workers: int
    card: Card | None


@dataclass(frozen=True)
class GroupInfo:
    name: str
    paused: bool
    weight: float
    concurrency: int | None
    max_backlog: int | None


@dataclass(frozen=True)
class GroupLoad(GroupInfo):
    counts: Counts
    share: float
    """Of worker time in the last hour, from 0 to 1. It is 0 for all but the 200 busiest."""


@dataclass(frozen=True)
class WorkerInfo:
    name: str
    """Its host and process id."""
    alive: bool
    """False once its lease has run out, until another worker has recovered its jobs."""
    started_at: datetime
    seen_at: datetime
    running: int
    """As of `seen_at`."""
    processes: int
    threads: int
    coroutines: int
    tasks: list[str]
    queues: list[str] | None
    groups: list[str] | None
    """None for all."""
    capabilities: list[str]


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "problem"]
    detail: str
