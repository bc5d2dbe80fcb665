"""Finds whose turn it is under an ordered quota."""

from collections.abc import Sequence

from fairlane.engine import keys
from fairlane.model.ids import id_text
from fairlane.model.lane import Lane
from fairlane.model.state import SCHEDULED, STATES
from fairlane.model.stored import StoredJob
from fairlane.rules.limits import Denial
from fairlane.store import Store


def first_in_order(store: Store, lanes: Sequence[Lane]) -> dict[str, StoredJob]:
    """For the prefix of each order that these lanes stand in, the job whose turn it is."""
    firsts = store.first_records({prefix for lane in lanes for prefix, _ in keys.orders_of(lane)})
    ids = {prefix: keys.job_id_in(record.key) for prefix, record in firsts.items()}
    jobs = store.get(list(set(ids.values())))
    return {prefix: jobs[job_id] for prefix, job_id in ids.items() if job_id in jobs}


def out_of_turn(first: StoredJob, quota: str) -> Denial:
    detail = (
        f'Quota "{quota}" runs its jobs in order, and job {id_text(first.id)} is {STATES[first.state]} ahead.'
    )
    return Denial(detail, first.at if first.state == SCHEDULED else None, shared=False)
