"""Workflows that go well: data flow, order, handlers and what each node keeps of an ordinary job."""

import asyncio
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from fairlane import Arg, Priority, Quota, ResultTimeout, Retry, current, first
from tests.holding import Holder
from tests.waiting import until


@dataclass
class Price:
    amount: Decimal


def test_outputs_arrive_typed_inside_lists_tuples_and_dicts(app):
    @app.task
    def price(text: str) -> Price:
        return Price(Decimal(text))

    @app.task
    def collect(one: Price, pair: tuple[Price, int], *, nested: dict[str, list[Price]]) -> str:
        return repr([one.amount, pair[0].amount, pair[1], [each.amount for each in nested["k"]]])

    a, b = price.bind("1.10"), price.bind("2")
    flow = app.enqueue_workflow(
        collect.bind(a.output, (b.output, 7), nested={"k": [a.output, Price(Decimal(3))]})
    )
    app.run(burst=True)
    assert flow.result(0) == "[Decimal('1.10'), Decimal('2'), 7, [Decimal('1.10'), Decimal('3')]]"
    assert app.jobs.counts()["succeeded"] == 3


def test_a_job_waits_for_all_that_it_comes_after(app, kit):
    holder = Holder(app)
    hold = holder.task()
    flow = app.enqueue_workflow(kit.note.bind("last").after(hold.bind("a"), [hold.bind("b")]))
    last = app.job(flow.info().nodes[-1].id)
    with app.worker():
        holder.release("a")
        until(lambda: flow.info().counts()["succeeded"] == 1)
        assert (last.info().state, last.explain().reason) == ("waiting", "dependencies")
        with pytest.raises(ResultTimeout, match=f"Workflow {flow.id} is still running"):
            flow.result(0)
        holder.release("b")
        assert flow.result(30) is None
    assert kit.notes == ["last"]


def test_an_empty_fan_out_completes(app, kit):
    flow = app.enqueue_workflow(kit.fan([]).after([]))
    app.run(burst=True)
    assert flow.result(0) == 0


def test_on_success_runs_once_ahead_of_the_backlog_and_cleanup_never(app, kit):
    root, backlog = kit.fan([1, 2]), app.enqueue_many(kit.note.bind("old") for _ in range(3))
    app.tasks.pause("note")
    flow = app.enqueue_workflow(root, on_success=kit.note.bind(root.output), cleanup=kit.note.bind("tidy"))
    app.run(burst=True)
    app.tasks.resume("note")
    app.run(burst=True, threads=1)
    assert kit.notes == [3] + ["old"] * len(backlog)
    assert (flow.cancel(), flow.retry()) == (False, False)
    assert app.jobs.counts()["waiting"] == 0


def test_first_gives_results_in_finishing_order_and_cancels_what_serves_nothing_else(app, kit):
    late = kit.number.using(delay=3600)
    shared, slow = late.bind(5), kit.number.bind(2).after(quick := kit.number.bind(1))
    members = [slow, kit.number.bind(late.bind(4).output), shared, quick]
    flow = app.enqueue_workflow(kit.note.bind(first(2, of=members)))
    other = app.enqueue_workflow(kit.note.bind().after(first(1, of=[shared, quick]), shared))
    app.run(burst=True)
    assert kit.notes == [[1, 2]]
    assert (flow.info().state, flow.info().counts()["cancelled"]) == ("succeeded", 3)
    assert other.info().counts()["scheduled"] == 1


def test_first_can_leave_the_rest_to_run(app, kit):
    members = [kit.number.using(delay=3600).bind(1), kit.number.bind(2)]
    flow = app.enqueue_workflow(kit.listed.bind(first(1, of=members, cancel_rest=False)))
    app.run(burst=True)
    assert flow.result(0) == [2]
    assert flow.info().counts()["scheduled"] == 1


def test_first_stops_a_running_loser(app, kit):
    began, stopped = threading.Event(), threading.Event()

    @app.task
    def race(wins: bool) -> int:
        if not wins:
            began.set()
            until(lambda: current().cancelled)
            stopped.set()
        return int(began.wait(30))

    flow = app.enqueue_workflow(kit.total.bind(first(1, of=[race.bind(False), race.bind(True)])))
    with app.worker():
        assert flow.result(30) == 1
        assert stopped.wait(30)


