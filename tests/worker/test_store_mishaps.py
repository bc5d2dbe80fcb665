"""A worker keeps in step with a store that changes under it."""

import pytest

from fairlane.engine import keys
from fairlane.model.change import Change, Verdict
from fairlane.model.state import RUNNING, SCHEDULED
from tests.fleet import LEASE, PATIENCE, fleet_fixture, outcomes

fleet = fleet_fixture("tests.worker.mishap_tasks")

# SQLite's clock is the machine's. Here every process finds it a minute ahead for each byte of a file.
STEPPED_CLOCK = """
import time
from pathlib import Path
from tests.journal import fleet_app, note

app, steps, time_ns = fleet_app(), Path("steps"), time.time_ns
time.time_ns = lambda: time_ns() + steps.stat().st_size * 60 * 10**9

@app.task(name="step_the_clock")
def step_the_clock(after: float) -> None:
    note("start")
    time.sleep(after)
    for count in range(1, 13):
        with steps.open("a") as file:
            file.write(".")
        time.sleep(0.15)
"""


def test_a_job_that_runs_under_a_live_lease_unknown_to_its_worker_is_handed_back(fleet, store):
    worker = fleet.start()
    job = fleet.tasks.nap.using(delay=3600).enqueue(0)
    # As the store would stand if it had lost the write of the job's outcome.
    [lease] = store.list_records(f"{keys.LEASE}/")
    [stored] = store.find(SCHEDULED, [lane for lane, _ in store.scan(SCHEDULED)])
    assert store.apply(Change(move=[stored.moved(RUNNING, store.now(), lease=lease.key)])) is Verdict.APPLIED

    job.result(PATIENCE)
    assert (outcomes(job), job.info().attempt) == (["interrupted", "succeeded"], 1)
    assert "lost the outcomes of 1 job" in worker.log


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_forward_step_of_the_clock_ends_no_healthy_lease(fleet):
    fleet.write("steps", "")
    fleet.write("stepped.py", STEPPED_CLOCK)
    workers = [fleet.launch(app="stepped") for _ in range(2)]
    for worker in workers:
        worker.wait_until_ready()
    # Workers end no lease until they have been up for one themselves.
    job = fleet.app.enqueue("step_the_clock", args=[LEASE + 0.2])
    job.result(PATIENCE)
    assert (outcomes(job), len(fleet.events("start"))) == (["succeeded"], 1)
    assert not any("stopped renewing" in worker.log for worker in workers)


def test_deleting_all_jobs_beside_a_running_worker_leaves_nothing(fleet):
    worker = fleet.start()
    fleet.app.enqueue_many(fleet.tasks.nap.bind(0.002) for _ in range(4000))
    fleet.wait_for("start", count=100)
    assert fleet.app.jobs.delete(all=True) == 4000
    assert worker.stop() == 0
    assert not any(fleet.app.jobs.counts().values())
    assert list(fleet.app.jobs.list()) == []
