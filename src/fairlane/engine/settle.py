"""Records how runs ended."""

from __future__ import annotations

from collections.abc import Sequence

from fairlane.engine import cancel, keys
from fairlane.engine.finish import advance
from fairlane.errors import LeaseEnded
from fairlane.model.attempt import RETURNED, Ending, TaskPolicy
from fairlane.model.change import Change, Verdict
from fairlane.model.details import Details, Run, encode_first_success
from fairlane.model.state import SUCCEEDED
from fairlane.model.stored import Move, StoredJob
from fairlane.model.time import SECOND
from fairlane.rules.endings import conclude
from fairlane.store import Store

Ended = tuple[StoredJob, TaskPolicy, Ending]


def settle(store: Store, lease: str, worker: str, ended: Sequence[Ended]) -> list[StoredJob]:
    """Record the endings of runs under one lease. Returns the jobs that did not simply succeed.

    Safe to repeat: a job whose version has moved on is left as it is.
    """
    now, offset = store.now(), store.clock.from_monotonic()
    plain: list[Move] = []
    others: list[Change] = []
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
        else:
            others.append(
                ending_change(job, policy, ending, Run(0, "failed", started, finished, worker), now)
            )

    together = Change.merge([Change(move=plain), *others], lease)
    verdict = store.apply(together)
    if verdict is Verdict.APPLIED:
        return [change.move[0][1] for change in others]

    changes = [Change(move=[move]) for move in plain] + others
    for change in changes:
        change.lease = lease
    verdicts = store.commit(changes)
    if Verdict.FENCED in verdicts:
        raise LeaseEnded(lease)
    applied = [verdict is Verdict.APPLIED for verdict in verdicts]
    overtaken = [change.move[0][0] for change, done in zip(changes, applied, strict=True) if not done]
    cancel.acknowledge(store, [keys.stop_orders(lease) + job.id.hex() for job in overtaken])
    return [change.move[0][1] for change, done in zip(others, applied[len(plain) :], strict=True) if done]


def ending_change(job: StoredJob, policy: TaskPolicy, ending: Ending, run: Run, now: int) -> Change:
    details = Details.decode(job.details)
    to = conclude(job, details, ending, run, policy, now)
    change = advance(job, details, to, result=ending.result, on_failure=policy.on_failure)
    if ending.progress:
        change.delete.append(keys.progress(job.id))
    return change
