"""A worker's lease: taking it, renewing it, and ending it so that its jobs run again."""

import logging
import os
from collections.abc import Iterator, Sequence

from msgspec import Struct, field, msgpack

from fairlane.engine import cancel, keys, progress
from fairlane.engine.revise import pages, revise
from fairlane.engine.settle import ending_change
from fairlane.model.attempt import INTERRUPTED, LOST, Ending, TaskPolicy
from fairlane.model.change import Change, Verdict
from fairlane.model.details import Details, Failure, Run
from fairlane.model.lane import Lane, LaneFilter, escape
from fairlane.model.limits import Amounts, Limit
from fairlane.model.salvage import salvage
from fairlane.model.state import RUNNING
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import micros
from fairlane.rules.endings import is_suspect
from fairlane.store import Store
from fairlane.store.front import PAGE

log = logging.getLogger("fairlane.worker")


class Status(Struct, array_like=True):
    started: int = 0
    processes: int = 0
    threads: int = 0
    coroutines: int = 0
    running: int = 0
    seen: int = 0


class Profile(Struct):
    """What a worker says about itself in its lease."""

    name: str
    serves: LaneFilter
    policies: dict[str, TaskPolicy]
    """For the tasks whose recovery is not the default."""
    limits: dict[str, tuple[tuple[Limit, ...], Amounts]]
    """Each limited task's limits and fixed cost, so that any process can explain its jobs."""
    schedules: dict[str, str] = {}
    """The fingerprints of those that it declares."""
    status: Status = field(default_factory=Status)
    corrupt: bool = False
    """Its record could not be read, so any of its jobs may be at_most_once."""


class _Ended(Struct):
    profile: Profile
    crashed: bool


_decode_profile = msgpack.Decoder(Profile).decode
_decode_ended = msgpack.Decoder(_Ended).decode
_JOBS_FAIL = "if that worker is dead, its jobs fail instead of running again"


def acquire(store: Store, profile: Profile, seconds: float) -> str:
    lease = f"{keys.LEASE}/{escape(profile.name)}:{os.urandom(6).hex()}"
    store.apply(Change(create=[_record(store, lease, profile, seconds)]))
    return lease


def renew(store: Store, lease: str, profile: Profile, seconds: float) -> bool:
    """False if the lease has been ended."""
    # By its version, or a renewal that was held up on its way could arrive last and shorten the lease.
    renewal = _record(store, lease, profile, seconds)
    while current := store.read([lease]).get(lease):
        # A commit whose reply was lost conflicts with itself when it is sent again.
        if (
            current.version == renewal.version
            or store.apply(Change().swap(current, renewal)) is Verdict.APPLIED
        ):
            return True
    return False


def release(store: Store, lease: str, profile: Profile) -> None:
    """End one's own lease. Whatever still runs under it was interrupted, and is not blamed."""
    ended = _ended_record(lease, _Ended(profile, crashed=False), store.now())
    if store.apply(Change(delete=[lease], put=[ended], lease=lease)) is Verdict.APPLIED:
        _recover(store, ended)


def profiles(store: Store) -> list[tuple[Profile, int]]:
    """Each with when its lease runs out."""
    records = store.list_records(f"{keys.LEASE}/")
    return [(_profile(lease), lease.due or 0) for lease in records]


def live_profiles(store: Store) -> list[Profile]:
    now = store.now()
    return [profile for profile, expires in profiles(store) if expires > now]


def running_under(store: Store, lease: str, among: LaneFilter) -> list[StoredJob]:
    return [job for page in pages(store, [RUNNING], among) for job in page if job.lease == lease]


def end_expired(store: Store, now: int) -> None:
    """Fence the leases that were not renewed in time."""
    for lease in store.due_records(keys.LEASE, now):
        profile = _profile(lease)
        ended = _ended_record(lease.key, _Ended(profile, crashed=True), now)
        if (
            store.apply(Change(expect={lease.key: lease.version}, delete=[lease.key], put=[ended]))
            is Verdict.APPLIED
        ):
            log.warning("Worker %s stopped renewing its lease, so its jobs will run again.", profile.name)


def recover_ended(store: Store) -> None:
    for ended in store.due_records(keys.ENDED, store.now()):
        _recover(store, ended)


def _recover(store: Store, record: Record) -> None:
    lease = f"{keys.LEASE}/{keys.name_of(record.key)}"
    ended = salvage(_decode_ended, record, _JOBS_FAIL) or _Ended(_unknown(lease), crashed=True)
    usual = TaskPolicy(at_most_once=ended.profile.corrupt)
    worker = ended.profile.name
    error = Failure(
        "WorkerLost", f"Worker {worker} {'stopped renewing its lease' if ended.crashed else 'shut down'}"
    )

    held = running_under(store, lease, ended.profile.serves)
    # Each suspect had a process of its own, but any of them may have brought the whole worker down.
    suspects = [job.id for job in held if is_suspect(Details.decode(job.details))]

    def requeue(store: Store, jobs: Sequence[StoredJob]) -> Iterator[tuple[StoredJob, Change]]:
        jobs = [job for job in jobs if job.lease == lease]
        now, reported = store.now(), progress.read(store, jobs)
        for job in jobs:
            policy = ended.profile.policies.get(Lane.parse(job.lane).task, usual)
            alone = suspects == [job.id]
            ending = Ending(
                0,
                LOST if ended.crashed else INTERRUPTED,
                error=error,
                progress=reported.get(job.id),
                alone=alone,
            )
            yield job, ending_change(job, policy, ending, Run(0, "lost", job.at, now, worker), now)

    for first in range(0, len(held), PAGE):
        revise(store, held[first : first + PAGE], requeue)
    cancel.acknowledge(store, [order.key for order in store.list_records(keys.stop_orders(lease))])
    store.apply(Change(delete=[record.key]))


def _profile(lease: Record) -> Profile:
    return salvage(_decode_profile, lease, _JOBS_FAIL) or _unknown(lease.key)


def _unknown(lease: str) -> Profile:
    return Profile(keys.worker_of(lease), LaneFilter(), {}, {}, corrupt=True)


def _record(store: Store, lease: str, profile: Profile, seconds: float) -> Record:
    profile.status.seen = now = store.clock.sync()
    profile.status.started = profile.status.started or now
    return Record.new(lease, msgpack.encode(profile), now + micros(seconds))


def _ended_record(lease: str, ended: _Ended, now: int) -> Record:
    return Record.new(f"{keys.ENDED}/{keys.name_of(lease)}", msgpack.encode(ended), now)
