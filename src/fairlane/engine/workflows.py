"""Whole graphs: how they stand, and cancelling and retrying them.

A workflow has no state of its own. It stands as the job that gives its result does.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from uuid import UUID

from msgspec import msgpack

from fairlane.engine import cancel, keys, requeue
from fairlane.engine.graph_view import View
from fairlane.engine.revise import revise
from fairlane.errors import JobCancelled, JobFailed, WorkflowNotFound
from fairlane.model.details import Cause, Details, Failure
from fairlane.model.graph import HEAD, JOINS, Head, Join, Runs, id_at, index_of, indexes_in
from fairlane.model.ids import id_text
from fairlane.model.info import error_of
from fairlane.model.lane import Lane
from fairlane.model.salvage import salvage
from fairlane.model.state import FAILED, FINISHED, STATES, SUCCEEDED, State
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import to_datetime
from fairlane.model.workflow_info import NodeInfo, Role, WorkflowInfo, WorkflowSummary
from fairlane.rules.graphs import standing_of_job, standing_of_join
from fairlane.store import Store
from fairlane.store.front import PAGE

_decode_head = msgpack.Decoder(Head).decode


def read_head(record: Record) -> Head | None:
    return salvage(_decode_head, record, "that graph cannot be shown, cancelled or retried as a whole")


def load(store: Store, id: bytes) -> Head:
    if record := store.read([keys.graph(id)]).get(keys.graph(id)):
        if head := read_head(record):
            return head
        raise WorkflowNotFound(f"The record of {id_text(id)}'s workflow is corrupt. Its jobs still run.")
    raise WorkflowNotFound(
        f"{id_text(id)} is neither a workflow nor a job of one. It may have outlived its retention."
    )


def result_id(id: bytes, head: Head) -> bytes:
    return id_at(id, head.results[0][0])


def job_pages(store: Store, id: bytes, head: Head, *, backwards: bool = False) -> Iterator[list[StoredJob]]:
    """The graph's jobs that exist, each after those that it depends on."""
    for first in range(0, head.jobs, PAGE)[:: -1 if backwards else 1]:
        ids = [id_at(id, index) for index in range(first, min(first + PAGE, head.jobs))]
        found = store.get(ids)
        yield [found[each] for each in ids if each in found]


def error_for(store: Store, cause: Cause) -> JobFailed | JobCancelled:
    if not cause.error:
        return JobCancelled(id_text(cause.job), cause.reason)
    job = store.get([cause.job]).get(cause.job)
    error = error_of(FAILED, Details.decode(job.details)) if job and job.state == FAILED else None
    # The job itself has the traceback.
    return JobFailed(id_text(cause.job), error if error and error.type == cause.error.type else cause.error)


def cancel_all(store: Store, id: bytes) -> bool:
    head = load(store, id)
    if standing_of_job(result := result_id(id, head), store.get([result]).get(result)) is True:
        return False
    decide = partial(cancel.cancellations, reason="its workflow was cancelled")
    # The handlers follow from how the result's job ends, even if it succeeds just now.
    handlers = head.on_success, head.cleanup
    batches = (
        batch
        for page in job_pages(store, id, head, backwards=True)
        for batch in cancel.batches([job for job in page if index_of(job.id) not in handlers])
    )
    return sum(revise(store, batch, decide) for batch in batches) > 0


def retry(store: Store, id: bytes) -> bool:
    """Retry the jobs that failed or were cancelled. Those that were cancelled for them follow."""
    head, decide = load(store, id), partial(requeue.retries, asked_at=store.clock.sync())
    spare = {
        index for join in _joins(store, id, head).values() if join.is_won for index in indexes_in(join.spare)
    }

    def is_wanted(job: StoredJob) -> bool:
        index, cause = index_of(job.id), Details.decode(job.details).cause
        return index not in spare and index != head.cleanup and (not cause or cause.job == job.id)

    pages = (list(filter(is_wanted, page)) for page in job_pages(store, id, head))
    return sum(revise(store, page, decide) for page in pages) > 0


def summaries(store: Store, records: Sequence[Record]) -> list[WorkflowSummary]:
    heads = {keys.stem_in(record.key): head for record in records if (head := read_head(record))}
    results = store.get([result_id(stem, head) for stem, head in heads.items()])
    return [
        WorkflowSummary(**_summary(s, head, results.get(result_id(s, head)))) for s, head in heads.items()
    ]


def summarise(store: Store, id: bytes) -> WorkflowSummary:
    result = result_id(id, head := load(store, id))
    return WorkflowSummary(**_summary(id, head, store.get([result]).get(result)))


def describe(store: Store, id: bytes) -> WorkflowInfo:
    head = load(store, id)
    roles: dict[int | None, Role] = {head.on_success: "on_success", head.cleanup: "cleanup"}
    roles |= {} if head.parent else {head.results[0][0]: "result"}
    nodes: dict[int, NodeInfo] = {}
    feeds: dict[int, Runs] = {}
    result = None
    for job in (job for page in job_pages(store, id, head) for job in page):
        index, node = index_of(job.id), Details.decode(job.details).node
        nodes[index] = NodeInfo(
            id_text(job.id), Lane.parse(job.lane).task, STATES[job.state], roles.get(index, "job"), []
        )
        feeds[index] = node.feeds if node else []
        result = job if job.id == result_id(id, head) else result
    for join_id, join in _joins(store, id, head).items():
        standing = standing_of_join(join_id, join)
        state = (
            State.FAILED if isinstance(standing, Cause) else State.SUCCEEDED if standing else State.WAITING
        )
        nodes[index_of(join_id)] = NodeInfo(id_text(join_id), f"first({join.k})", state, "join", [])
        feeds[index_of(join_id)] = join.feeds
    for source, targets in feeds.items():
        for target in filter(None, map(nodes.get, indexes_in(targets))):
            target.inputs.append(nodes[source].id)
    return WorkflowInfo(**_summary(id, head, result), nodes=list(nodes.values()))


def _joins(store: Store, id: bytes, head: Head) -> dict[bytes, Join]:
    return View(store).joins([id_at(id, JOINS + number) for number in range(head.joins)])


def _summary(id: bytes, head: Head, result: StoredJob | None) -> dict[str, Any]:
    standing, error = standing_of_job(result_id(id, head), result), None
    state = STATES[SUCCEEDED] if standing is True else State.RUNNING
    if isinstance(standing, Cause):
        state = State.FAILED if standing.error else State.CANCELLED
        error = standing.error or Failure("JobCancelled", standing.reason)
    began = result.created if result else (UUID(bytes=id_at(id, 0)).int >> 80) * 1000
    return {
        "id": id_text(id_at(id, HEAD)),
        "name": head.name,
        "state": state,
        "error": error,
        "jobs": head.jobs,
        "enqueued_at": to_datetime(began),
        "finished_at": to_datetime(result.at) if result and result.state in FINISHED else None,
    }
