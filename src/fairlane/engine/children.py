"""`gather`: child jobs, as a graph whose end wakes their parent."""

from collections.abc import Iterable
from typing import Any

from msgspec import msgpack

from fairlane.engine import backlog, debts, layout, staging, workflows
from fairlane.engine.additions import additions, pages
from fairlane.engine.finish import debt
from fairlane.engine.graph_view import View
from fairlane.engine.journal import Journal
from fairlane.engine.landing import lands
from fairlane.errors import InvalidArguments, InvalidOption, PayloadTooLarge
from fairlane.model.call import Call, JobOptions
from fairlane.model.details import Cause, Wait
from fairlane.model.draft import Draft
from fairlane.model.duty import ORPHANS, Duty
from fairlane.model.graph import id_at, runs_of, stem_of
from fairlane.model.journal import Gathering
from fairlane.model.lane import Lane
from fairlane.model.time import SECOND


def gather(journal: Journal, name: str, calls: Iterable[Call[Any]]) -> list[Any]:
    calls, store = list(calls), journal.store
    with journal.call():
        entry, wait = journal.enter("gather", name), Wait("gather", name)
        journal.reach(entry, wait)
        if entry not in journal.calls:
            if not calls:
                return []
            journal.suspend(wait, _enqueue(journal, entry, name, calls))
        gathering = msgpack.decode(journal.calls[entry], type=Gathering)
        if gathering.revivals != journal.details.revivals:
            workflows.retry(store, gathering.stem)
            gathering.revivals = journal.details.revivals
            journal.keep(entry, msgpack.encode(gathering))
        # The job may have caught this and gone on, and must take the same path when it resumes.
        if gathering.failure and gathering.failure[0] == journal.round:
            raise journal.hopeless(workflows.error_for(store, gathering.failure[1]))
        bell, view, publishing = journal.bell(), View(store), staging.is_publishing(store)
        standing = view.standing_of_all(gathering.stem, runs_of(set(gathering.positions)))
        if standing is False:
            journal.suspend(wait, bell)
        if isinstance(standing, Cause):
            if publishing and not store.get([standing.job]):  # the run that enqueued them died halfway
                journal.suspend(Wait("sleep", name, until=store.now() + SECOND))
            gathering.failure = journal.round, standing
            journal.keep(entry, msgpack.encode(gathering))
            raise journal.hopeless(workflows.error_for(store, standing))
        ids = [id_at(gathering.stem, index) for index in gathering.positions]
        children, registry = view.jobs(set(ids), result=True), journal.runtime.registry
        codecs = {
            lane: registry.codec_of(Lane.parse(lane).task) for lane in {j.lane for j in children.values()}
        }
        return [codecs[children[id].lane].decode_result(children[id].result) for id in ids]


def _enqueue(journal: Journal, entry: str, name: str, calls: list[Call[Any]]) -> int:
    """The children commit with the entry that names them. Returns the bell as that commit leaves it."""
    runtime = journal.runtime
    try:
        draft, positions = layout.gathering(name, journal.job.id, calls, runtime.max_payload)
    except (InvalidArguments, InvalidOption, PayloadTooLarge) as error:
        raise journal.hopeless(error) from None
    with runtime.enqueueing(draft):
        return _commit(journal, entry, draft, positions)


def _commit(journal: Journal, entry: str, draft: Draft[JobOptions], positions: list[int]) -> int:
    runtime, store = journal.runtime, journal.store
    if refusal := backlog.refusals(store, runtime.link.backlog_caps, [draft.lanes])[0]:
        raise refusal
    value = msgpack.encode(
        Gathering(stem_of(draft.ids[0]), len(draft.ids), positions, journal.details.revivals)
    )
    guard, now = journal.fenced(journal.entry_change(entry, value), rings=True), store.clock.sync()
    if draft.is_large():
        # A cancellation that comes while the pages are published misses some of the children.
        changes, check = list(pages(draft, now)), debt([Duty(ORPHANS, journal.job.id)], now)
        changes[-1].put.append(check)
        if enqueued := staging.commit(store, changes, guard):
            debts.pay(store, [check])
    else:
        enqueued = lands(store, additions(draft, now, now).include(guard))
    if not enqueued:
        journal.stop()
    return guard.put[-1].version
