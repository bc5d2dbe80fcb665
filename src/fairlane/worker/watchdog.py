"""Watches the running jobs: times them out, stops them when asked, and kills what will not stop."""

import time
from collections.abc import Collection
from typing import Protocol

from fairlane.errors import JobTimeout
from fairlane.model.details import Details, lineage
from fairlane.rules.endings import will_retry
from fairlane.worker.claims import STOP_PATIENCE, Batch, Claim
from fairlane.worker.links import ProcessLink
from fairlane.worker.logs import Label, log
from fairlane.worker.messages import Stop
from fairlane.worker.pool import Pool
from fairlane.worker.seats import Handle

_TICK = 0.05
_CHARGE_EVERY = 0.1
_FOR_EVER = float("inf")


class Listener(Protocol):
    def job_ran_on(self, batch: Batch, seconds: float) -> None:
        """A job has used this much more time than its lane was charged for."""

    def job_began(self, claim: Claim) -> None:
        """For a job under limits, whose `begun` is now set."""


class Watchdog:
    def __init__(self, pool: Pool, listener: Listener) -> None:
        self._pool = pool
        self._listener = listener
        self._lease: str | None = None
        self._patience = STOP_PATIENCE

    def honour(self, lease: str | None, patience: float) -> None:
        """From now on, jobs that were taken under any other lease are interrupted."""
        with self._pool.lock:
            self._lease, self._patience = lease, patience
            self._inspect()

    def cancel(self, job_ids: Collection[bytes]) -> None:
        with self._pool.lock:
            for handle in list(self._pool.roster.handles()):
                for ticket, claim in list(handle.claims.items()):
                    if claim.job.id in job_ids and claim.stop_by is None:
                        claim.cancelled = True
                        self._stop(handle, ticket, claim, _patience(handle, claim))

    def step(self) -> None:
        pool = self._pool
        with pool.lock:
            self._inspect()
            pool.roster.upkeep()
            if not pool.busy() and all(seat.resident for seat in pool.roster.seats):
                pool.changed.wait(1)
        time.sleep(_TICK)

    def _inspect(self) -> None:
        now = time.monotonic()
        self._pool.give_back_unplaced(now)
        for handle in list(self._pool.roster.handles()):
            self._inspect_claims(handle, now)

    def _inspect_claims(self, handle: Handle, now: float) -> None:
        begun, stubborn = self._pool.board.begun, []
        # Once the lease may be ended, its slots may be given to others.
        slots_at_risk = now > self._pool.board.guarded_until
        for ticket, claim in list(handle.claims.items()):
            if claim.abandoned:
                continue
            if claim.job.lease != self._lease or (slots_at_risk and claim.batch.holds_slots):
                claim.interrupted = True
                self._stop(handle, ticket, claim, self._patience if claim.job.lease != self._lease else 0)
            if (started := begun[ticket]) > 0:
                self._inspect_running(handle, ticket, claim, started, now)
            # A solo executor gives back a job that it has not begun, and may be busy with another.
            is_to_blame = started > 0 or claim.interrupted or not handle.solo
            if claim.stop_by is not None and now >= claim.stop_by and is_to_blame:
                stubborn.append(ticket)
        if stubborn and not handle.blameless:
            self._force(handle, stubborn)

    def _inspect_running(self, handle: Handle, ticket: int, claim: Claim, started: float, now: float) -> None:
        if claim.timeout and now - started > claim.timeout and not claim.timed_out:
            claim.timed_out = True
            self._stop(handle, ticket, claim, _patience(handle, claim))
        if claim.grant and not claim.begun:
            claim.begun = started
            self._listener.job_began(claim)
        # A long job is paid for as it runs, or its group would get the other slots meanwhile.
        if (owed := now - started - claim.batch.estimate - claim.overtime) > _CHARGE_EVERY:
            claim.overtime += owed
            self._listener.job_ran_on(claim.batch, owed)

    def _stop(self, handle: Handle, ticket: int, claim: Claim, patience: float) -> None:
        if claim.stop_by is None:
            handle.link.send(Stop([ticket]))
        claim.stop_by = min(claim.stop_by or _FOR_EVER, time.monotonic() + patience)

    def _force(self, handle: Handle, tickets: list[int]) -> None:
        claims = {ticket: handle.claims[ticket] for ticket in tickets}
        first = claims[tickets[0]]
        if isinstance(handle.link, ProcessLink):
            if not handle.solo and not first.interrupted:
                log.warning("Job %s would not stop, so its executor is being replaced.", Label(first.job))
            self._pool.roster.kill(handle)
            return
        log.warning("Job %s would not stop, and with processes=0 it cannot be made to.", Label(first.job))
        for claim in claims.values():
            claim.stop_by = _FOR_EVER
        lease = self._lease
        if given_up := [
            ticket for ticket, claim in claims.items() if claim.job.lease != lease or _is_last(claim)
        ]:
            self._pool.abandon(handle, given_up)


def _patience(handle: Handle, claim: Claim) -> float:
    """How long a job that is cancelled or timed out may go on."""
    if claim.batch.task.is_async:
        return STOP_PATIENCE
    if handle.solo and len(handle.claims) > 1:
        return _TICK / 2  # to give back the queued jobs, one of which the kill might otherwise meet
    # A cancelled thread that has neighbours is left to notice, as killing it would kill them.
    return 0 if handle.solo or claim.timed_out else _FOR_EVER


def _is_last(claim: Claim) -> bool:
    """Whether its timeout can be recorded while it still runs: no retry would run beside it, in its slot."""
    details = Details.decode(claim.job.details)
    details.attempts += 1
    return (
        claim.timed_out
        and not claim.grant
        and not will_retry(details, claim.batch.task.policy, lineage(JobTimeout))
    )
