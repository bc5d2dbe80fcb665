"""What holds ready jobs back, across the whole store, at a cost that does not grow with it.

What holds a whole queue or task is exact. Limits are judged for a sample of the lanes.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from fairlane.engine import census, controls, leases
from fairlane.engine.explain import explain_jobs
from fairlane.model.explanation import Reason
from fairlane.model.lane import Lane, without_keys
from fairlane.model.overview import Blocked, Obstacle
from fairlane.model.state import READY
from fairlane.registry import Registry
from fairlane.store import Store

_MOST_LANES = 400
_MOST_BRANCHES = 100
_GROUPS_NAMED = 5


def survey(store: Store, registry: Registry) -> Blocked:
    whole = {(obstacle.queue, obstacle.task): obstacle for obstacle in _of_whole_tasks(store)}
    keys, is_complete = _sample(store)
    lanes = {key: lane for key in keys if ((lane := Lane.parse(key)).queue, lane.task) not in whole}
    heads = store.find(READY, list(lanes), each=1, limit=len(lanes)) if lanes else []
    held = [
        (job, why)
        for job, why in zip(heads, explain_jobs(store, registry, heads), strict=True)
        if why.reason not in (Reason.QUEUED, None)
    ]
    # Stores count a task's lanes together whatever their limits' keys, so such jobs are counted one by one.
    sizes = store.lane_counts(READY, {lanes[job.lane].group for job, _ in held})
    keyed = [job.lane for job, _ in held if without_keys(job.lane) != job.lane]
    for job in store.find(READY, keyed, each=max(1, 2000 // len(keyed)), limit=2000) if keyed else ():
        sizes[job.lane] = sizes.get(job.lane, 0) + 1
    found: dict[tuple[Reason, str, str], Obstacle] = {}
    for job, why in held:
        lane, jobs = lanes[job.lane], sizes.get(job.lane, 1)
        assert why.reason
        known = found.setdefault(
            (why.reason, lane.queue, lane.task),
            Obstacle(why.reason, lane.queue, lane.task, [], 0, why.detail, why.until),
        )
        groups = list(dict.fromkeys([*known.groups, lane.group]))[:_GROUPS_NAMED]
        found[why.reason, lane.queue, lane.task] = replace(known, groups=groups, jobs=known.jobs + jobs)
    return Blocked(sorted([*whole.values(), *found.values()], key=lambda each: -each.jobs), is_complete)


def _of_whole_tasks(store: Store) -> Iterator[Obstacle]:
    workers = [profile.serves for profile in leases.live_profiles(store)]
    queues, tasks = controls.read_all(store, "queue"), controls.read_all(store, "task")
    for _, queue, _, task, jobs in (total for total in store.totals() if total.state == READY):
        if queue in queues and queues[queue].paused:
            reason, detail = Reason.PAUSED, f'The queue "{queue}" is paused.'
        elif task in tasks and tasks[task].paused:
            reason, detail = Reason.PAUSED, f'The task "{task}" is paused.'
        elif not any(task in (each.tasks or ()) and queue in (each.queues or [queue]) for each in workers):
            reason, detail = Reason.NO_WORKER, f'No live worker serves the task "{task}" on queue "{queue}".'
        else:
            continue
        yield Obstacle(reason, queue, task, [], jobs, detail, None)


def _sample(store: Store) -> tuple[list[str], bool]:
    """Lanes from each queue and priority, and whether those are all."""
    keys = [key for key, _ in store.scan(READY, "", _MOST_LANES + 1)]
    if len(keys) <= _MOST_LANES:
        return keys, True
    branches = list(islice(census.branches(store, READY), _MOST_BRANCHES))
    heads = (head for branch in branches for head in store.scan(READY, branch, _MOST_LANES // len(branches)))
    return list(dict.fromkeys(key for key, _ in heads)), False
