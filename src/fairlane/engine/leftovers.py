"""Clears the records that nothing needs any more. Each function yields after each page."""

from collections.abc import Iterator, Mapping
from itertools import islice

from fairlane.engine import keys, staging, workflows
from fairlane.model.change import Change, Verdict
from fairlane.model.graph import Head
from fairlane.model.options import Retention
from fairlane.model.state import FAILED, FINISHED, STATES, SUCCEEDED
from fairlane.model.stored import Record, StoredJob
from fairlane.model.time import SECOND, micros
from fairlane.store import Store
from fairlane.store.front import PAGE

_AT_ONCE = 200
_ANY_GRAPH = Head("", 10 * PAGE, [(0, 1)])
"""Stands in for a head that is corrupt."""


def drop_due(store: Store, kind: str) -> Iterator[None]:
    while records := store.due_records(kind, store.now()):
        store.commit([Change(expect={each.key: each.version}, delete=[each.key]) for each in records])
        yield


def clear_graphs(store: Store, retention: Retention) -> Iterator[None]:
    """A graph keeps all its jobs from being pruned, for as long as it could go on or be retried."""
    kept, cutoff = retention.seconds_by_state(), store.now() - _period(retention)
    for kind in (keys.WORKFLOW, keys.GATHER):
        while records := store.due_records(kind, cutoff, _AT_ONCE):
            if staging.is_publishing(store):  # a graph may have its head, and no job yet
                return
            changes = []
            for record in records:
                stem, now = keys.stem_in(record.key), store.now()
                if _is_needed(store, stem, workflows.read_head(record) or _ANY_GRAPH, kept, now):
                    changes.append(Change().swap(record, Record.new(record.key, record.value, now)))
                else:
                    changes.append(_clearing(store, record, keys.gates(stem)))
            store.commit(changes)
            yield


def clear_journals(store: Store, retention: Retention) -> Iterator[None]:
    cutoff = store.now() - _period(retention)
    while heads := store.due_records(keys.JOURNAL, cutoff, _AT_ONCE):
        # The children of a deleted job are found through its journal.
        if any(store.due_records(keys.OWED, store.now(), 1)):
            return
        jobs, now, changes = store.get([keys.job_id_in(head.key) for head in heads]), store.now(), []
        for head in heads:
            if (job_id := keys.job_id_in(head.key)) in jobs:
                changes.append(Change().swap(head, Record.new(head.key, due=now)))
            else:
                changes.append(_clearing(store, head, keys.durable(job_id)))
        store.commit(changes)
        yield


def _period(retention: Retention) -> int:
    """How long is left between two looks at one record."""
    return max(SECOND, micros(min([86_400, *retention.seconds_by_state().values()])))


def _is_needed(store: Store, stem: bytes, head: Head, kept: Mapping[str, float], now: int) -> bool:
    def is_kept(job: StoredJob) -> bool:
        return STATES[job.state] not in kept or job.at + micros(kept[STATES[job.state]]) > now

    owner_id = head.parent or workflows.result_id(stem, head)
    owner = store.get([owner_id]).get(owner_id)
    # A parent may be kept past its retention, by a key or a workflow, and then be retried.
    if owner and (owner.state != SUCCEEDED if head.parent else is_kept(owner)):
        return True
    retryable = not (owner and owner.state == SUCCEEDED)
    jobs = (job for page in workflows.job_pages(store, stem, head) for job in page)
    return any(
        job.state not in FINISHED or (retryable and job.state == FAILED and is_kept(job)) for job in jobs
    )


def _clearing(store: Store, head: Record, prefix: str) -> Change:
    """Deletes the head and the last page of what is under the prefix. Earlier pages go at once."""
    found = (record.key for record in store.list_records(prefix))
    while len(page := list(islice(found, PAGE))) == PAGE:
        if store.apply(Change(expect={head.key: head.version}, delete=page)) is not Verdict.APPLIED:
            break
    return Change(expect={head.key: head.version}, delete=[head.key, *page])
