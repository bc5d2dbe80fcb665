"""Whether an idempotency key is held, and what an enqueue or a retry may do about it."""

from msgspec import Struct

from fairlane.errors import DuplicateJob
from fairlane.model.duplicates import OnDuplicate
from fairlane.model.ids import id_text
from fairlane.model.state import CANCELLED, FAILED, STATES, UNFINISHED

KEY_TTL = 86_400.0


class Holder(Struct, array_like=True, gc=False):
    """The job that a key points at."""

    job: bytes
    group: str
    until: int
    shares: bool = False
    """Whether it was enqueued with ALLOW_REUSE, and so does not mind the key's earlier jobs."""


def is_held(holder: Holder, state: int | None, now: int) -> bool:
    """`state` is the job's, or None if it is gone."""
    return state is not None and (state in UNFINISHED or now < holder.until)


def wants_new_job(
    holder: Holder, state: int | None, group: str, policy: OnDuplicate | None, key: str
) -> bool:
    """For a key that is held. False if its job stands for this one. No `state`: that job is in this call."""
    if holder.group != group:
        raise DuplicateJob(
            f"The key {key[:200]!r} is held by a job of another group. Put the group's name in the key.", None
        )
    if policy in (None, OnDuplicate.RETURN_EXISTING):
        return False
    if policy is OnDuplicate.ALLOW_REUSE:
        return True
    if policy is OnDuplicate.ALLOW_REUSE_ON_FAILURE and state in (FAILED, CANCELLED):
        return True
    if state is None:
        raise DuplicateJob(f"The key {key[:200]!r} is given twice in one call. Nothing was enqueued.", None)
    id = id_text(holder.job)
    raise DuplicateJob(f"The key {key[:200]!r} is held by job {id} ({STATES[state]}).", id)


def bars_retry(rival: Holder, state: int | None, group: str) -> bool:
    """For a key that another job holds: whether that does, or has done, the work, or is another group's."""
    return rival.group != group or (state not in (FAILED, CANCELLED) and not rival.shares)
