"""The executor pool: places jobs in executors, hears what became of them, and replaces those that die."""

from __future__ import annotations

import threading
import time
from asyncio import AbstractEventLoop
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

from fairlane.engine.runtime import Runtime
from fairlane.errors import JobTimeout, WorkerError
from fairlane.model.attempt import INTERRUPTED, LOST, RAISED, UNSTARTED, Assignment, Ending
from fairlane.model.details import Failure, lineage
from fairlane.worker.claims import HORIZON, MOST_AHEAD, PATIENCE, THREAD, Claim, Room
from fairlane.worker.links import LocalLink, ProcessLink
from fairlane.worker.logs import indented, log
from fairlane.worker.messages import NOT_BEGUN, Board, Quit, Ready, Recall, Reply, Report, Setup, Start
from fairlane.worker.options import WorkerOptions
from fairlane.worker.seats import Handle, Seat

_QUIT_PATIENCE = 5.0
_RESPAWN_PAUSE = 1.0
_STALL_PAUSE = 1.0

Ended = list[tuple[Claim, Ending]]


class Listener(Protocol):
    """Called with the pool's lock held."""

    def jobs_ended(self, ended: Ended) -> None: ...

    def job_progressed(self, claim: Claim) -> None: ...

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
        self.seats = [Seat(options.threads, options.coroutines) for _ in range(options.processes or 1)]
        self.spare: list[Handle] = []
        """One-job executors with no job, the most recently used last."""
        self.leaving: list[Handle] = []
        self.unplaced: deque[tuple[Claim, float]] = deque()
        """Jobs that must run alone and wait for a slot, each with the time at which it goes back."""
        self.importable: set[str] | None = None
        """The tasks that an executor process has been seen to find."""
        tickets = len(self.seats) * (options.threads + options.coroutines + 2 * MOST_AHEAD)
        self.board = Board(tickets)
        self._tickets = list(range(tickets))
        self._runtime, self._options, self._setup, self._listener, self._loop = (
            runtime,
            options,
            setup,
            listener,
            loop,
        )
        self._cpu_per_job = 0.001
        self._load_error: str | None = None
        self._closed = False

    def start(self, *, with_spare: bool) -> None:
        """Start the executors, and wait until they have loaded the app."""
        with self.lock:
            for seat in self.seats:
                self.fill(seat)
            if with_spare:
                self.spare.append(self._spawn(solo=True))
            self.changed.wait_for(
                lambda: self._load_error or self._closed or all(h.ready for h in self.handles())
            )
            if self._load_error:
                raise WorkerError(f"An executor process could not load the app: {self._load_error}")

    def close(self, patience: float) -> None:
        with self.lock:
            self._closed = True
            for handle in list(self.handles()):
                self.dismiss(handle)
            self.changed.notify_all()
            if not self.changed.wait_for(lambda: not self.leaving, patience):
                for handle in self.leaving:
                    self.kill(handle)
                self.changed.wait_for(lambda: not self.leaving, _QUIT_PATIENCE)
            self.board.file.close()

    def handles(self) -> Iterator[Handle]:
        for seat in self.seats:
            yield from seat.handles()
        yield from self.spare

    def busy(self) -> bool:
        with self.lock:
            claims = (claim for handle in self.handles() for claim in handle.claims.values())
            return bool(self.unplaced) or any(not claim.abandoned for claim in claims)

    def room(self, kind: int) -> Room:
        room = Room(0, 0, 0)
        with self.lock:
            # A job that waits to run alone gets the next free slot.
            for seat in () if kind == THREAD and self.unplaced else self.seats:
                if seat.is_open(kind):
                    seat.add_room(room, kind, self._cpu_per_job)
            room.free, room.jobs = min(room.free, len(self._tickets)), min(room.jobs, len(self._tickets))
        return room

    def place(self, batches: Sequence[list[Claim]]) -> None:
        """Hand out newly taken jobs, each list from one lane."""
        start_by = time.monotonic() + PATIENCE
        with self.lock:
            orders: dict[Seat, list[Assignment]] = {}
            # Slow jobs first: they were promised the free slots.
            for claims in sorted(batches, key=lambda claims: claims[0].batch.load < HORIZON):
                if alone := [claim for claim in claims if claim.alone and self._can_isolate(claim)]:
                    self.unplaced.extend((claim, start_by) for claim in alone)
                    self._place_alone()
                    claims = [claim for claim in claims if not (claim.alone and self._can_isolate(claim))]
                self._share_out(claims, orders)
            for seat, jobs in orders.items():
                self._send_start(seat, jobs, start_by)
            self.changed.notify_all()

    def recall(self, due_by: float = float("inf")) -> None:
        """Give back jobs that have not begun: all of them, or those here whose time is up."""
        with self.lock:
            returned = []
            while self.unplaced and self.unplaced[0][1] <= due_by:
                returned.append(self.unplaced.popleft()[0])
            self._give_back(returned)
            for seat in self.seats if due_by == float("inf") else ():
                if seat.resident:
                    seat.resident.link.send(Recall())

    def fill(self, seat: Seat) -> None:
        if not self._closed:
            seat.respawn_at = time.monotonic() + _RESPAWN_PAUSE
            seat.resident = self._spawn(solo=False)

    def dismiss(self, handle: Handle) -> None:
        """Ask an executor to quit."""
        self._unseat(handle)
        handle.link.send(Quit())
        if isinstance(handle.link, ProcessLink):
            handle.kill_by, handle.blameless, handle.ready = time.monotonic() + _QUIT_PATIENCE, True, False
            self.leaving.append(handle)

    def kill(self, handle: Handle, cause: str | None = None) -> None:
        """With a `cause`, it counts as a crash for the jobs that were running."""
        if isinstance(handle.link, ProcessLink):
            handle.ready, handle.cause, handle.blameless = False, cause, cause is None
            handle.link.kill()

    def check_memory(self, handle: Handle) -> None:
        """An executor over the limit is replaced once its jobs end. At twice the limit it is killed."""
        limit = self._options.max_memory
        if not (limit and handle.ready and isinstance(handle.link, ProcessLink)):
            return
        used = handle.link.memory()
        if used > 2 * limit and handle.claims:
            self.kill(handle, f"used {used >> 20:,} MB, over twice max_memory, and was killed")
        elif used > limit and handle.has_run and not (handle.claims and self._seat_of(handle) is None):
            log.info("Executor %d uses %s MB, and is being replaced.", handle.link.pid, f"{used >> 20:,}")
            if seat := self._seat_of(handle):
                seat.guests.append(handle)
                seat.resident, seat.respawn_at = None, 0
                handle.link.send(Recall())
            if not handle.claims:
                self.dismiss(handle)

    def abandon(self, handle: Handle, tickets: Sequence[int]) -> None:
        """End the attempts of jobs in the caller's process that will not stop. They keep their slots."""
        endings = [self._cut_short(handle, ticket, None) for ticket in tickets]
        ended = [(handle.claims[ending.ticket], ending) for ending in endings]
        for claim, _ in ended:
            claim.abandoned = True
        self._listener.jobs_ended([(claim, _overrule(claim, ending)) for claim, ending in ended])
        self.changed.notify_all()

    def _spawn(self, *, solo: bool) -> Handle:
        handle = Handle(solo=solo)
        hear = partial(self._hear, handle)
        if solo or self._options.processes:
            assert self._setup
            handle.link = ProcessLink(self._setup, self.board, hear, partial(self._exited, handle))
        else:
            handle.link = LocalLink(self._runtime, self.board, hear, self._loop)
        return handle

    def _can_isolate(self, claim: Claim) -> bool:
        return self._setup is not None and (
            self.importable is None or claim.batch.task.name in self.importable
        )

    def _share_out(self, claims: list[Claim], orders: dict[Seat, list[Assignment]]) -> None:
        if not claims:
            return
        batch = claims[0].batch
        seats = [seat for seat in self.seats if seat.is_open(batch.kind)]
        if not seats:
            self._give_back(claims)
            return
        size = 1 if batch.load == HORIZON and len(seats) > 1 else -(-len(claims) // len(seats))
        for first in range(0, len(claims), size):
            seat = max(seats, key=lambda seat: seat.free(batch.kind))
            assert seat.resident
            orders.setdefault(seat, []).extend(self._assign(seat.resident, claims[first : first + size]))

    def _place_alone(self) -> None:
        while self.unplaced and self._tickets:
            seat = max(self.seats, key=lambda seat: seat.free(THREAD))
            if seat.free(THREAD) <= 0:
                return
            try:
                handle = self.spare.pop() if self.spare else self._spawn(solo=True)
            except OSError as error:
                log.error("Could not start an executor process: %s", error)
                return
            seat.guests.append(handle)
            # It may still be starting up, and nothing else waits in it, so the job is given no deadline.
            handle.link.send(Start(self._assign(handle, [self.unplaced.popleft()[0]]), float("inf"), 1, 1))

    def _assign(self, handle: Handle, claims: list[Claim]) -> list[Assignment]:
        self._give_back(claims[len(self._tickets) :])
        if not (claims := claims[: len(self._tickets)]):
            return []
        tickets = self._tickets[-len(claims) :]
        del self._tickets[-len(claims) :]
        handle.has_run = True
        handle.claims.update(zip(tickets, claims, strict=True))
        batch, kind = claims[0].batch, handle.kind_of(claims[0])
        handle.held[kind] += len(claims)
        handle.load[kind] += len(claims) * batch.load
        task, group = batch.lane.task, batch.lane.group
        return [
            Assignment(
                ticket,
                task,
                group,
                (job := claim.job).id,
                job.payload,
                claim.scheduled_for or job.created,
                claim.attempt,
            )
            for ticket, claim in zip(tickets, claims, strict=True)
        ]

    def _send_start(self, seat: Seat, jobs: list[Assignment], start_by: float) -> None:
        assert seat.resident
        seat.limits_sent = seat.limits()
        seat.resident.link.send(Start(jobs, start_by, *seat.limits_sent))

    def _give_back(self, claims: Sequence[Claim]) -> None:
        if claims:
            self._listener.jobs_ended([(claim, Ending(0, UNSTARTED)) for claim in claims])

    def _hear(self, handle: Handle, reply: Reply) -> None:
        with self.lock:
            if isinstance(reply, Report):
                self._take_report(handle, reply)
            else:
                self._take_ready(handle, reply)
            self._listener.room_changed()

    def _take_ready(self, handle: Handle, ready: Ready) -> None:
        if ready.error:
            handle.cause = self._load_error = ready.error
        elif not handle.blameless:
            handle.ready = handle.has_loaded = True
            if isinstance(handle.link, ProcessLink):
                self.importable = set(ready.tasks)
        self.changed.notify_all()

    def _take_report(self, handle: Handle, report: Report) -> None:
        for ticket, progress in report.progress.items():
            handle.claims[ticket].progress = progress
            self._listener.job_progressed(handle.claims[ticket])
        if report.endings:
            weight = len(report.endings) / (len(report.endings) + 10)
            self._cpu_per_job += weight * (max(1e-6, report.cpu / len(report.endings)) - self._cpu_per_job)
            self._release(handle, report.endings)
            self.check_memory(handle)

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
                ended.append((claim, _overrule(claim, ending)))
        self._tickets += [ending.ticket for ending in endings]
        self._listener.jobs_ended(ended)
        self._reuse_slots(handle)

    def _reuse_slots(self, handle: Handle) -> None:
        if not handle.claims:
            handle.idle_since = time.monotonic()
            if handle.ready and any(handle in seat.guests for seat in self.seats):
                if handle.solo:
                    self._unseat(handle)
                    self.spare.append(handle)
                else:
                    self.dismiss(handle)
            self.changed.notify_all()
        self._place_alone()
        for seat in self.seats:
            if seat.resident and seat.resident.claims and seat.limits() != seat.limits_sent:
                self._send_start(seat, [], 0)

    def _exited(self, handle: Handle, how: str) -> None:
        with self.lock:
            assert isinstance(handle.link, ProcessLink)
            started_up = handle.has_loaded or handle.blameless
            if not started_up:
                self._load_error = handle.cause or f"it {how}"
                log.error("An executor process could not load the app:%s", indented(self._load_error))
            elif not handle.blameless:
                log.warning("Executor %d %s.", handle.link.pid, handle.cause or how)
            handle.ready = False
            seat = self._seat_of(handle)
            self._unseat(handle)
            crash = None if handle.blameless else Failure("WorkerLost", f"Its process {handle.cause or how}")
            self._release(handle, [self._cut_short(handle, ticket, crash) for ticket in handle.claims])
            if seat and started_up:
                seat.respawn_at = 0
            self.changed.notify_all()
            self._listener.room_changed()

    def _cut_short(self, handle: Handle, ticket: int, crash: Failure | None) -> Ending:
        claim, begun = handle.claims[ticket], self.board.begun[ticket]
        if begun == NOT_BEGUN:
            return Ending(ticket, UNSTARTED)
        now = time.monotonic()
        # A job that was over had no part in the crash, though its ending went down with the process.
        kind, started = (LOST if crash else INTERRUPTED, begun) if begun > 0 else (INTERRUPTED, now)
        return Ending(
            ticket, kind, started, now - started, error=crash, progress=claim.progress, alone=handle.solo
        )

    def _seat_of(self, resident: Handle) -> Seat | None:
        return next((seat for seat in self.seats if seat.resident is resident), None)

    def _unseat(self, handle: Handle) -> None:
        if seat := self._seat_of(handle):
            seat.resident = None
        for group in (self.spare, self.leaving, *(seat.guests for seat in self.seats)):
            if handle in group:
                group.remove(handle)


def _overrule(claim: Claim, ending: Ending) -> Ending:
    """An attempt that outran its timeout has failed, however it then ended."""
    if claim.timed_out:
        where = ending.error.traceback if ending.error else ""
        ending.kind, ending.result, ending.lineage = RAISED, b"", lineage(JobTimeout)
        ending.error = Failure("JobTimeout", f"It ran past its timeout of {claim.timeout:g} seconds", where)
    return ending
