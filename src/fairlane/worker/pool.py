"""The executor pool: places jobs in executors, and hears what became of them."""

import threading
import time
from asyncio import AbstractEventLoop
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from fairlane.engine.runtime import Runtime
from fairlane.errors import WorkerError
from fairlane.model.attempt import UNSTARTED, Assignment, Ending
from fairlane.model.details import Failure
from fairlane.model.limits import Amounts
from fairlane.worker.board import NOT_BEGUN, Board
from fairlane.worker.claims import HORIZON, MOST_AHEAD, PATIENCE, STOP_PATIENCE, THREAD, Claim, Ended, Room
from fairlane.worker.links import LocalLink, ProcessLink
from fairlane.worker.messages import Answer, Ready, Recall, Reply, Report, Setup, Start
from fairlane.worker.options import WorkerOptions
from fairlane.worker.roster import QUIT_PATIENCE, Roster
from fairlane.worker.seats import Handle, Seat

_STALL_PAUSE = 1.0


class Listener(Protocol):
    """Called with the pool's lock held."""

    def jobs_ended(self, ended: Ended) -> None: ...

    def job_progressed(self, claim: Claim) -> None: ...

    def job_spent(self, claim: Claim | None, amounts: Amounts, recorded: Callable[[], None]) -> None: ...

    def room_changed(self) -> None: ...