def test_each_node_has_its_own_retries_group_priority_and_delay(app, kit):
    @app.task
    def flaky() -> int:
        return 1 // (current().attempt - 1)

    source = flaky.using(retry=Retry(attempts=2, backoff=0), group="acme").bind()
    flow = app.enqueue_workflow(kit.number.using(priority=Priority.HIGH, delay=3600).bind(source.output))
    app.run(burst=True)
    one, two = (app.job(node.id) for node in flow.info().nodes)
    assert (one.info().attempt, one.info().group) == (2, "acme")
    assert (two.info().state, two.info().priority, two.info().group) == ("scheduled", 50, "default")
    assert two.explain().until >= one.info().finished_at + timedelta(seconds=3599)
    two.reschedule(run_at=datetime.now(UTC))
    app.run(burst=True)
    assert flow.result(0) == 1


def test_a_limit_holds_for_a_key_that_is_another_jobs_output(app, kit):
    holder = Holder(app)
    hold = holder.task(limits=[Quota("account", concurrency=1, per=Arg("account"))])

    @app.task
    def account(name: str) -> str:
        return name

    calls = [hold.bind(f"{key}{n}", account.bind(key).output) for key in "ab" for n in range(2)]
    flow = app.enqueue_workflow(kit.note.bind().after(calls))
    with app.worker():
        until(lambda: flow.info().counts()["succeeded"] == 4)
        assert [name[0] for name in holder.running(2)] == ["a", "b"]
        holder.release_all()
        flow.result(30)


def test_info_gives_the_graph_and_writes_it_as_mermaid(app, kit):
    odd = app.task(lambda: 1, name='say "hi" <b>')
    root = kit.total.bind(first(1, of=[odd.bind()]))
    info = app.enqueue_workflow(root, on_success=kit.note.bind(), cleanup=kit.note.bind()).info()
    ids = [node.id for node in info.nodes]
    assert (info.name, info.state, info.jobs, info.finished_at) == ("total", "running", 4, None)
    assert [(node.role, node.state, list(map(ids.index, node.inputs))) for node in info.nodes] == [
        ("job", "ready", []),
        ("result", "waiting", [4]),
        ("on_success", "waiting", [1]),
        ("cleanup", "waiting", [1]),
        ("join", "waiting", [0]),
    ]
    lines = [line.strip() for line in info.mermaid().splitlines()]
    assert lines[:2] == ["flowchart LR", 'n0["say #34;hi#34; #60;b#62;<br>ready"]:::ready']
    assert {"n0 --> n4", "n4 --> n1", "n1 --> n2", "n1 -.-> n3"} <= set(lines)


def test_workflows_are_listed_newest_first_and_found_by_any_of_their_jobs(app, kit):
    ids = [app.enqueue_workflow(kit.fan([1])).id for _ in range(3)]
    assert [each.id for each in app.workflows.list()] == ids[::-1]
    assert [each.id for each in app.workflows.list(after=ids[1])] == ids[:1]
    assert app.workflow(app.workflow(ids[0]).info().nodes[0].id).id == ids[0]


def test_each_tick_of_a_schedule_starts_a_workflow_of_its_own(app, kit):
    root = kit.fan([1, 2])
    app.schedules.set("sum", root, every=3600, overlap="allow", on_success=kit.note.bind(root.output))
    jobs = [app.schedules.trigger("sum") for _ in range(2)]
    app.run(burst=True)
    assert [app.workflow(job.id).result(0) for job in jobs] == kit.notes == [3, 3]
    assert len(list(app.workflows.list())) == 2


def test_every_call_has_an_async_twin(app, kit):
    async def main():
        flow = await app.aenqueue_workflow(kit.fan([1, 2]))
        assert [await flow.acancel(), await flow.aretry()] == [True, True]
        async with app.worker():
            assert await (await app.aworkflow(flow.id)).aresult(30) == 3
        assert [each.state async for each in app.workflows.alist()] == [(await flow.ainfo()).state]

    asyncio.run(main())
