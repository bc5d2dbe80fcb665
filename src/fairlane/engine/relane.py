"""Moves jobs into the lanes that their task's limits need.

A job lacks its keys if it was enqueued by name or before the limit was declared, or has been retried.
"""

from msgspec.structs import replace

from fairlane.engine import keys
from fairlane.engine.settle import ending_change
from fairlane.model.attempt import REFUSED, Ending
from fairlane.model.change import Change
from fairlane.model.details import Failure, Run
from fairlane.model.lane import Lane
from fairlane.model.state import READY
from fairlane.model.stored import Record
from fairlane.registry import TaskSpec
from fairlane.store import Store
from fairlane.store.contract import Want

_PAGE = 500


def relane(store: Store, key: str, task: TaskSpec, worker: str) -> bool:
    """Move one page of the lane's jobs. Returns whether there were any."""
    assert task.limits
    lane, now, changes = Lane.parse(key), store.now(), []
    for job in store.peek([Want(key, _PAGE)]).jobs:
        try:
            needed = task.limits.keys(*task.codec.decode(job.payload), lane.group)
        except Exception as error:
            ending = Ending(0, REFUSED, error=Failure.of(error.with_traceback(None)))
            changes.append(ending_change(job, task.policy, ending, Run(0, "failed", now, now, worker), now))
            continue
        # Keys are only added, so that workers of two versions do not move jobs back and forth.
        keyed = replace(lane, keys=tuple(sorted((dict(needed) | dict(lane.keys)).items())))
        places = [Record.new(place) for place in keys.places_in_order(keyed, job)]
        changes.append(Change(move=[job.moved(READY, job.at, lane=keyed.key)], put=places))
    store.commit(changes)
    return bool(changes)
