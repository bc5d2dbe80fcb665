"""A signal stops a worker without losing work or costing an attempt."""

import os
from signal import SIGINT, SIGTERM

import pytest

from tests.fleet import is_gone, outcomes

FOREVER = 600


@pytest.mark.parametrize(
    ("number", "group"), [(SIGTERM, False), (SIGINT, True)], ids=["SIGTERM", "SIGINT to the group"]
)
def test_a_signal_stops_the_taking_and_lets_running_jobs_finish(fleet, number, group):
    tasks = fleet.tasks
    worker = fleet.start("--grace", FOREVER)
    running = [task.enqueue("gate") for task in (tasks.hold, tasks.ahold, tasks.isolated_with_child)]
    fleet.wait_for("start", count=3)
    family = worker.descendants()
    worker.signal(number, group=group)
    worker.wait_for_log("Stopping")
    late = tasks.echo.enqueue(1)
    fleet.open("gate")
    assert worker.wait() == 0
    assert [outcomes(job) for job in running] == [["succeeded"]] * 3
    assert (late.info().state, outcomes(late)) == ("ready", [])
    assert all(is_gone(process.pid) for process in family)
    assert "Traceback" not in worker.log


@pytest.mark.parametrize(
    ("grace", "signals"),
    [(0.2, [SIGTERM]), (FOREVER, [SIGINT, SIGTERM])],
    ids=["grace over", "second signal"],
)
def test_unfinished_jobs_are_handed_back_at_no_cost_in_attempts(fleet, grace, signals):
    tasks = fleet.tasks
    worker = fleet.start("--grace", grace, lease=FOREVER)
    jobs = [task.enqueue("never") for task in (tasks.hold, tasks.ahold, tasks.isolated_with_child)]
    jobs += [tasks.ignore_cancellation.enqueue(), tasks.watch_for_cancellation.enqueue()]
    fleet.wait_for("start", count=len(jobs))
    family = worker.descendants()
    for number in signals:
        worker.signal(number, group=True)
        worker.wait_for_log("Stopping")
    assert worker.wait() == 0
    for job in jobs:
        assert (job.info().state, job.info().attempt, outcomes(job)) == ("ready", 0, ["interrupted"])
    assert all(is_gone(process.pid) for process in family)


def test_a_worker_with_no_executor_process_hands_back_jobs_that_it_cannot_stop(fleet):
    worker = fleet.start("--processes", 0, "--grace", 0, lease=FOREVER)
    jobs = [fleet.tasks.hold.enqueue("never"), fleet.tasks.block_the_loop.enqueue("never")]
    assert fleet.wait_for("start", count=2).pid == worker.pid
    assert worker.stop() == 0
    assert [(job.info().state, job.info().attempt) for job in jobs] == [("ready", 0)] * 2


def test_a_signal_in_the_middle_of_a_backlog_leaves_no_job_running_and_repeats_none(fleet):
    fleet.app.enqueue_many(fleet.tasks.echo.bind(n) for n in range(5000))
    worker = fleet.start(lease=FOREVER)
    fleet.wait_for("echo")
    assert worker.stop() == 0
    counts = fleet.app.jobs.counts()
    assert counts["succeeded"] == len(fleet.events("echo"))
    assert counts["succeeded"] + counts["ready"] == 5000


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_service_manager_that_signals_every_process_does_not_cut_jobs_short(fleet):
    worker = fleet.start("--grace", FOREVER)
    job = fleet.tasks.hold.enqueue("gate")
    fleet.wait_for("start")
    for process in worker.descendants():
        process.send_signal(SIGTERM)
    worker.signal(SIGTERM)
    worker.wait_for_log("Stopping")
    fleet.open("gate")
    assert worker.wait() == 0
    assert outcomes(job) == ["succeeded"]


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize("slow_in", ["supervisor", "executor"])
def test_a_signal_stops_a_worker_that_is_still_importing_the_app(fleet, slow_in):
    source = f"""
import os
from tests.journal import note, wait
from tests.worker.tasks import app

if (os.getppid() == int(os.environ["TEST_PID"])) == {slow_in == "supervisor"}:
    note("importing")
    wait("never")
"""
    fleet.write("slow.py", source)
    worker = fleet.launch(app="slow", TEST_PID=str(os.getpid()))
    importer = fleet.wait_for("importing").pid
    assert worker.stop() == 0
    assert is_gone(importer)
    assert "Traceback" not in worker.log
