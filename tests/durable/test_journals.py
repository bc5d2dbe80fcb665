"""A journal lasts as long as its job can use it."""

from fairlane import current
from tests.workflows.records import kinds_left, pass_days


def busy(kit):
    def busy() -> int:
        ctx = current()
        ctx.emit(ctx.step("one", kit.number, 1))
        return sum(ctx.gather("parts", [kit.fan([2, 3]), kit.number.bind(4)])) + ctx.receive(
            "go", timeout=10**7
        )

    return busy


def test_a_waiting_job_keeps_its_journal_and_children_and_a_finished_one_leaves_nothing(app, store, kit, run):
    job = run(busy(kit))
    pass_days(store, 3)
    job.signal("go", 10, idempotency_key="k")
    app.run(burst=True)
    assert (job.result(0), sorted(kit.ran)) == (19, [1, 2, 3, 4])
    pass_days(store, 3)
    assert (kinds_left(store), list(app.jobs.list())) == (set(), [])


def test_a_deleted_job_leaves_nothing(app, store, kit, run):
    run(busy(kit)).delete()
    pass_days(store, 1)
    assert (kinds_left(store), list(app.jobs.list())) == (set(), [])


def test_a_cancelled_parent_that_its_workflow_keeps_still_has_its_children(app, store, kit):
    kit.broken.add(9)
    parent = app.task(busy(kit), name="parent")
    flow = app.enqueue_workflow(kit.total.bind([parent.bind().output, kit.number.bind(9).output]))
    app.run(burst=True)
    (job := app.job(flow.info().nodes[0].id)).cancel()
    pass_days(store, 3)
    kit.broken.clear()
    flow.retry()
    job.signal("go", 10)
    app.run(burst=True)
    assert flow.result(0) == 28
