"""Graphs come out the same when the first reply to every commit is lost."""

import pytest

from fairlane import first
from tests.engine.test_lost_replies import lost  # noqa: F401 - it is an autouse fixture


@pytest.mark.usefixtures("small_pages")
def test_each_job_of_a_staged_graph_runs_once(app, kit):
    root = kit.total.bind(first(1, of=[kit.fan(range(10))]))
    flow = app.enqueue_workflow(root, on_success=kit.note.bind(root.output))
    app.run(burst=True)
    assert (flow.result(0), sorted(kit.ran), kit.notes) == (45, list(range(10)), [45])


def test_a_cancellation_and_a_retry_have_reached_the_end_when_they_return(app, kit):
    flow = app.enqueue_workflow(kit.chain(500))
    assert app.job(flow.info().nodes[0].id).cancel()
    assert flow.info().state == "cancelled"
    assert flow.retry()
    assert flow.info().state == "running"
