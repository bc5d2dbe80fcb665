"""The quick path for a first success stores what the general path would."""

import pytest

from fairlane.engine import leases
from fairlane.engine.settle import ending_change, settle
from fairlane.model.attempt import RETURNED, Ending, TaskPolicy
from fairlane.model.details import Run
from fairlane.model.lane import Lane, LaneFilter
from fairlane.store.contract import Want


@pytest.mark.parametrize("result", [b"", b"\x07"])
def test_a_first_success_is_stored_the_same_by_both_paths(app, store, result):
    app.enqueue("task")
    lease = leases.acquire(store, leases.Profile("host:1", LaneFilter(), {}, {}), 30)
    [job] = store.take(lease, 1, [Want(Lane("default", 0, "default", "task").key, 1)]).jobs
    ending = Ending(0, RETURNED, started=2.0, seconds=0.5, result=result)
    now = store.now()
    store.now = lambda: now
    started = 2_000_000 + store.clock.from_monotonic()
    general = ending_change(
        job, TaskPolicy(), ending, Run(0, "failed", started, started + 500_000, "host:1"), now
    )

    # Only the general path reports its jobs.
    assert settle(store, lease, "host:1", [(job, TaskPolicy(), ending)]) == []
    assert general == type(general)(move=[(job, store.get([job.id], result=True)[job.id])])
