"""Processes that die lose no job, and a job that kills its process takes no other with it."""

import os
import signal

import pytest

from fairlane import JobFailed
from tests.fleet import PATIENCE, is_gone, outcomes
from tests.waiting import until


def test_killing_an_executor_loses_no_job_and_costs_no_attempt(fleet):
    worker = fleet.start()
    jobs = [fleet.tasks.hold.enqueue("gate"), fleet.tasks.ahold.enqueue("gate")]
    executor = fleet.wait_for("start", count=2).pid
    os.kill(executor, signal.SIGKILL)
    fleet.wait_for("start", count=4)
    fleet.open("gate")
    for job in jobs:
        assert job.result(PATIENCE) != executor
        assert (outcomes(job), job.info().attempt) == (["lost", "succeeded"], 1)
    assert f"Executor {executor} was killed by SIGKILL" in worker.log


def test_killing_a_whole_worker_loses_no_job_and_costs_no_attempt(fleet):
    doomed = fleet.start("--threads", 2)
    held = [task.enqueue("gate") for task in (fleet.tasks.hold, fleet.tasks.ahold)]
    fleet.wait_for("start", count=2)
    quick = fleet.app.enqueue_many(fleet.tasks.echo.bind(n) for n in range(300))
    fleet.wait_for("echo", count=20)
    doomed.kill()
    until(lambda: is_gone(fleet.events("start")[0].pid))
    fleet.open("gate")
    assert fleet.launch("--burst").wait() == 0
    assert [job.result(0) for job in quick] == list(range(300))
    for job in held:
        assert (outcomes(job), job.info().attempt) == (["lost", "succeeded"], 1)


def test_executors_and_their_children_die_with_the_supervisor(fleet):
    worker = fleet.start()
    fleet.tasks.hold_with_child.enqueue("never")
    fleet.tasks.isolated_with_child.enqueue("never")
    fleet.wait_for("start", count=2)
    fleet.tasks.hog_the_gil.enqueue(3 * PATIENCE)
    fleet.wait_for("start", count=3)
    family = [process.pid for process in worker.descendants()]
    assert len(family) >= 4
    worker.kill()
    until(lambda: all(map(is_gone, family)))


@pytest.mark.parametrize(
    ("how", "error", "cause"),
    [
        ("segfault", "WorkerLost", "SIGSEGV"),
        ("os._exit", "WorkerLost", "status 3"),
        ("sys.exit", "SystemExit", "3"),
    ],
)
def test_a_job_that_ends_its_process_fails_alone(fleet, how, error, cause):
    calls = [fleet.tasks.misbehave.bind(how if n == 150 else "fine") for n in range(200)]
    jobs = fleet.app.enqueue_many(calls)
    culprit = jobs.pop(150)
    assert fleet.launch("--burst", "--threads", 2).wait(2 * PATIENCE) == 0
    failure = culprit.info().error
    assert (culprit.info().state, failure.type) == ("failed", error)
    assert cause in failure.message
    assert {(job.info().state, job.info().attempt) for job in jobs} == {("succeeded", 1)}


def test_a_coroutine_that_calls_sys_exit_leaves_its_neighbours_running(fleet):
    fleet.start()
    neighbour = fleet.tasks.ahold.enqueue("gate")
    fleet.wait_for("start")
    with pytest.raises(JobFailed, match="SystemExit"):
        fleet.tasks.aexit.enqueue().result(PATIENCE)
    fleet.open("gate")
    neighbour.result(PATIENCE)
    assert outcomes(neighbour) == ["succeeded"]


def test_a_poison_job_fails_after_three_crashes_alone_and_its_neighbour_goes_free(fleet):
    fleet.start()
    neighbour = fleet.tasks.hold.enqueue("gate")
    fleet.wait_for("start")
    poison = fleet.tasks.misbehave.enqueue("os._exit")
    with pytest.raises(JobFailed, match=r"WorkerLost.*lost 5 times"):
        poison.result(2 * PATIENCE)
    fleet.open("gate")
    neighbour.result(PATIENCE)
    assert len(fleet.events("os._exit")) == 5
    assert neighbour.info().attempt == 1
    assert outcomes(neighbour).count("lost") in (1, 2)


@pytest.mark.parametrize("loss", ["executor killed", "worker killed", "worker shut down"])
def test_an_at_most_once_job_that_is_cut_short_is_lost_and_never_started_again(fleet, loss):
    worker = fleet.start("--grace", 0)
    job = fleet.tasks.at_most_once.enqueue("never")
    executor = fleet.wait_for("start").pid
    if loss == "executor killed":
        os.kill(executor, signal.SIGKILL)
    elif loss == "worker killed":
        worker.kill()
        fleet.start()
    else:
        assert worker.stop() == 0
    with pytest.raises(JobFailed, match=r"WorkerLost.*at_most_once"):
        job.result(PATIENCE)
    assert len(fleet.events("start")) == 1
