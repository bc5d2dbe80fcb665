"""A graph's jobs and joins as they will be once a commit that is being put together is applied."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from msgspec import msgpack

from fairlane.codec import template
from fairlane.engine import keys
from fairlane.engine.finish import recheck_request
from fairlane.model.change import Change
from fairlane.model.details import Cause, Failure
from fairlane.model.draft import MOST_BYTES
from fairlane.model.graph import JOINS, Join, Runs, id_at, index_of, indexes_in
from fairlane.model.ids import id_text
from fairlane.model.salvage import UNREADABLE, salvage
from fairlane.model.state import SUCCEEDED
from fairlane.model.stored import Record, StoredJob
from fairlane.rules.endings import Next
from fairlane.rules.graphs import Standing, standing_of_job, standing_of_join
from fairlane.store import Store
from fairlane.store.front import PAGE

MOST_GATHERED = 256 * 2**20
"""The most bytes that the results of a job's inputs may take."""

_FIRST_RESULTS = 64
_decode_join = msgpack.Decoder(Join).decode


class View:
    """What the commit does not write is read afresh each time."""

    def __init__(self, store: Store, known: Mapping[bytes, StoredJob] = {}) -> None:
        """`known` jobs are written by another part of the same commit, and have their results."""
        self._store, self._known = store, known
        self._moves: dict[bytes, tuple[StoredJob, StoredJob | None]] = {}
        self._joins: dict[bytes, tuple[Record, Join]] = {}
        self.met_corruption = False

    def jobs(self, ids: Iterable[bytes], *, result: bool = False) -> dict[bytes, StoredJob]:
        jobs, unknown = {}, []
        for id in ids:
            if job := self._moves[id][1] if id in self._moves else self._known.get(id):
                jobs[id] = job
            elif id not in self._moves:
                unknown.append(id)
        for first in range(0, len(unknown), 5 * PAGE):
            jobs |= self._store.get(unknown[first : first + 5 * PAGE], result=result)
        return jobs

    def joins(self, ids: Sequence[bytes]) -> dict[bytes, Join]:
        records = self._store.read(keys.gate(id) for id in ids if id not in self._joins)
        stored = {id: join for id in ids if (join := _join(records.get(keys.gate(id))))}
        return stored | {id: self._joins[id][1] for id in ids if id in self._joins}

    def standings(self, ids: Iterable[bytes]) -> dict[bytes, Standing]:
        of_jobs, of_joins = _by_kind(ids)
        jobs, joins = self.jobs(of_jobs), self.joins(of_joins)
        return {id: standing_of_job(id, jobs.get(id)) for id in of_jobs} | {
            id: standing_of_join(id, joins.get(id)) for id in of_joins
        }

    def standing_of_all(self, relative: bytes, inputs: Runs) -> Standing:
        # From the end, as retries go from the start: while one is under way, the first page settles it.
        indexes, complete = list(indexes_in(inputs))[::-1], True
        for first in range(0, len(indexes), PAGE):
            page = [id_at(relative, index) for index in indexes[first : first + PAGE]]
            for standing in self.standings(page).values():
                if isinstance(standing, Cause):
                    return standing
                complete &= standing
        return complete

    def move(self, job: StoredJob, to: Next, details: bytes, payload: bytes) -> None:
        self._moves[job.id] = self._as_read(job).moved(
            to.state, to.at, rank=to.rank, details=details, payload=payload
        )

    def drop(self, job: StoredJob) -> None:
        self._moves[job.id] = self._as_read(job), None

    def open_join(self, id: bytes, record: Record | None) -> Join | None:
        """The join, to be edited in place, unless it is won or gone."""
        if id not in self._joins and record:
            if not (join := _join(record)):
                self.met_corruption = True
            elif not join.is_won:
                self._joins[id] = record, join
        return self._joins[id][1] if id in self._joins and not self._joins[id][1].is_won else None

    def change(self) -> Change:
        change = Change(
            move=[(before, after) for before, after in self._moves.values() if after],
            remove=[before for before, after in self._moves.values() if not after],
        )
        for record, join in self._joins.values():
            change.swap(record, Record.new(record.key, msgpack.encode(join)))
        change.put += [recheck_request(self._store.now())] if self.met_corruption else []
        return change

    def _as_read(self, job: StoredJob) -> StoredJob:
        return self._moves[job.id][0] if job.id in self._moves else job


class Results:
    """The encoded results of some jobs and joins, read as they are needed, in the order given."""

    def __init__(self, view: View, ids: Sequence[bytes]) -> None:
        joins = view.joins(_by_kind(set(ids))[1])
        self._winners = {id: [id_at(id, index) for index in join.winners] for id, join in joins.items()}
        wanted = (each for id in dict.fromkeys(ids) for each in self._winners.get(id, (id,)))
        self._view, self._unread, self._page = view, iter(dict.fromkeys(wanted)), _FIRST_RESULTS
        self._jobs: dict[bytes, StoredJob | None] = {}

    def fill(self, job_id: bytes, payload: bytes) -> bytes | Cause:
        """The job's arguments, with results for its placeholders, or why it cannot have them."""
        size = 0

        def result(id: bytes) -> bytes:
            nonlocal size
            if id in self._winners:
                return template.array(list(map(result, self._winners[id])))
            if (job := self._job(id)) is None or job.state != SUCCEEDED:
                raise LookupError(f"the result of job {id_text(id)} was deleted")
            if (size := size + len(job.result)) > MOST_GATHERED:
                raise LookupError(f"the inputs of job {id_text(job_id)} take over {MOST_GATHERED >> 20} MiB")
            return job.result or template.NIL

        try:
            return template.fill(payload, lambda index: result(id_at(job_id, index)))
        except LookupError as error:
            return Cause(job_id, str(error), Failure("InvalidWorkflow", str(error)))
        except (*UNREADABLE, TypeError, OverflowError):
            reason = f"the stored arguments of job {id_text(job_id)} cannot be read"
            return Cause(job_id, reason, Failure("CorruptJob", reason))

    def _job(self, id: bytes) -> StoredJob | None:
        while id not in self._jobs:
            # Sizes are known only once read, so pages grow while results are small.
            page = list(islice(self._unread, self._page))
            found = self._view.jobs(page, result=True)
            self._jobs |= dict.fromkeys(page) | found
            largest = max((len(job.result) for job in found.values()), default=0)
            self._page = max(1, min(8 * self._page, 5 * PAGE, MOST_BYTES // (largest + 1)))
        return self._jobs[id]


def inputs_in(job: StoredJob) -> list[bytes]:
    """Those whose results its template needs. Filling one that is corrupt says so."""
    try:
        return [id_at(job.id, index) for index in template.references(job.payload)]
    except (*UNREADABLE, TypeError, OverflowError):
        return []


def _join(record: Record | None) -> Join | None:
    return salvage(_decode_join, record, "what waits on that first(...) is cancelled")


def _by_kind(ids: Iterable[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Those of jobs, and those of joins."""
    kinds: tuple[list[bytes], list[bytes]] = [], []
    for id in ids:
        kinds[index_of(id) >= JOINS].append(id)
    return kinds
