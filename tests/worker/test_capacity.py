"""A worker runs as many jobs as it was told to, and takes no more than it can start."""

from collections import Counter

import pytest

from fairlane import JobFailed
from tests.fleet import PATIENCE, is_gone, outcomes
from tests.waiting import until


def test_each_process_runs_as_many_jobs_as_it_has_threads_and_coroutines(fleet):
    sync = fleet.app.enqueue_many(fleet.tasks.hold.bind("gate") for _ in range(10))
    coroutines = fleet.app.enqueue_many(fleet.tasks.ahold.bind("gate") for _ in range(10))
    worker = fleet.start("--processes", 2, "--threads", 2, "--coroutines", 3, "--burst")
    fleet.wait_for("start", count=10)
    for jobs, slots in ((sync, 2), (coroutines, 3)):
        by_process = Counter(event.pid for job in jobs for event in fleet.events("start", job))
        assert list(by_process.values()) == [slots, slots]
    assert fleet.app.jobs.counts()["ready"] == 10
    fleet.open("gate")
    assert worker.wait() == 0
    assert (fleet.most_at_once(), fleet.app.jobs.counts()["succeeded"]) == (10, 20)


def test_jobs_in_their_own_process_count_against_the_threads(fleet):
    tasks = fleet.tasks
    worker = fleet.start("--threads", 2)
    kinds = [tasks.hold, tasks.isolated, tasks.at_most_once, tasks.hold.using(timeout=600)]
    jobs = fleet.app.enqueue_many(task.bind(f"{n}") for n, task in enumerate(kinds * 2))
    gates = {job.id: f"{n}" for n, job in enumerate(jobs)}
    for ended in range(len(jobs)):
        fleet.wait_for("start", count=min(ended + 2, len(jobs)))
        assert len(worker.descendants()) <= 3
        fleet.open(gates[fleet.events("start")[ended].job])
    for job in jobs:
        job.result(PATIENCE)
    assert fleet.most_at_once() == 2


def test_short_jobs_do_not_wait_behind_a_long_one_while_another_worker_is_idle(fleet):
    hold = fleet.tasks.hold
    fleet.open("open")
    # Having seen only quick jobs of this task, the first worker takes many at once.
    calls = [hold.bind("never" if n == 300 else "open") for n in range(400)]
    long = fleet.app.enqueue_many(calls)[300]
    fleet.start("--threads", 1)
    fleet.wait_for("start", long)
    fleet.start("--threads", 1)
    until(lambda: fleet.app.jobs.counts()["succeeded"] == 399)
    assert long.info().state == "running"
    assert len(fleet.events("start")) == 400


def test_coroutines_do_not_wait_behind_a_blocked_loop_while_another_worker_is_idle(fleet):
    fleet.open("open")
    fleet.start()
    fleet.tasks.block_the_loop.enqueue("never")
    fleet.wait_for("start")
    jobs = fleet.app.enqueue_many(fleet.tasks.ahold.bind("open") for _ in range(20))
    until(lambda: fleet.app.jobs.counts()["running"] > 1)
    fleet.start()
    for job in jobs:
        job.result(PATIENCE)
        assert outcomes(job) == ["succeeded"]


def test_an_executor_over_max_memory_finishes_its_jobs_and_is_replaced(fleet):
    worker = fleet.start("--max-memory", 150)
    neighbour = fleet.tasks.hold.enqueue("gate")
    fleet.wait_for("start")
    swollen = fleet.tasks.leak.enqueue(150).result(PATIENCE)
    assert fleet.tasks.leak.enqueue(0).result(PATIENCE) != swollen
    fleet.open("gate")
    assert neighbour.result(PATIENCE) == swollen
    until(lambda: is_gone(swollen))
    assert outcomes(neighbour) == ["succeeded"]
    assert f"Executor {swollen} uses" in worker.log


@pytest.mark.parametrize("store_kind", ["sqlite"])
def test_a_job_that_keeps_taking_twice_max_memory_fails_saying_so(fleet):
    fleet.start("--max-memory", 80)
    with pytest.raises(JobFailed, match="over twice max_memory"):
        fleet.tasks.leak.enqueue(160, "never").result(2 * PATIENCE)
