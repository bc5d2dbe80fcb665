"""Awkward code in a user's tasks and scripts harms nothing around it."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from fairlane import InvalidOption, JobFailed
from fairlane.worker.claims import STOP_PATIENCE
from tests.fleet import PATIENCE, fleet_fixture, outcomes
from tests.waiting import until

fleet = fleet_fixture("tests.worker.mishap_tasks")


@pytest.fixture
def store_kind():
    return "sqlite"


@pytest.mark.parametrize("run", ["app.run(burst=True)", "if __name__ == '__main__': app.run(burst=True)"])
def test_a_script_with_no_main_guard_does_not_enqueue_again_from_an_executor(fleet, run):
    source = f"""
from tests.journal import fleet_app
app = fleet_app()

@app.task(timeout=30)
def charge(): ...

charge.enqueue()
{run}
"""
    script = fleet.python(fleet.write("shop.py", source))
    assert script.wait() == 1
    assert 'enqueues a job. Put that under if __name__ == "__main__"' in script.log
    assert sum(fleet.app.jobs.counts().values()) == 1


def test_a_stubs_hints_apply_when_its_implementation_has_none(fleet):
    fleet.start()
    assert fleet.tasks.describe.enqueue(Decimal("19.99")).result(PATIENCE) == "Decimal('19.99')"


@pytest.mark.parametrize("options", [{}, {"name": "fee"}], ids=["default name", "given name"])
def test_tasks_from_a_factory_are_refused_if_they_have_one_name(app, options):
    def make_fee(rate):
        @app.task(**options)
        def fee(amount: int) -> int:
            return amount * rate

        return fee

    first = make_fee(2)
    with pytest.raises(InvalidOption, match=r"Two tasks are named .*fee.*its own name="):
        make_fee(100)
    job = first.enqueue(1)
    app.run(burst=True)
    assert job.result(0) == 2


def test_a_forked_child_that_calls_sys_exit_does_not_run_the_jobs_neighbours_again(fleet):
    jobs = fleet.app.enqueue_many(fleet.tasks.pay.bind(n == 150) for n in range(300))
    assert fleet.launch("--burst", "--threads", 1).wait() == 0
    assert Counter(event.job for event in fleet.events("paid")) == {job.id: 1 for job in jobs}
    assert fleet.app.jobs.counts()["succeeded"] == 300


def test_an_exception_whose_getattr_raises_fails_its_job_readably(fleet):
    fleet.start()
    job = fleet.tasks.call_the_api.enqueue()
    with pytest.raises(JobFailed, match=r"ApiError.*payment required"):
        job.result(PATIENCE)
    assert outcomes(job) == ["failed"]
    assert "call_the_api" in job.info().error.traceback


def test_a_job_that_blocks_the_loop_runs_once_although_a_neighbour_times_out_meanwhile(fleet):
    fleet.start()
    blocker = fleet.tasks.block_the_loop_beside_a_neighbour.enqueue(STOP_PATIENCE + 1.5)
    fleet.wait_for("start")
    neighbour = fleet.tasks.time_out.enqueue()
    blocker.result(PATIENCE)
    assert (outcomes(blocker), len(fleet.events("start"))) == (["succeeded"], 1)
    with pytest.raises(JobFailed, match="JobTimeout"):
        neighbour.result(PATIENCE)


def skip_to_the_next_job(app):
    """Jobs that were lost together come back many seconds apart, which is too long to sit through."""
    for info in sorted(app.jobs.list(state="scheduled"), key=lambda info: info.run_at)[:1]:
        app.job(info.id).reschedule(run_at=datetime.now(UTC))


def test_a_poison_job_that_kills_the_whole_worker_does_not_get_its_neighbours_failed(fleet):
    fleet.start("--queue", "none")  # ends the dead workers' leases without waiting out one of its own
    neighbours = [fleet.tasks.nap.enqueue(0.8) for _ in range(2)]
    poison = fleet.tasks.kill_the_worker.enqueue()
    worker = None

    def all_have_ended():
        nonlocal worker
        if not (worker and worker.running):
            worker = fleet.launch(lease=1)
        counts = fleet.app.jobs.counts()
        if counts["scheduled"] and not (counts["ready"] or counts["running"]):
            skip_to_the_next_job(fleet.app)
        return counts["succeeded"] + counts["failed"] == 3

    until(all_have_ended, 100)
    assert (poison.info().state, poison.info().error.type) == ("failed", "WorkerLost")
    for job in neighbours:
        assert (job.info().state, job.info().attempt) == ("succeeded", 1)
        assert outcomes(job).count("lost") >= 2
