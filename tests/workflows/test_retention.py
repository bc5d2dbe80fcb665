"""A graph is kept for as long as it could go on or be retried, and then leaves nothing."""

from contextlib import closing

import pytest

from fairlane import App, WorkflowNotFound, first
from tests.waiting import until
from tests.workflows.records import kinds_left, pass_days


def test_a_worker_clears_all_of_a_finished_workflow(app, url, namespace, store, kit):
    members = [kit.fan([1, 2]), kit.number.using(delay=3600).bind(3)]
    flow = app.enqueue_workflow(kit.total.bind(first(1, of=members)), cleanup=kit.note.bind())
    app.run(burst=True)
    assert kinds_left(store) == {"workflow", "gate"}
    with closing(App(url, namespace=namespace, retention=0)) as cleaner:
        cleaner.task(lambda: None, name="other")
        with cleaner.worker():
            until(lambda: not kinds_left(store) and not any(app.jobs.counts().values()))
    with pytest.raises(WorkflowNotFound):
        flow.info()


def test_unfinished_and_failed_workflows_keep_their_results_past_the_retention(app, store, kit):
    kit.broken.add(2)
    failed = app.enqueue_workflow(kit.fan([1, 2]))
    waiting = app.enqueue_workflow(kit.fan([3]).after(kit.note.using(delay=3600).bind()))
    app.run(burst=True)
    pass_days(store, 4)
    kit.broken.clear()
    failed.retry()
    app.job(waiting.info().nodes[1].id).reschedule(delay=0)
    app.run(burst=True)
    assert (failed.result(0), waiting.result(0)) == (3, 3)
    assert sorted(kit.ran) == [1, 2, 2, 3]


def test_a_cancelled_workflow_goes_and_so_does_one_whose_failed_job_is_deleted(app, store, kit):
    kit.broken.add(2)
    app.enqueue_workflow(kit.fan([5, 6])).cancel()
    app.enqueue_workflow(kit.fan([1, 2]))
    app.run(burst=True)
    app.jobs.delete(state="failed")
    pass_days(store, 1)
    assert (kinds_left(store), list(app.jobs.list())) == (set(), [])
