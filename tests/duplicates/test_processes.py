"""Keys among real processes that race and die."""

import pytest

from fairlane import Debounce
from tests.fleet import PATIENCE, outcomes


@pytest.mark.parametrize("on_duplicate", ["return_existing", "allow_reuse_on_failure"])
def test_twenty_processes_racing_on_a_key_make_one_job_and_one_is_told_so(fleet, on_duplicate):
    if on_duplicate == "allow_reuse_on_failure":
        for key in range(5):
            fleet.tasks.hold.using(idempotency_key=key).enqueue("").cancel()
    producers = fleet.python("-m", fleet.tasks.__name__, "race", 20, 5, on_duplicate)
    fleet.wait_for("connected", count=20)
    fleet.open("go")
    assert producers.wait() == 0
    for key in range(5):
        told = [event.data for event in fleet.events("told") if event.data["key"] == key]
        assert sorted(each["created"] for each in told) == [False] * 19 + [True]
        assert [fleet.app.job(id).info().state for id in {each["id"] for each in told}] == ["ready"]
    assert fleet.app.jobs.counts()["ready"] == 5


def test_a_producer_killed_at_any_point_leaves_each_key_with_its_job_or_neither(fleet, store):
    fleet.tasks.hold.using(idempotency_key="held").enqueue("")
    assert fleet.python("-m", fleet.tasks.__name__, "die_at_each_step").wait() == 0
    assert len(list(store.list_records("key/"))) == fleet.app.jobs.counts()["ready"]
    steps = range(len(fleet.events("trying")))
    made = [sum(job.created for job in fleet.app.enqueue_many(fleet.tasks.calls_of(step))) for step in steps]
    assert made == [30] * (len(steps) - 2) + [0, 0]
    assert len(steps) > 8
    assert fleet.app.jobs.counts()["ready"] == 1 + 30 * len(steps)


def test_a_crash_neither_frees_a_key_early_nor_leaves_a_key_or_a_debounce_blocked(fleet):
    keyed = fleet.tasks.hold.using(idempotency_key="k", key_ttl=0)
    debounced = fleet.tasks.hold.using(debounce=Debounce("d", wait=0))
    doomed = fleet.start(lease=1)
    job, first = keyed.enqueue("keyed"), debounced.enqueue("first")
    fleet.wait_for("start", count=2)
    second = debounced.enqueue("second")
    doomed.kill()
    assert keyed.enqueue("other") == job
    fleet.start(lease=1)
    fleet.wait_for("start", count=4)
    assert (keyed.enqueue("other"), second.info().state) == (job, "waiting")
    for gate in ("keyed", "first", "second"):
        fleet.open(gate)
    assert [each.result(PATIENCE) for each in (job, first, second)] == ["keyed", "first", "second"]
    assert outcomes(job) == ["lost", "succeeded"]
    assert keyed.enqueue("keyed").created
