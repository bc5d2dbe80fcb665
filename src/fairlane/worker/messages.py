"""What a supervisor and its executors say to each other."""

from collections.abc import Iterable

from msgspec import Struct

from fairlane.model.attempt import Assignment, Ending
from fairlane.model.details import Progress
from fairlane.model.limits import Amounts
from fairlane.store.url import StoreUrl
from fairlane.worker.loading import Source
from fairlane.worker.logs import LogSettings


class Setup(Struct):
    """The first message to an executor process."""

    source: Source
    url: StoreUrl
    namespace: str
    max_payload: int
    logging: LogSettings | None


class Start(Struct, tag=True, array_like=True):
    jobs: list[Assignment]
    start_by: float
    """A job that has not begun by this `time.monotonic()` is given back."""
    threads: int
    coroutines: int
    """How many of each may run at once, from now on."""
    alone: bool = False
    """The process may be killed for any job's sake, so each ending is sent before the next job begins."""


class Stop(Struct, tag=True, array_like=True):
    tickets: list[int]


class Recall(Struct, tag=True, array_like=True):
    """Give back whatever has not begun."""


class Answer(Struct, tag=True, array_like=True):
    """The spend of this number is in the store."""

    number: int


class Quit(Struct, tag=True, array_like=True):
    pass


class Ready(Struct, tag=True, array_like=True):
    tasks: list[str]
    error: str | None = None


class Spend(Struct, array_like=True):
    number: int
    ticket: int
    amounts: Amounts


class Report(Struct, tag=True, array_like=True):
    endings: list[Ending]
    progress: dict[int, Progress]
    spends: list[Spend]
    excused: list[int]
    """Jobs that were told to stop, and cannot hear it because another job blocks the event loop."""
    cpu: float
    """Seconds of CPU that the process has used since its last report."""


Order = Start | Stop | Recall | Answer | Quit
Reply = Ready | Report


def merged(replies: Iterable[Reply]) -> list[Reply]:
    """A report of nothing but endings becomes part of the report before it."""
    kept: list[Reply] = []
    for reply in replies:
        last = kept[-1] if kept else None
        if (
            isinstance(last, Report)
            and isinstance(reply, Report)
            and not (reply.progress or reply.spends or reply.excused)
        ):
            last.endings += reply.endings
            last.cpu += reply.cpu
        else:
            kept.append(reply)
    return kept
