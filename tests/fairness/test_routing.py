"""Which worker runs what: pauses, pinned groups and capabilities."""

import time
from statistics import median

from tests.fairness.runs import enqueue, runs, start_workers, wait_for_more
from tests.fleet import PATIENCE, outcomes
from tests.waiting import until

TWO_THREADS = ("--threads", 2)


def groups_run_by(fleet, worker, since=0):
    return {run.data["group"] for run in runs(fleet) if run.start > since and worker.ran(run.event)}


def test_every_worker_obeys_a_pause_of_a_queue_a_task_or_a_group_within_a_second(fleet):
    app, work, chore = fleet.app, fleet.tasks.work, fleet.tasks.chore
    switches = [(app.queues, "mail"), (app.tasks, chore.name), (app.groups, "by group")]
    enqueue(fleet, 1000, work, 0.05, group="by queue", queue="mail")
    enqueue(fleet, 1000, chore, 0.05, group="by task")
    enqueue(fleet, 1000, work, 0.05, group="by group")
    enqueue(fleet, 3000, work, 0.05, group="bystander")
    workers = start_workers(fleet, TWO_THREADS, TWO_THREADS)
    until(lambda: all(len(groups_run_by(fleet, worker)) == 4 for worker in workers))

    for switch, name in switches:
        switch.pause(name)
    due = time.monotonic() + 1
    workers.append(latecomer := fleet.start(*TWO_THREADS))
    until(lambda: all(groups_run_by(fleet, worker, due + 0.5) for worker in workers))
    assert [groups_run_by(fleet, worker, due) for worker in workers] == [{"bystander"}] * 3
    assert groups_run_by(fleet, latecomer) == {"bystander"}

    for switch, name in switches:
        switch.resume(name)
    until(lambda: all(len(groups_run_by(fleet, worker, due)) == 4 for worker in workers))


def test_a_pinned_worker_runs_only_its_group_which_general_workers_serve_too(fleet):
    pinned, general = start_workers(fleet, (*TWO_THREADS, "--group", "vip"), TWO_THREADS)
    enqueue(fleet, 1000, fleet.tasks.work, 0.05, group="vip/other")
    for job in enqueue(fleet, 50, fleet.tasks.work, 0.05, group="vip"):
        job.result(PATIENCE)
    wait_for_more(fleet, 10)  # the pinned worker is idle now, beside a backlog
    assert groups_run_by(fleet, pinned) == {"vip"}
    assert groups_run_by(fleet, general) == {"vip", "vip/other"}


def test_jobs_go_straight_to_a_worker_that_has_all_they_require_and_hold_up_no_others(fleet):
    needy = fleet.tasks.work.using(requires={"gpu", "ssd"})
    early = needy.enqueue(0)
    start_workers(fleet, (), ("--capability", "gpu"))
    for job in enqueue(fleet, 20, fleet.tasks.chore, 0):
        job.result(PATIENCE)
    assert early.explain().reason == "no_worker"

    capable = fleet.start("--capability", "gpu", "--capability", "ssd", "--capability", "arm")
    early.result(PATIENCE)
    delays = []
    for _ in range(9):
        job = needy.enqueue(0)
        enqueued = time.monotonic()
        delays.append(fleet.wait_for("start", job).at - enqueued)
        job.result(PATIENCE)
        assert outcomes(job) == ["succeeded"]
    assert [capable.ran(run.event) for run in runs(fleet, kind="work")] == [True] * 10
    assert median(delays) < 0.25
