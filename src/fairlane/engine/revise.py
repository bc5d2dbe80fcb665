"""The read-decide-commit loop over jobs."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from fairlane.engine import debts, receipts
from fairlane.model.change import Change, Verdict
from fairlane.model.lane import LaneFilter
from fairlane.model.state import FINISHED
from fairlane.model.stored import StoredJob
from fairlane.store import Store
from fairlane.store.front import PAGE

Decide = Callable[[Store, Sequence[StoredJob]], Iterable[tuple[StoredJob, Change]]]
"""Gives a change for each of the jobs that needs one. It may read what it needs from the store."""


def revise(store: Store, jobs: Sequence[StoredJob], decide: Decide) -> int:
    """Commit what `decide` makes of the jobs, deciding again for those that changed meanwhile.

    Returns how many jobs were changed.
    """
    changed = 0
    while jobs and (decided := list(decide(store, jobs))):
        verdicts = store.commit([change for _, change in decided], receipts.committer_of_thread(store))
        judged = list(zip(decided, verdicts, strict=True))
        done = [change for (_, change), verdict in judged if verdict is Verdict.APPLIED]
        changed += len(done)
        debts.pay(store, debts.incurred(done))
        stale = [job.id for (job, _), verdict in judged if verdict is Verdict.CONFLICT]
        jobs = list(store.get(stale).values())
    return changed


def pages(
    store: Store, states: Iterable[int], wanted: LaneFilter, size: int = PAGE
) -> Iterator[list[StoredJob]]:
    """The matching jobs by state, lane and rank. Each page costs the same."""
    for state in states:
        for heads in store.lanes(state, wanted):
            yield from store.pages(state, [lane for lane, _ in heads], size)


def sweep(store: Store, states: Sequence[int], wanted: LaneFilter, decide: Decide) -> int:
    """Revise every matching job that exists now. Returns how many were changed."""
    began = store.clock.sync()

    def decide_in_scope(store: Store, jobs: Sequence[StoredJob]) -> Iterable[tuple[StoredJob, Change]]:
        return decide(store, [job for job in jobs if job.state in states and job.created <= began])

    # Workers move jobs among the unfinished states meanwhile, so those are walked until none is left.
    total = 0
    while True:
        changed = sum(revise(store, page, decide_in_scope) for page in pages(store, states, wanted))
        total += changed
        if not changed or all(state in FINISHED for state in states):
            return total
