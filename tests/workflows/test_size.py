"""Graphs that are too long to recurse over, or too large for one commit."""

import time

import pytest

from fairlane import JobFailed, StoreUnavailable, first
from fairlane.engine import staging
from tests.waiting import until


def test_a_failure_reaches_the_end_of_a_chain_of_ten_thousand(app, kit):
    kit.broken.add(1)
    flow = app.enqueue_workflow(kit.chain(10_000), cleanup=kit.note.bind("tidy"))
    nodes = flow.info().nodes
    assert [node.inputs for node in nodes] == [[], *([node.id] for node in nodes[:-1])]
    app.run(burst=True)
    with pytest.raises(JobFailed, match=nodes[0].id):
        flow.result(0)
    assert (app.jobs.counts()["cancelled"], kit.notes) == (9_999, ["tidy"])


def test_a_staged_fan_out_and_fan_in_on_two_workers_keeps_its_order(app, kit):
    zero = kit.number.bind(0)
    root = kit.listed.bind([kit.number.bind(value).after(zero).output for value in range(1, 5_500)])
    with app.worker(), app.worker():
        assert app.enqueue_workflow(root).result(60) == list(range(1, 5_500))
    assert sorted(kit.ran) == list(range(5_500))


@pytest.mark.usefixtures("small_pages")
def test_a_worker_publishes_the_graph_of_a_producer_that_died_halfway(app, kit, monkeypatch):
    publish, published = staging._publish, []

    def die_after_two(*args):
        if len(published) == 2:
            raise StoreUnavailable("gone")
        published.append(publish(*args))

    with monkeypatch.context() as patch:
        patch.setattr(staging, "HELPED_AFTER", 0)
        patch.setattr(staging, "_publish", die_after_two)
        flow = app.enqueue_workflow(kit.total.bind([kit.fan(range(20)).output, kit.chain(10).output]))
    assert sum(app.jobs.counts().values()) < 32
    app.run(burst=True)
    assert flow.result(0) == 191


@pytest.mark.parametrize("by", ["cancel", "first"])
def test_cancelling_overtakes_a_worker_that_is_draining_the_graph(app, kit, by):
    brief = app.task(lambda: time.sleep(0.01), name="brief")
    calls = [brief.bind() for _ in range(3000)]
    flow = app.enqueue_workflow(kit.note.bind().after(calls if by == "cancel" else first(1, of=calls)))
    with app.worker(threads=4):
        until(lambda: app.jobs.counts()["succeeded"])
        if by == "cancel":
            flow.cancel()
        until(lambda: not app.jobs.counts()["ready"])
    assert app.jobs.counts()["cancelled"] > 1000
