"""Refuses an enqueue that would take a group past its `max_backlog`."""

from collections import Counter
from collections.abc import Sequence

from fairlane.engine.controls import BacklogCaps
from fairlane.errors import BacklogFull
from fairlane.model.lane import Lane, LaneFilter
from fairlane.model.state import READY, SCHEDULED, WAITING
from fairlane.store import Store


def refusals(store: Store, caps: BacklogCaps, enqueues: Sequence[Sequence[str]]) -> list[BacklogFull | None]:
    """For each enqueue in turn, given as the lanes of its jobs, why it may not go ahead."""
    if not caps.any():
        return [None] * len(enqueues)
    adding = [_by_group(lanes) for lanes in enqueues]
    most = caps.of({group for each in adding for group in each})
    backlogs = {group: _backlog(store, group) for group in most}
    refused: list[BacklogFull | None] = []
    for each in adding:
        capped = each.keys() & most.keys()
        full = next((group for group in capped if backlogs[group] + each[group] > most[group]), None)
        refused.append(None if full is None else BacklogFull(full, backlogs[full], each[full], most[full]))
        for group in capped if full is None else ():
            backlogs[group] += each[group]
    return refused


def _by_group(lanes: Sequence[str]) -> Counter[str]:
    groups: Counter[str] = Counter()
    for lane, jobs in Counter(lanes).items():
        groups[Lane.parse(lane).group] += jobs
    return groups


def _backlog(store: Store, group: str) -> int:
    counts = store.counts(LaneFilter(groups=frozenset([group])))
    return sum(counts.get(state, 0) for state in (SCHEDULED, READY, WAITING))
