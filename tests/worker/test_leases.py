"""A lease lasts as long as its worker is well, and no longer."""

from tests.fleet import LEASE, PATIENCE, is_gone, outcomes
from tests.waiting import until


def test_healthy_jobs_that_outlast_the_lease_hog_the_gil_or_block_the_loop_run_once(fleet):
    tasks = fleet.tasks
    workers = [fleet.launch("--queue", queue) for queue in ("default", "gil")]
    for worker in workers:
        worker.wait_until_ready()
    jobs = [tasks.hold.enqueue("gate"), tasks.block_the_loop.enqueue("gate")]
    fleet.wait_for("start", count=2)
    hog = tasks.hog_the_gil.using(queue="gil").enqueue(3 * LEASE)
    hog.result(PATIENCE)
    fleet.open("gate")
    for job in [*jobs, hog]:
        job.result(PATIENCE)
        assert outcomes(job) == ["succeeded"]
    assert len(fleet.events("start")) == 3


def test_a_stalled_workers_late_result_is_refused_and_it_carries_on_under_a_new_lease(fleet):
    stalled = fleet.start()
    job = fleet.tasks.hold.enqueue("gate")
    first = fleet.wait_for("start")
    stalled.freeze()
    fleet.open("gate")
    fleet.wait_for("end")

    rescuer = fleet.start()
    result = job.result(PATIENCE)
    assert result != first.pid
    assert rescuer.stop() == 0

    stalled.thaw()
    stalled.wait_for_log("refused the outcomes of 1 job")
    assert fleet.tasks.echo.enqueue(7).result(PATIENCE) == 7
    assert (job.result(0), outcomes(job)) == (result, ["lost", "succeeded"])


def test_a_worker_that_finds_its_lease_ended_stops_the_jobs_that_now_run_elsewhere(fleet):
    stalled = fleet.start()
    job = fleet.tasks.hold.enqueue("gate")
    first = fleet.wait_for("start")
    stalled.freeze()
    fleet.start()
    second = fleet.wait_for("start", count=2)

    stalled.thaw()
    until(lambda: is_gone(first.pid))
    fleet.open("gate")
    assert job.result(PATIENCE) == second.pid
    assert [event.pid for event in fleet.events("end")] == [second.pid]
