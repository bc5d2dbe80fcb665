"""Deletes finished jobs once their retention has passed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from fairlane.model.change import Change, Verdict
from fairlane.model.lane import LaneFilter
from fairlane.model.options import Retention
from fairlane.model.state import STATES, State
from fairlane.model.time import micros
from fairlane.store import Store
from fairlane.store.front import PAGE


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
                if old and store.apply(Change(remove=old)) is not Verdict.APPLIED:
                    return
                lanes = [lane for lane, found in Counter(job.lane for job in old).items() if found == each]
                yield
            yield
