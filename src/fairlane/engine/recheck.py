"""Looks again at the jobs that wait on others, after corrupt data has lost what one of them was owed."""

from collections.abc import Iterator

from fairlane.engine import debounce, debts, keys
from fairlane.engine.finish import debt
from fairlane.engine.revise import pages
from fairlane.model.change import Change
from fairlane.model.details import Details
from fairlane.model.duty import CHANGE, DEBOUNCE, Duty, on_itself
from fairlane.model.lane import LaneFilter
from fairlane.model.state import READY, WAITING
from fairlane.model.stored import Record
from fairlane.model.time import SECOND
from fairlane.store import Store

_LONGEST_PAUSE = 3600 * SECOND


def run(store: Store) -> Iterator[None]:
    """Yields after each page.

    A lost success is missing from its target's count for good. So the look is repeated, less and less
    often, for as long as a job that is older than the loss still waits.
    """
    if not (requests := store.due_records(keys.RECHECK, store.now())):
        return
    lost_at, still_waiting = max(keys.time_in(request.key) for request in requests), False
    for page in pages(store, [WAITING], LaneFilter()):
        now, duties, wakings = store.now(), [], []
        for job in (job for job in page if job.created <= lost_at):
            details = Details.decode(job.details)
            if details.corrupt or (details.wait and details.wait.kind == "gather"):
                wakings.append(Change(move=[job.moved(READY, now)]))
            elif details.node and details.node.inputs:
                duties.append(on_itself(CHANGE, job.id))
            elif details.debounce and not debounce.is_known(store, details.debounce, job):
                wakings.append(Change(move=[job.moved(READY, now)]))
            elif details.debounce:
                duties.append(Duty(DEBOUNCE, job.id, key=details.debounce))
        owed = [debt(duties, now)] if duties else []
        store.commit([*wakings, Change(put=owed)])
        debts.pay(store, owed)
        still_waiting |= bool(duties or wakings)
        yield
    now = store.now()
    again = Record.new(keys.recheck(lost_at), due=now + min(now - lost_at, _LONGEST_PAUSE))
    store.apply(Change(delete=[request.key for request in requests], put=[again] if still_waiting else []))
