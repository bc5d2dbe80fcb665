"""Executors as the supervisor knows them, and the seats that share out a worker's slots."""

import time
from collections.abc import Iterator

from fairlane.model.attempt import INTERRUPTED, LOST, UNSTARTED, Ending
from fairlane.model.details import Failure
from fairlane.worker.board import NOT_BEGUN, Board
from fairlane.worker.claims import COROUTINE, HORIZON, MOST_AHEAD, THREAD, Claim, Room
from fairlane.worker.links import LocalLink, ProcessLink


class Handle:
    """One executor, and the claims that it holds by ticket."""

    link: LocalLink | ProcessLink

    def __init__(self, *, solo: bool) -> None:
        self.solo = solo
        self.ready = False
        """Whether it can be given jobs."""
        self.has_loaded = False
        self.has_run = False
        self.claims: dict[int, Claim] = {}
        self.held = [0, 0]
        self.load = [0, 0]
        self.idle_since = time.monotonic()
        self.blameless = False
        """The supervisor killed it, for no fault of the jobs that were not told to stop."""
        self.cause: str | None = None
        self.stalled_until = [0.0, 0.0]

    def slots(self, kind: int) -> int:
        """How many its jobs use or wait for. Those of a one-job executor take turns in one."""
        return min(1, self.held[kind]) if self.solo else self.held[kind]

    def cut_short(self, ticket: int, board: Board, crash: Failure | None) -> Ending:
        """The ending of a job that the executor will not report."""
        claim, begun = self.claims[ticket], board.begun[ticket]
        if begun == NOT_BEGUN:
            return Ending(ticket, UNSTARTED)
        now = time.monotonic()
        # A job that was over had no part in the crash, though its ending went down with the process.
        blamed = crash and begun > 0 and not (claim.batch.holds_slots and now > board.guarded_until)
        kind, started = LOST if blamed else INTERRUPTED, begun if begun > 0 else now
        return Ending(
            ticket, kind, started, now - started, error=crash, progress=claim.progress, alone=self.solo
        )


class Seat:
    """The slots of one of `--processes`.

    Its resident executor runs most jobs. Guests use the same slots: one-job executors, and a former
    resident that is finishing its last jobs.
    """

    def __init__(self, threads: int, coroutines: int) -> None:
        self.slots = threads, coroutines
        self.resident: Handle | None = None
        self.guests: list[Handle] = []
        self.respawn_at = 0.0
        self.limits_sent = self.slots

    def handles(self) -> Iterator[Handle]:
        if self.resident:
            yield self.resident
        yield from self.guests

    def free(self, kind: int) -> int:
        """Below zero when jobs are queued."""
        return self.slots[kind] - sum(handle.slots(kind) for handle in self.handles())

    def limits(self) -> tuple[int, int]:
        """How many threads and coroutines the resident may use."""
        threads, coroutines = (
            self.slots[kind] - sum(g.slots(kind) for g in self.guests) for kind in (THREAD, COROUTINE)
        )
        return threads, coroutines

    def is_open(self, kind: int) -> bool:
        resident = self.resident
        return resident is not None and resident.ready and time.monotonic() >= resident.stalled_until[kind]

    def add_room(self, room: Room, kind: int, cpu_per_job: float) -> None:
        room.free += max(0, self.free(kind))
        room.time += self.slots[kind] * HORIZON - sum(handle.load[kind] for handle in self.handles())
        # However many slots there are, they share one interpreter.
        ahead = min(MOST_AHEAD, int(HORIZON / 1e6 / cpu_per_job))
        room.jobs += self.slots[kind] + ahead - sum(handle.held[kind] for handle in self.handles())