class Pool:
    def __init__(
        self,
        runtime: Runtime,
        options: WorkerOptions,
        setup: Setup | None,
        listener: Listener,
        loop: AbstractEventLoop | None,
    ) -> None:
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)
        self.roster = Roster(options, self._spawn, has_source=setup is not None)
        self._seats = self.roster.seats
        self._unplaced: deque[tuple[Claim, float, float]] = deque()
        """Jobs that must run alone and wait for a slot, with when each goes back and its lease is unsafe."""
        tickets = len(self._seats) * (options.threads + options.coroutines + 2 * MOST_AHEAD)
        self.board = Board(tickets)
        self._tickets = list(range(tickets))
        self._runtime, self._setup, self._listener, self._loop = runtime, setup, listener, loop
        self._in_process = not options.processes
        self._cpu_per_job = 0.001

    def start(self, given_up: Callable[[], bool], *, with_spare: bool) -> None:
        """Start the executors, and wait until they have loaded the app."""
        roster = self.roster
        with self.lock:
            if with_spare:
                roster.add_spare()
            while not given_up():
                roster.upkeep()
                if roster.load_error:
                    raise WorkerError(f"An executor process could not load the app: {roster.load_error}")
                if all(seat.resident for seat in self._seats) and all(
                    each.ready for each in roster.handles()
                ):
                    return
                self.changed.wait(0.1)

    def close(self, patience: float) -> None:
        roster = self.roster
        with self.lock:
            roster.closed = True
            for handle in list(roster.handles()):
                roster.dismiss(handle)
            self.changed.notify_all()
            if not self.changed.wait_for(lambda: not roster.leaving, patience):
                for handle in roster.leaving:
                    roster.kill(handle)
                self.changed.wait_for(lambda: not roster.leaving, QUIT_PATIENCE)
            self.board.file.close()

    def claims(self) -> list[Claim]:
        """The jobs here that have not ended."""
        with self.lock:
            held = [
                claim
                for each in self.roster.handles()
                for claim in each.claims.values()
                if not claim.abandoned
            ]
            return held + [claim for claim, *_ in self._unplaced]

    def running(self) -> list[Claim]:
        """The jobs here that have begun and not ended."""
        with self.lock:
            claims = (each for handle in self.roster.handles() for each in handle.claims.items())
            return [claim for ticket, claim in claims if self.board.begun[ticket] > 0]

    def has_executor(self) -> bool:
        with self.lock:
            return any(seat.resident and seat.resident.ready for seat in self._seats)

    def busy(self) -> bool:
        with self.lock:
            claims = (claim for handle in self.roster.handles() for claim in handle.claims.values())
            return bool(self._unplaced) or any(not claim.abandoned for claim in claims)

    def can_run(self, task: str) -> bool:
        """False if the code has changed on disk, and new executors no longer find the task."""
        return self._in_process or self.roster.can_isolate(task)

    def room(self, kind: int) -> Room:
        room = Room(0, 0, 0)
        with self.lock:
            # A job that waits to run alone gets the next free slot.
            for seat in () if kind == THREAD and self._unplaced else self._seats:
                if seat.is_open(kind):
                    seat.add_room(room, kind, self._cpu_per_job)
            room.free, room.jobs = min(room.free, len(self._tickets)), min(room.jobs, len(self._tickets))
        return room

    def place(self, claims: Sequence[Claim], safe_until: float) -> None:
        """Hand out newly taken jobs, to be started in this order, and while their lease is safe.

        After a stall or a slow reply, they may already have passed to another worker.
        """
        start_by = min(time.monotonic() + PATIENCE, safe_until)
        with self.lock:
            slow: list[Claim] = []
            quick: tuple[list[Claim], ...] = [], []
            for claim in claims:
                batch = claim.batch
                if claim.alone and self.roster.can_isolate(batch.task.name):
                    self._unplaced.append((claim, start_by, safe_until))
                else:
                    (slow if batch.load == HORIZON else quick[batch.kind]).append(claim)
            # Slow jobs and those that run alone go first: they were promised the free slots.
            self._place_alone()
            shares = [[claim] for claim in slow]
            for each in filter(None, quick):
                size = -(-len(each) // len(self._seats))
                shares += [each[first : first + size] for first in range(0, len(each), size)]
            orders: dict[Seat, list[Assignment]] = {}
            for share in shares:
                self._seat(share, orders)
            for seat, jobs in orders.items():
                self._send_start(seat, jobs, start_by)
            self.changed.notify_all()

    def recall(self) -> None:
        """Give back all jobs that have not begun."""
        with self.lock:
            self.give_back_unplaced(float("inf"))
            for handle in self.roster.handles():
                handle.link.send(Recall())

    def give_back_unplaced(self, due_by: float) -> None:
        returned = []
        while self._unplaced and self._unplaced[0][1] <= due_by:
            returned.append(self._unplaced.popleft()[0])
        self._give_back(returned)

    def abandon(self, handle: Handle, tickets: Sequence[int]) -> None:
        """End the attempts of jobs in the caller's process that will not stop. They keep their slots."""
        ended = [(handle.claims[ticket], handle.cut_short(ticket, self.board, None)) for ticket in tickets]
        for claim, _ in ended:
            claim.abandoned = True
        self._listener.jobs_ended([(claim, claim.overrule(ending)) for claim, ending in ended])
        self.changed.notify_all()

    def _spawn(self, solo: bool) -> Handle:
        handle = Handle(solo=solo)
        hear = partial(self._hear, handle)
        if solo or not self._in_process:
            assert self._setup
            handle.link = ProcessLink(self._setup, self.board, hear, partial(self._exited, handle))
        else:
            handle.link = LocalLink(self._runtime, self.board, hear, self._loop)
        return handle

    def _seat(self, claims: list[Claim], orders: dict[Seat, list[Assignment]]) -> None:
        kind = claims[0].batch.kind
        seats = (seat for seat in self._seats if seat.is_open(kind))
        if (seat := max(seats, key=lambda seat: seat.free(kind), default=None)) and seat.resident:
            orders.setdefault(seat, []).extend(self._assign(seat.resident, claims))
        else:
            self._give_back(claims)

    def _place_alone(self) -> None:
        while self._unplaced and self._tickets:
            seat = max(self._seats, key=lambda seat: seat.free(THREAD))
            if seat.free(THREAD) <= 0 or not (handle := self.roster.lend_solo(seat)):
                return
            claim, start_by, safe_until = self._unplaced.popleft()
            share = [claim]
            # Quick jobs queue behind it, as a round trip for each would cost more than they do. Only a
            # timeout bounds their wait behind a job that holds the GIL.
            most = min(HORIZON // claim.batch.load, 1 + len(self._unplaced) // seat.slots[THREAD])
            most = most if handle.ready else 1
            while len(share) < most and share[-1].timeout and self._unplaced[0][0].batch is claim.batch:
                share.append(self._unplaced.popleft()[0])
            # It may still be starting up, so a job that has it to itself is given longer.
            start_by = safe_until if len(share) == 1 else start_by
            handle.link.send(Start(self._assign(handle, share), start_by, 1, 1, alone=True))

    def _assign(self, handle: Handle, claims: list[Claim]) -> list[Assignment]:
        if len(claims) > len(self._tickets):
            self._give_back(claims[len(self._tickets) :])
            if not (claims := claims[: len(self._tickets)]):
                return []
        tickets = self._tickets[-len(claims) :]
        del self._tickets[-len(claims) :]
        handle.has_run = True
        handle.claims.update(zip(tickets, claims, strict=True))
        kind = THREAD if handle.solo else claims[0].batch.kind
        handle.held[kind] += len(claims)
        handle.load[kind] += sum([claim.batch.load for claim in claims])
        return list(map(Claim.assignment, claims, tickets, strict=True))

    def _send_start(self, seat: Seat, jobs: list[Assignment], start_by: float) -> None:
        assert seat.resident
        seat.limits_sent = seat.limits()
        seat.resident.link.send(Start(jobs, start_by, *seat.limits_sent))

    def _give_back(self, claims: Sequence[Claim]) -> None:
        if claims:
            self._listener.jobs_ended([(claim, Ending(0, UNSTARTED)) for claim in claims])

    def _hear(self, handle: Handle, reply: Reply) -> None:
        with self.lock:
            if isinstance(reply, Ready):
                self.roster.loaded(handle, reply)
                self.changed.notify_all()
            else:
                self._take_report(handle, reply)
            self._listener.room_changed()

    def _take_report(self, handle: Handle, report: Report) -> None:
        for ticket, progress in report.progress.items():
            handle.claims[ticket].progress = progress
            self._listener.job_progressed(handle.claims[ticket])
        for spend in report.spends:
            claim = handle.claims.get(spend.ticket)
            if claim:
                claim.begun = self.board.begun[spend.ticket]
            self._listener.job_spent(claim, spend.amounts, partial(handle.link.send, Answer(spend.number)))
        for claim in map(handle.claims.__getitem__, report.excused):
            if claim.stop_by is not None and not claim.interrupted:
                claim.stop_by = time.monotonic() + STOP_PATIENCE
        if report.endings:
            weight = len(report.endings) / (len(report.endings) + 10)
            self._cpu_per_job += weight * (max(1e-6, report.cpu / len(report.endings)) - self._cpu_per_job)
            self._release(handle, report.endings)

    def _release(self, handle: Handle, endings: list[Ending]) -> None:
        ended, begun = [], self.board.begun
        handle.stalled_until = [0.0, 0.0]
        for ending in endings:
            claim = handle.claims.pop(ending.ticket)
            kind = THREAD if handle.solo else claim.batch.kind
            handle.held[kind] -= 1
            handle.load[kind] -= claim.batch.load
            begun[ending.ticket] = NOT_BEGUN
            if ending.kind == UNSTARTED:
                # Else it would take the same jobs again, ahead of a worker that can run them.
                handle.stalled_until[kind] = time.monotonic() + _STALL_PAUSE
            if claim.stop_by is None:
                ended.append((claim, ending))
            elif not claim.abandoned:
                ended.append((claim, claim.overrule(ending)))
        self._tickets += [ending.ticket for ending in endings]
        self._listener.jobs_ended(ended)
        if not handle.claims:
            self.roster.emptied(handle)
            self.changed.notify_all()
        self.roster.check_memory(handle)
        self._place_alone()
        for seat in self._seats:
            if seat.resident and seat.resident.claims and seat.limits() != seat.limits_sent:
                self._send_start(seat, [], 0)

    def _exited(self, handle: Handle, how: str) -> None:
        with self.lock:
            self.roster.exited(handle, how)
            crash = None if handle.blameless else Failure("WorkerLost", f"Its process {handle.cause or how}")
            self._release(handle, [handle.cut_short(ticket, self.board, crash) for ticket in handle.claims])
            self._listener.room_changed()
