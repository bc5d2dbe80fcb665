"""Tells a worker that runs in a burst whether any work is left for it."""

from collections.abc import Callable, Iterator

from fairlane.engine import keys, schedules, staging
from fairlane.model.lane import LaneFilter
from fairlane.model.state import READY, RUNNING, SCHEDULED
from fairlane.model.time import SECOND
from fairlane.store import Store
from fairlane.store.contract import START, Head

_TIMER_HORIZON = 5 * SECOND
"""A job that waits for a signal is work only if its timeout is about to pass."""


def has_work(store: Store, wanted: LaneFilter, due_by: int, is_held: Callable[[str], bool]) -> bool:
    """Whether any wanted job is running or, in a lane that is not held, ready or due by then."""

    def open_lanes(state: int) -> Iterator[Head]:
        heads = (head for page in store.lanes(state, wanted) for head in page)
        return (head for head in heads if state == RUNNING or not is_held(head[0]))

    def is_under_way() -> bool:
        return any(open_lanes(READY)) or any(open_lanes(RUNNING))

    def is_on_its_way() -> bool:
        soon = store.now() + _TIMER_HORIZON
        owed = store.list_records(f"{keys.OWED}/", page=1)
        timers = store.due_records(keys.WAKE, soon, 1)
        return staging.is_publishing(store) or any(owed) or any(timers) or schedules.is_catching_up(store)

    # Jobs move while we look, so the states that they move into are looked at again.
    return (
        is_on_its_way()
        or is_under_way()
        or is_on_its_way()
        or any(_is_due(store, head, due_by) for head in open_lanes(SCHEDULED))
        or is_under_way()
    )


def _is_due(store: Store, head: Head, due_by: int) -> bool:
    # A rank is never later than the due time, but a retry's is earlier.
    (lane, rank), after = head, START
    while rank <= due_by and (jobs := store.find(SCHEDULED, [lane], after)):
        if any(job.at <= due_by for job in jobs):
            return True
        rank, _ = after = jobs[-1].rank, jobs[-1].id
    return False
