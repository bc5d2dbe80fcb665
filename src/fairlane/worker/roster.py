"""Which executors exist and where they sit: starting, retiring, killing and replacing them."""

import time
from collections.abc import Callable, Iterator

from fairlane.worker.links import ProcessLink
from fairlane.worker.logs import indented, log
from fairlane.worker.messages import Quit, Ready, Recall
from fairlane.worker.options import WorkerOptions
from fairlane.worker.seats import Handle, Seat

QUIT_PATIENCE = 5.0
_LOAD_PATIENCE = 600.0
_RESPAWN_PAUSE = 1.0
_SPARE_KEPT = 60.0


class Roster:
    """Used only under the pool's lock."""

    def __init__(self, options: WorkerOptions, spawn: Callable[[bool], Handle], *, has_source: bool) -> None:
        self.seats = [Seat(options.threads, options.coroutines) for _ in range(options.processes or 1)]
        self.leaving: list[Handle] = []
        self.importable: set[str] | None = None if has_source else set()
        """The tasks that an executor process finds, once one has said."""
        self.load_error: str | None = None
        self.closed = False
        self._options, self._spawn = options, spawn
        self._spare: list[Handle] = []
        """One-job executors with no job, the most recently used last."""
        self._solo_respawn_at = 0.0

    def handles(self) -> Iterator[Handle]:
        for seat in self.seats:
            yield from seat.handles()
        yield from self._spare

    def can_isolate(self, task: str) -> bool:
        return self.importable is None or task in self.importable

    def add_spare(self) -> None:
        self._spare.append(self._spawn(True))

    def lend_solo(self, seat: Seat) -> Handle | None:
        """A one-job executor, as the seat's guest. None if one cannot be had just now."""
        if not self._spare and time.monotonic() >= self._solo_respawn_at and not self.closed:
            try:
                self.add_spare()
            except OSError as error:
                log.error("Could not start an executor process: %s", error)
                self._solo_respawn_at = time.monotonic() + _RESPAWN_PAUSE
        if not self._spare:
            return None
        seat.guests.append(self._spare.pop())
        return seat.guests[-1]

    def upkeep(self) -> None:
        now = time.monotonic()
        for handle in list(self.handles()):
            self.check_memory(handle)
            if not handle.has_loaded and now - handle.idle_since > _LOAD_PATIENCE:
                self.kill(handle, f"was still importing the app after {_LOAD_PATIENCE:g} seconds")
        for handle in self.leaving:
            if now - handle.idle_since > QUIT_PATIENCE:
                self.kill(handle)
        if self._spare and now - self._spare[0].idle_since > _SPARE_KEPT:
            self.dismiss(self._spare[0])
        for seat in self.seats:
            if not seat.resident and now >= seat.respawn_at and not self.closed:
                seat.respawn_at = now + _RESPAWN_PAUSE
                seat.resident = self._spawn(False)

    def check_memory(self, handle: Handle) -> None:
        """An executor over the limit is replaced once its jobs end. At twice the limit it is killed."""
        limit = self._options.max_memory
        if not (limit and handle.ready and handle.has_run and isinstance(handle.link, ProcessLink)):
            return
        used, seat = handle.link.memory(), self._seat_of(handle)
        if used > 2 * limit and handle.claims:
            self.kill(handle, f"used {used >> 20:,} MB, over twice max_memory, and was killed")
        elif used > limit and (seat or not handle.claims):
            log.info("Executor %d uses %s MB, and is being replaced.", handle.link.pid, f"{used >> 20:,}")
            if seat:
                seat.guests.append(handle)
                seat.resident, seat.respawn_at = None, 0
                handle.link.send(Recall())
            if not handle.claims:
                self.dismiss(handle)
        elif used > limit and handle.solo:
            handle.link.send(Recall())

    def loaded(self, handle: Handle, ready: Ready) -> None:
        if ready.error:
            handle.cause = ready.error
        elif not handle.blameless:
            handle.ready = handle.has_loaded = True
            if isinstance(handle.link, ProcessLink):
                self.importable = set(ready.tasks)

    def emptied(self, handle: Handle) -> None:
        """The executor has no job left."""
        handle.idle_since = time.monotonic()
        if handle.ready and any(handle in seat.guests for seat in self.seats):
            if handle.solo:
                self._unseat(handle)
                self._spare.append(handle)
            else:
                self.dismiss(handle)

    def exited(self, handle: Handle, how: str) -> None:
        assert isinstance(handle.link, ProcessLink)
        if not (handle.has_loaded or handle.blameless):
            self.load_error = handle.cause or f"it {how}"
            self._solo_respawn_at = time.monotonic() + _RESPAWN_PAUSE
            self.importable = self.importable or set()
            log.error("An executor process could not load the app:%s", indented(self.load_error))
        else:
            if not handle.blameless:
                log.warning("Executor %d %s.", handle.link.pid, handle.cause or how)
            if seat := self._seat_of(handle):
                seat.respawn_at = 0
        handle.ready = False
        self._unseat(handle)

    def dismiss(self, handle: Handle) -> None:
        """Ask an executor to quit."""
        self._unseat(handle)
        handle.link.send(Quit())
        if isinstance(handle.link, ProcessLink):
            handle.idle_since, handle.blameless, handle.ready = time.monotonic(), True, False
            self.leaving.append(handle)

    def kill(self, handle: Handle, cause: str | None = None) -> None:
        """With a `cause`, it counts as a crash for the jobs that were running."""
        if isinstance(handle.link, ProcessLink):
            handle.ready, handle.cause, handle.blameless = False, cause, cause is None
            handle.link.kill()

    def _seat_of(self, resident: Handle) -> Seat | None:
        return next((seat for seat in self.seats if seat.resident is resident), None)

    def _unseat(self, handle: Handle) -> None:
        if seat := self._seat_of(handle):
            seat.resident = None
        for group in (self._spare, self.leaving, *(seat.guests for seat in self.seats)):
            if handle in group:
                group.remove(handle)
