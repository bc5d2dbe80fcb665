"""Records how runs ended."""

from collections.abc import Callable, Sequence

from fairlane.engine import bell, cancel, debts, keys
from fairlane.engine.finish import advance, debt
from fairlane.errors import LeaseEnded
from fairlane.model.attempt import RETURNED, Ending, TaskPolicy
from fairlane.model.change import Change, Verdict
from fairlane.model.details import Details, Run, encode_first_success
from fairlane.model.duty import Duty
from fairlane.model.state import READY, SUCCEEDED, WAITING
from fairlane.model.stored import Move, StoredJob
from fairlane.model.time import SECOND
from fairlane.rules.endings import conclude
from fairlane.store import Store

Ended = tuple[StoredJob, TaskPolicy, Ending]


def settle(
    store: Store,
    lease: str,
    worker: str,
    ended: Sequence[Ended],
    applied: Callable[[Change], None] = lambda change: None,
) -> list[StoredJob]:
    """Record the endings of runs under one lease. Returns the jobs that did not simply succeed.

    Safe to repeat: a job whose version has moved on is left as it is. `applied` is shown each applied
    change that may hold more than plain successes.
    """
    now, offset = store.now(), store.clock.from_monotonic()
    plain: list[Move] = []
    others: list[tuple[Change, list[Duty]]] = []
    waits: list[Change] = []
    for job, policy, ending in ended:
        started = int(ending.started * SECOND) + offset
        finished = started + int(ending.seconds * SECOND)
        if ending.kind == RETURNED and not job.details and ending.progress is None and "/k=" not in job.lane:
            # Most jobs end so, and are spared the general path. A test holds the two equal.
            details = encode_first_success(started, finished, worker)
            done = StoredJob(
                SUCCEEDED,
                now,
                "",
                job.version + 1,
                job.id,
                job.lane,
                now,
                job.created,
                details,
                b"",
                ending.result,
            )
            plain.append((job, done))
            continue
        duties: list[Duty] = []
        change = ending_change(job, policy, ending, Run(0, "failed", started, finished, worker), now, duties)
        if ending.suspension and change.move[0][1].state == WAITING:
            waits.append(change.include(bell.suspend(job.id, ending.suspension, now)))
        else:
            others.append((change, duties))
    notable = _commit_each(store, lease, waits, applied)
    if not (plain or others):
        return notable
    follows = Change.merge(change for change, _ in others)
    if duties := [duty for _, each in others for duty in each]:
        follows.include(debts.discharge(store, duties, {new.id: new for _, new in follows.move}))
    if store.apply(Change.merge([Change(move=plain), follows], lease)) is Verdict.APPLIED:
        if others:
            applied(follows)
        return notable + [change.move[0][1] for change, _ in others]
    for change, duties in others:
        change.put += [debt(duties, now)] if duties else []
    _commit_each(store, lease, [Change(move=[move]) for move in plain], lambda change: None)
    return notable + _commit_each(store, lease, [change for change, _ in others], applied)


def ending_change(
    job: StoredJob, policy: TaskPolicy, ending: Ending, run: Run, now: int, duties: list[Duty] | None = None
) -> Change:
    details = Details.decode(job.details)
    to = conclude(job, details, ending, run, policy, now)
    change = advance(job, details, to, result=ending.result, on_failure=policy.on_failure, duties=duties)
    if ending.progress:
        change.delete.append(keys.progress(job.id))
    return change


def _commit_each(
    store: Store, lease: str, changes: Sequence[Change], applied: Callable[[Change], None]
) -> list[StoredJob]:
    """Each change moves one job. Returns those that were moved."""
    if not changes:
        return []
    for change in changes:
        change.lease = lease
    verdicts = store.commit(changes)
    if Verdict.FENCED in verdicts:
        raise LeaseEnded(lease)
    done = [change for change, verdict in zip(changes, verdicts, strict=True) if verdict is Verdict.APPLIED]
    refused = [change.move[0] for change, v in zip(changes, verdicts, strict=True) if v is Verdict.CONFLICT]
    applied(Change.merge(done))
    cancel.acknowledge(store, [keys.stop_order(old) for old, new in refused if new.state != WAITING])
    # What a job was about to wait for may just have happened, so it looks again.
    rung = [
        Change(move=[old.moved(READY, new.at, details=new.details)], delete=[keys.progress(old.id)])
        for old, new in refused
        if new.state == WAITING
    ]
    return [change.move[0][1] for change in done] + _commit_each(store, lease, rung, applied)
