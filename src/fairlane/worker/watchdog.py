"""Watches the running jobs: times them out, stops them when asked, and kills what will not stop."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection

from fairlane.worker.claims import Batch, Claim
from fairlane.worker.links import ProcessLink
from fairlane.worker.logs import label, log
from fairlane.worker.messages import Stop
from fairlane.worker.pool import Pool
from fairlane.worker.seats import Handle

STOP_PATIENCE = 2.0
"""Seconds that a job has to unwind once it is told to stop."""
_TICK = 0.05
_CHARGE_EVERY = 0.1
_SPARE_KEPT = 60.0


class Watchdog:
    def __init__(self, pool: Pool, charge: Callable[[Batch, float], None]) -> None:
        self._pool = pool
        self._charge = charge
        self._lease: str | None = None
        self._patience = STOP_PATIENCE

    def honour(self, lease: str | None, patience: float = STOP_PATIENCE) -> None:
        """From now on, jobs that were taken under any other lease are interrupted."""
        with self._pool.lock:
            self._lease, self._patience = lease, patience
            self._inspect()

    def cancel(self, job_ids: Collection[bytes]) -> None:
        with self._pool.lock:
            for handle in list(self._pool.handles()):
                for ticket, claim in list(handle.claims.items()):
                    if claim.job.id in job_ids and claim.stop_by is None:
                        self._stop(handle, ticket, claim, _patience(handle, claim))

    def step(self) -> None:
        pool = self._pool
        with pool.lock:
            self._inspect()
            if not pool.busy() and all(seat.resident for seat in pool.seats):
                pool.changed.wait(1)
        time.sleep(_TICK)

    def _inspect(self) -> None:
        pool, now = self._pool, time.monotonic()
        pool.recall(now)
        for handle in list(pool.handles()):
            self._inspect_claims(handle, now)
            pool.check_memory(handle)
        for handle in pool.leaving:
            if handle.kill_by and now > handle.kill_by:
                pool.kill(handle)
        if pool.spare and now - pool.spare[0].idle_since > _SPARE_KEPT:
            pool.dismiss(pool.spare[0])
        for seat in pool.seats:
            if not seat.resident and now >= seat.respawn_at:
                pool.fill(seat)

    def _inspect_claims(self, handle: Handle, now: float) -> None:
        begun, stubborn = self._pool.board.begun, []
        for ticket, claim in list(handle.claims.items()):
            if claim.abandoned:
                continue
            if claim.job.lease != self._lease:
                self._stop(handle, ticket, claim, self._patience)
            if (started := begun[ticket]) > 0:
                if claim.timeout and now - started > claim.timeout and not claim.timed_out:
                    claim.timed_out = True
                    self._stop(handle, ticket, claim, _patience(handle, claim))
                # A long job is paid for as it runs, or its group would get the other slots meanwhile.
                if (owed := now - started - claim.batch.estimate - claim.overtime) > _CHARGE_EVERY:
                    claim.overtime += owed
                    self._charge(claim.batch, owed)
            if claim.stop_by is not None and now >= claim.stop_by:
                stubborn.append(ticket)
        if stubborn and not handle.blameless:
            self._force(handle, stubborn)

    def _stop(self, handle: Handle, ticket: int, claim: Claim, patience: float) -> None:
        if claim.stop_by is None:
            handle.link.send(Stop([ticket]))
        claim.stop_by = min(claim.stop_by or float("inf"), time.monotonic() + patience)

    def _force(self, handle: Handle, tickets: list[int]) -> None:
        job = handle.claims[tickets[0]].job
        if isinstance(handle.link, ProcessLink):
            if not handle.solo and job.lease == self._lease:
                log.warning("Job %s would not stop, so its executor is being replaced.", label(job))
            self._pool.kill(handle)
        else:
            log.warning("Job %s would not stop, and with processes=0 it cannot be made to.", label(job))
            self._pool.abandon(handle, tickets)


def _patience(handle: Handle, claim: Claim) -> float:
    """How long a job that is cancelled or timed out may go on."""
    if claim.batch.task.is_async:
        return STOP_PATIENCE
    # A cancelled thread that has neighbours is left to notice, as killing it would kill them.
    return 0 if handle.solo or claim.timed_out else float("inf")
