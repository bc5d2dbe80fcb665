"""Failures, cancellations and retries, and what they do to the rest of a graph."""

from datetime import UTC, datetime

import pytest

from fairlane import JobCancelled, JobFailed, first
from fairlane.engine import debts, expire, graph_view


def jobs_of(app, flow):
    return [app.job(node.id) for node in flow.info().nodes if node.role != "join"]


def test_a_failure_cancels_what_depends_on_it_and_other_branches_go_on(app, kit):
    kit.broken.add(1)
    root = kit.total.bind([kit.chain(2).output, kit.number.bind(kit.number.bind(7).output).output])
    flow = app.enqueue_workflow(root, on_success=kit.note.bind("done"), cleanup=kit.note.bind("tidy"))
    app.run(burst=True)
    culprit, dependant, *_ = jobs_of(app, flow)
    with pytest.raises(JobFailed, match="1 is broken") as raised:
        flow.result(0)
    assert raised.value.job_id == culprit.id
    with pytest.raises(JobCancelled, match=rf"{culprit.id} \(number\) failed: Fail: 1 is broken"):
        dependant.result(0)
    assert (flow.info().state, flow.info().error.message) == ("failed", "1 is broken")
    assert (sorted(kit.ran), kit.notes) == ([1, 7, 7], ["tidy"])


def test_retry_reruns_only_what_did_not_succeed_and_cleanup_runs_once(app, kit):
    kit.broken.add(2)
    flow = app.enqueue_workflow(
        kit.fan([1, 2, 3]), on_success=kit.note.bind("done"), cleanup=kit.note.bind("tidy")
    )
    for _ in range(2):
        app.run(burst=True)
        assert flow.retry()
        assert flow.info().state == "running"
    kit.broken.clear()
    app.run(burst=True)
    assert flow.result(0) == 6
    assert (sorted(kit.ran), kit.notes) == ([1, 2, 2, 2, 3], ["tidy", "done"])


def test_a_workflow_blames_the_failure_that_remains_when_another_is_mended(app, kit):
    kit.broken |= {1, 2}
    flow = app.enqueue_workflow(kit.number.bind(kit.fan([1, 2]).output))
    app.run(burst=True)
    with pytest.raises(JobFailed) as raised:
        flow.result(0)
    kit.broken.clear()
    app.job(raised.value.job_id).retry()
    app.run(burst=True)
    [remaining] = app.jobs.list(state="failed")
    with pytest.raises(JobFailed, match=remaining.id):
        flow.result(0)


def test_one_retry_brings_back_a_chain_whose_jobs_have_all_expired(app, kit):
    expired = kit.number.using(expires=datetime(2020, 1, 1, tzinfo=UTC))
    flow = app.enqueue_workflow(kit.number.bind(expired.bind(expired.bind(1).output).output))
    app.run(burst=True)
    with pytest.raises(JobCancelled, match="expired"):
        flow.result(0)
    flow.retry()
    app.run(burst=True)
    assert flow.result(0) == 1


def test_a_job_that_was_cancelled_for_a_failure_does_not_expire_once_that_is_retried(app, kit):
    kit.broken.add(1)
    source = kit.number.bind(1)
    flow = app.enqueue_workflow(kit.number.using(expires=3600).bind(source.output))
    app.run(burst=True)
    flow.retry()
    store = app._runtime.store
    store.now = lambda now=store.now: now() + 7200 * 10**6
    list(expire.fire_timers(store, app._runtime.registry))
    assert flow.info().state == "running"


def test_cancelling_ends_every_job_runs_cleanup_and_can_be_undone(app, kit):
    flow = app.enqueue_workflow(
        kit.fan([1, 2]), on_success=kit.note.bind("done"), cleanup=kit.note.bind("tidy")
    )
    assert [flow.cancel(), flow.cancel()] == [True, False]
    app.run(burst=True)
    with pytest.raises(JobCancelled, match="its workflow was cancelled"):
        flow.result(0)
    assert (flow.info().state, kit.ran, kit.notes) == ("cancelled", [], ["tidy"])
    assert flow.retry()
    app.run(burst=True)
    assert (flow.result(0), kit.notes) == (3, ["tidy", "done"])


@pytest.mark.parametrize(
    ("verb", "reason"), [("cancel", "was cancelled: on request"), ("delete", "was deleted")]
)
def test_losing_one_job_cancels_the_workflow_with_the_cause(app, kit, verb, reason):
    flow = app.enqueue_workflow(kit.chain(3))
    getattr(jobs_of(app, flow)[0], verb)()
    with pytest.raises(JobCancelled, match=reason):
        flow.result(0)


def test_a_join_bears_failures_until_it_is_impossible_and_a_retry_revives_it(app, kit):
    kit.broken |= {1, 2}
    members = [kit.number.bind(value) for value in (1, 2, 3)]
    easy, hard = (app.enqueue_workflow(kit.listed.bind(first(k, of=members))) for k in (1, 2))
    app.run(burst=True)
    assert easy.result(0) == [3]
    with pytest.raises(JobFailed, match=r"first\(2\) is impossible: 2 of its 3"):
        hard.result(0)
    kit.broken.remove(2)
    assert (easy.retry(), hard.retry()) == (False, True)
    app.run(burst=True)
    assert hard.result(0) == [3, 2]


def test_a_deleted_result_fails_the_workflow_and_says_so(app, kit):
    late = kit.number.using(delay=3600).bind(2)
    flow = app.enqueue_workflow(kit.total.bind([kit.number.bind(1).output, late.output]))
    app.run(burst=True)
    done, waiting, _ = jobs_of(app, flow)
    done.delete()
    waiting.reschedule(delay=0)
    app.run(burst=True)
    with pytest.raises(JobFailed, match=f"the result of job {done.id} was deleted"):
        flow.result(0)


def test_inputs_past_the_limit_fail_the_workflow_before_all_are_read(app, store, kit, monkeypatch):
    monkeypatch.setattr(graph_view, "MOST_GATHERED", 2**20)
    big = app.task(lambda: b"x" * 2**16, name="big")
    last = kit.number.using(delay=3600).bind(1)
    flow = app.enqueue_workflow(kit.note.bind([big.bind().output for _ in range(100)]).after(last))
    app.run(burst=True)
    get, results = type(store).get, []

    def counting(self, ids, **parts):
        results.extend(ids if parts.get("result") else ())
        return get(self, ids, **parts)

    monkeypatch.setattr(type(store), "get", counting)
    jobs_of(app, flow)[-2].reschedule(delay=0)
    app.run(burst=True)
    assert 16 < len(results) < 100
    with pytest.raises(JobFailed, match="take over 1 MiB"):
        flow.result(0)


def test_a_worker_finishes_a_cascade_whose_caller_died(app, kit, monkeypatch):
    flow = app.enqueue_workflow(kit.chain(3), cleanup=kit.note.bind("tidy"))
    with monkeypatch.context() as patch:
        patch.setattr(debts, "pay", lambda store, owed: None)
        jobs_of(app, flow)[0].cancel()
    assert flow.info().state == "running"
    app.run(burst=True)
    assert (flow.info().state, kit.notes) == ("cancelled", ["tidy"])
