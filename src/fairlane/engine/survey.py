"""Questions about the jobs in the store."""

from collections.abc import Iterator, Sequence

from fairlane.engine import progress
from fairlane.engine.revise import pages
from fairlane.errors import JobNotFound
from fairlane.model.ids import id_text
from fairlane.model.info import JobInfo
from fairlane.model.lane import LaneFilter
from fairlane.model.stored import StoredJob
from fairlane.store import Store

_LISTING_PAGE = 250


def load(store: Store, job_id: bytes, *, payload: bool = False, result: bool = False) -> StoredJob:
    if job := store.get([job_id], payload=payload, result=result).get(job_id):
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
