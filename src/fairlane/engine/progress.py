"""A running job's progress. It is a record until the run ends, and then moves into the job."""

from collections.abc import Iterable

from msgspec import msgpack

from fairlane.engine import keys
from fairlane.model.change import Change
from fairlane.model.details import Progress
from fairlane.model.salvage import salvage
from fairlane.model.state import RUNNING
from fairlane.model.stored import Record, StoredJob
from fairlane.store import Store

_decode = msgpack.Decoder(Progress).decode


def report(store: Store, reports: Iterable[tuple[StoredJob, Progress]]) -> None:
    store.commit(
        [
            Change(expect_jobs=[job], put=[Record.new(keys.progress(job.id), msgpack.encode(progress))])
            for job, progress in reports
        ]
    )


def read(store: Store, jobs: Iterable[StoredJob]) -> dict[bytes, Progress]:
    records = store.read(keys.progress(job.id) for job in jobs if job.state == RUNNING)
    read = {key: salvage(_decode, record, "that progress is not shown") for key, record in records.items()}
    return {keys.job_id_in(key): progress for key, progress in read.items() if progress}
