"""Deletes finished jobs once their retention has passed, and no key or graph needs them."""

from collections import Counter
from collections.abc import Iterator

from fairlane.engine import keys
from fairlane.model.change import Change, Verdict
from fairlane.model.details import Details
from fairlane.model.lane import LaneFilter
from fairlane.model.options import Retention
from fairlane.model.state import FINISHED, STATES, State
from fairlane.model.stored import StoredJob
from fairlane.model.time import micros
from fairlane.store import Store
from fairlane.store.front import PAGE

_RESULTS_AT_ONCE = 100


def prune(store: Store, retention: Retention) -> Iterator[None]:
    """Yields after each page."""
    for name, seconds in retention.seconds_by_state().items():
        state, cutoff = STATES.index(State(name)), store.now() - micros(seconds)
        for heads in store.lanes(state, LaneFilter()):
            lanes = [lane for lane, rank in heads if rank <= cutoff]
            while lanes:
                each = PAGE // len(lanes)
                old = [job for job in store.find(state, lanes, each=each) if job.rank <= cutoff]
                # A conflict means that another worker is pruning too, and one is enough.
                if old and not _remove(store, old, micros(seconds)):
                    return
                lanes = [lane for lane, found in Counter(job.lane for job in old).items() if found == each]
                yield
            yield


def _remove(store: Store, old: list[StoredJob], retention: int) -> bool:
    """A job that is still needed is ranked anew, as if it had finished later."""
    now, details = store.now(), {job.id: Details.decode(job.details) for job in old}
    graphs = store.read({keys.graph(id) for id, each in details.items() if each.node})
    ranks = {id: each.key_until - retention for id, each in details.items() if each.key_until > now}
    ranks |= {id: now for id, each in details.items() if each.node and keys.graph(id) in graphs}
    if store.apply(Change(remove=[job for job in old if job.id not in ranks])) is not Verdict.APPLIED:
        return False
    needed = list(ranks)
    for first in range(0, len(needed), _RESULTS_AT_ONCE):
        jobs = store.get(needed[first : first + _RESULTS_AT_ONCE], result=True).values()
        finished = [job for job in jobs if job.state in FINISHED]
        moves = [job.moved(job.state, job.at, rank=ranks[job.id], result=job.result) for job in finished]
        if store.apply(Change(move=moves)) is not Verdict.APPLIED:
            return False
    return True
