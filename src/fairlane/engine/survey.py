"""Questions about the jobs in the store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fairlane.engine import progress
from fairlane.engine.revise import pages
from fairlane.errors import JobNotFound
from fairlane.model.ids import id_text
from fairlane.model.info import JobInfo
from fairlane.model.lane import LaneFilter
from fairlane.model.state import READY, RUNNING, SCHEDULED
from fairlane.model.stored import StoredJob
from fairlane.store import Store

_LISTING_PAGE = 250


def load(store: Store, job_id: bytes, *, result: bool = False) -> StoredJob:
    if job := store.get([job_id], result=result).get(job_id):
        return job
    raise not_found(job_id)


def not_found(job_id: bytes) -> JobNotFound:
    return JobNotFound(
        f"There is no job {id_text(job_id)}. It may have been deleted, or outlived its retention."
    )


def describe(store: Store, jobs: Sequence[StoredJob]) -> list[JobInfo]:
    reported = progress.read(store, jobs)
    return [JobInfo.of(job, reported.get(job.id)) for job in jobs]


def listing(store: Store, states: Sequence[int], wanted: LaneFilter) -> Iterator[list[JobInfo]]:
    return (describe(store, page) for page in pages(store, states, wanted, _LISTING_PAGE))


def has_work(store: Store, wanted: LaneFilter, due_by: int) -> bool:
    """Whether any wanted job is ready, running, or due by then."""

    def any_in(state: int) -> bool:
        return any(store.lanes(state, wanted))

    # Jobs move while we look, so the states that they move into are looked at again.
    return (
        any_in(READY)
        or any_in(RUNNING)
        or _any_due(store, wanted, due_by)
        or any_in(READY)
        or any_in(RUNNING)
    )


def _any_due(store: Store, wanted: LaneFilter, due_by: int) -> bool:
    # A rank is never later than the due time, but a retry's is earlier.
    for lane in (lane for heads in store.lanes(SCHEDULED, wanted) for lane, rank in heads if rank <= due_by):
        jobs = store.find(SCHEDULED, [lane])
        while jobs and jobs[0].rank <= due_by:
            if any(job.at <= due_by for job in jobs):
                return True
            jobs = store.find(SCHEDULED, [lane], (jobs[-1].rank, jobs[-1].id))
    return False
