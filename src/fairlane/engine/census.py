"""Which queues, tasks and groups there are, and how many jobs each has. None of it reads jobs by the page."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import nsmallest

from fairlane.engine import cards, controls, leases
from fairlane.model.lane import Lane, LaneFilter, escape, group_prefix_of, past
from fairlane.model.overview import Counts, QueueInfo, TaskInfo
from fairlane.model.state import READY, STATES
from fairlane.model.time import SECOND
from fairlane.registry import Registry
from fairlane.store import Store
from fairlane.store.contract import Total

_LANES_FOR_AGE = 3000
_HEADS_FOR_AGE = 20


def counts_by(
    name_of: Callable[[Total], str], totals: Iterable[Total], names: Iterable[str]
) -> dict[str, Counts]:
    counts = {name: dict.fromkeys(STATES, 0) for name in names}
    for total in totals:
        counts.setdefault(name_of(total), dict.fromkeys(STATES, 0))[STATES[total.state]] += total.jobs
    return dict(sorted(counts.items()))


def known_queues(store: Store, registry: Registry) -> set[str]:
    return {card.queue for card in cards.known(store, registry).values()}


def queues(store: Store, registry: Registry) -> list[QueueInfo]:
    settings, workers = controls.read_all(store, "queue"), leases.live_profiles(store)
    counts = counts_by(lambda total: total.queue, store.totals(), [*settings, *known_queues(store, registry)])
    waiting = [name for name, each in counts.items() if each[STATES[READY]]]
    ages = {
        name: age
        for queue in waiting[:200]
        for name, age in oldest_ready(
            store, LaneFilter(frozenset([queue])), _LANES_FOR_AGE // len(waiting) + 1
        ).items()
    }
    return [
        QueueInfo(
            name,
            name in settings and settings[name].paused,
            each,
            sum(worker.serves.queues is None or name in worker.serves.queues for worker in workers),
            ages.get(name),
        )
        for name, each in counts.items()
    ]


def tasks(store: Store, registry: Registry) -> list[TaskInfo]:
    settings, workers = controls.read_all(store, "task"), leases.live_profiles(store)
    known = cards.known(store, registry)
    return [
        TaskInfo(
            name,
            name in settings and settings[name].paused,
            each,
            sum(name in (worker.serves.tasks or ()) for worker in workers),
            known.get(name),
        )
        for name, each in counts_by(lambda total: total.task, store.totals(), [*settings, *known]).items()
    ]


def oldest_ready(store: Store, wanted: LaneFilter, most_lanes: int | None = None) -> dict[str, float]:
    """By queue, the seconds that the oldest ready job has waited."""
    ranked: dict[str, list[tuple[int, str]]] = {}
    for heads in store.lanes(READY, wanted, page=min(most_lanes or 1000, 1000)):
        for lane, rank in heads:
            ranked.setdefault(lane[: lane.index("/p=")], []).append((rank, lane))
        ranked = {queue: nsmallest(_HEADS_FOR_AGE, each) for queue, each in ranked.items()}
        if most_lanes and (most_lanes := most_lanes - len(heads)) <= 0:
            break
    # A rank can be earlier than the time at which its job became ready.
    lanes, ages = [lane for each in ranked.values() for _, lane in each], dict[str, float]()
    for job in store.find(READY, lanes, each=1, limit=len(lanes)) if lanes else ():
        queue = Lane.parse(job.lane).queue
        ages[queue] = max(ages.get(queue, 0), (store.now() - job.at) / SECOND)
    return ages


def group_names(store: Store, after: str | None, limit: int) -> list[str]:
    """The next groups that have jobs or settings. Each page costs the same."""
    start = "" if after is None else past(f"g={escape(after)}/")
    names = set(controls.names_after(store, "group", after, limit))
    for state in {total.state for total in store.totals()}:
        for branch in branches(store, state):
            names.update(_groups_in(store, state, branch, start, limit))
    return nsmallest(limit, names, key=lambda name: f"{escape(name)}/".encode())


def branches(store: Store, state: int) -> Iterator[str]:
    """The prefix of each queue and priority that has jobs in the state."""
    after = ""
    while heads := store.scan(state, after, 1):
        yield (branch := Lane.parse(heads[0][0]).priority_prefix)
        after = past(branch)


def _groups_in(store: Store, state: int, branch: str, start: str, limit: int) -> Sequence[str]:
    prefixes: dict[str, str] = {}
    after = branch + start
    while len(prefixes) < limit:
        keys = [key for key, _ in store.scan(state, after, limit) if key.startswith(branch)]
        prefixes |= {group_prefix_of(key): key for key in keys}
        if len(keys) < limit:
            break
        after = past(group_prefix_of(keys[-1]))
    return [Lane.parse(key).group for key in prefixes.values()]
