"""Random graphs of durable jobs on real workers, with failures, cancellations, retries and kills."""

import random

from tests.fleet import outcomes
from tests.waiting import until
from tests.workflows.graphs import check_at_rest, random_workflow, working_nodes

KINDS = ["plain"] * 4 + ["sleeps", "gathers", "flaky"] * 2 + ["broken"]


def wait_for_rest(app):
    def is_at_rest():
        counts = app.jobs.counts()
        return not any(counts[state] for state in ("scheduled", "ready", "running", "waiting"))

    until(is_at_rest, 60)


def test_graphs_end_no_node_starts_early_and_no_finished_step_runs_again(fleet):
    app, tasks, chance = fleet.app, fleet.tasks, random.Random(5)

    def enqueue(graph):
        def bind(*arguments):
            return tasks.node.bind(graph, chance.choice(KINDS), *arguments)

        return random_workflow(app, chance, bind, tasks.handler, 12)

    workers = [worker.wait_until_ready() for worker in [fleet.launch("--threads", 4) for _ in range(3)]]
    flows = []
    for victim in workers[:2]:
        flows += [enqueue(len(flows) + number) for number in range(10)]
        for _ in range(8):
            fleet.wait_for("step", count=len(fleet.events("step")) + 1)
            flow = chance.choice(flows)
            job = app.job(chance.choice(working_nodes(flow)).id)
            chance.choice([job.cancel, job.cancel, job.retry, flow.retry, flow.cancel])()
            flows.append(enqueue(len(flows)))
        seen = len(fleet.events("step"))
        flows.append(enqueue(len(flows)))
        until(lambda victim=victim, seen=seen: any(map(victim.ran, fleet.events("step")[seen:])))
        victim.kill()
    wait_for_rest(app)
    for flow in flows:
        check_at_rest(flow)
    assert {flow.info().state for flow in flows} == {"succeeded", "failed", "cancelled"}

    fleet.open("mended")
    for flow in flows:
        flow.retry()
    assert [flow.result(60) for flow in flows] == [11] * len(flows)
    wait_for_rest(app)
    assert any("lost" in outcomes(app.job(info.id)) for info in app.jobs.list(task="node"))

    ended, kept = set(), set()
    for event in fleet.events():
        data = event.data
        if event.what == "start":
            assert {(data["graph"], each) for each in data["needs"]} <= ended
            assert all(expected == value for expected, value in data["inputs"])
        elif event.what == "end":
            ended.add((data["graph"], data["number"]))
        elif event.what == "kept":
            kept.add((event.job, data["name"]))
        else:
            assert (event.job, data["name"]) not in kept
