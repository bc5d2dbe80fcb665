"""Whatever is corrupt harms its own job or schedule alone, and stops no worker."""

from uuid import UUID

import pytest

from fairlane import FairlaneError, JobFailed
from fairlane.model.change import Change, Verdict
from fairlane.model.stored import Record
from tests.stored import specimen
from tests.stored.specimen import OUTCOMES
from tests.waiting import until

GARBAGE = [b"\xc1", b"\x93\x01", b"\x91\xa2\xff\xfe", b"\x91" * 5000, b"\xa4text"]
HARM = {
    "lease": {"running": "failed", "debounced": "failed"},
    "ended": {"handed back": "failed"},
    "gate": {"first of two": "cancelled"},
    "durable": {"signalled": "failed", "gathering": "failed"},
    "page": {"staged": None},
    "ledger": {"first in order": "ready", "second in order": "ready"},
    "override": {"first in order": "ready", "second in order": "ready"},
    "control": {"ready": "ready"},
}
"""By the kind of record: the jobs whose outcomes differ once all records of that kind are corrupt."""


def corrupt_records(app, *kinds):
    store = app._runtime.store
    records = [
        each for kind in kinds for each in store.list_records(f"{kind}/") if each.key != "schedule/other"
    ]
    garbled = [Record.new(old.key, GARBAGE[n % len(GARBAGE)], old.due) for n, old in enumerate(records)]
    assert garbled and store.apply(Change(put=garbled)) is Verdict.APPLIED


def corrupt_jobs(app, ids, part):
    store = app._runtime.store
    jobs = store.get([UUID(id).bytes for id in ids], result=True).values()
    moves = [
        job.moved(
            job.state, job.at, lease=job.lease, **{"result": job.result, part: GARBAGE[n % len(GARBAGE)]}
        )
        for n, job in enumerate(jobs)
    ]
    assert store.apply(Change(move=moves)) is Verdict.APPLIED


def look_around(app):
    """What an operator would, to find the trouble."""
    for job in app.jobs.list():
        app.job(job.id).explain()
    for things in (app.workers, app.workflows, app.schedules, app.limits, app.queues, app.groups, app.tasks):
        list(things.list())
    app.stats.activity(), app.stats.prometheus(), app.check()


def test_with_every_record_corrupt_the_other_jobs_finish_and_the_held_ones_can_be_freed(restored, caplog):
    app, tasks, ids = restored
    corrupt_records(app, *sorted(specimen.KINDS))
    look_around(app)
    harmed = {name: outcome for harm in HARM.values() for name, outcome in harm.items()}
    specimen.finish(app, tasks, ids, OUTCOMES | harmed)
    assert not any(app.jobs.counts(queue="one").values())
    assert "The record 'ledger/tokens' is corrupt" in caplog.text

    app.groups.resume("acme")
    app.limits.resume("tokens")
    assert "lost count" in app.job(ids["first in order"]).explain().detail
    app.limits.reset("tokens")
    app.limits.set("tokens", hard={"tokens": 100})
    app.schedules.set("one", tasks.double.using(queue="one").bind(0), every=1)
    with app.worker():
        for name in ("ready", "first in order", "second in order"):
            assert app.job(ids[name]).result(timeout=30) == OUTCOMES[name]
        assert tasks.double.using(idempotency_key="order-17").enqueue(1).result(timeout=30) == 2
        until(lambda: app.jobs.counts(queue="one")["succeeded"])


@pytest.mark.parametrize("store_kind", ["sqlite"])
@pytest.mark.parametrize(
    "kinds", [[kind] for kind in HARM] + [sorted(specimen.KINDS - HARM.keys())], ids=[*HARM, "the rest"]
)
def test_a_kind_of_record_harms_only_its_own_jobs(restored, kinds):
    app, tasks, ids = restored
    corrupt_records(app, *kinds)

    def lose_the_debt_first():
        """So that the job that was owed is still waiting for its other input when it is looked at."""
        until(lambda: not any(app._runtime.store.list_records("owed/")))

    specimen.finish(
        app,
        tasks,
        ids,
        OUTCOMES | HARM.get(kinds[0], {}) if len(kinds) == 1 else OUTCOMES,
        lose_the_debt_first,
    )


def test_a_job_with_corrupt_details_fails_unrun_in_any_state_and_can_be_retried(restored):
    app, tasks, ids = restored
    names = [
        "ready",
        "due",
        "far",
        "running",
        "debounced",
        "first in order",
        "signalled",
        "gathering",
        "fan-in",
    ]
    [an_input] = [node.id for node in app.workflow(ids["owed"]).info().nodes if node.state == "ready"]
    corrupt_jobs(
        app, [an_input, *(ids[name] for name in [*names, "failed", "succeeded", "cancelled"])], "details"
    )
    look_around(app)
    specimen.finish(app, tasks, ids, OUTCOMES | dict.fromkeys(names, "failed") | {"owed": "cancelled"})
    for name in [*names, "failed"]:
        with pytest.raises(JobFailed, match="CorruptJob"):
            app.job(ids[name]).result()
    assert app.job(ids["ready"]).retry()
    with app.worker():
        assert app.job(ids["ready"]).result(timeout=30) == OUTCOMES["ready"]


def test_a_job_with_corrupt_arguments_fails_at_once_and_a_corrupt_result_is_an_error(restored):
    app, tasks, ids = restored
    names = ["ready", "due", "far", "running", "debounced", "first in order"]
    corrupt_jobs(app, [ids[name] for name in names], "payload")
    corrupt_jobs(app, [ids["fan-in"], ids["first of two"]], "payload")
    [an_input] = [node.id for node in app.workflow(ids["owed"]).info().nodes if node.state == "succeeded"]
    corrupt_jobs(app, [an_input], "result")
    harmed = dict.fromkeys([*names, "owed"], "failed") | dict.fromkeys(
        ["fan-in", "first of two"], "cancelled"
    )
    specimen.finish(app, tasks, ids, OUTCOMES | harmed)
    assert len(app.job(ids["ready"]).info().history) == 1
    for job in (app.job(an_input), tasks.double.job(an_input)):
        with pytest.raises(FairlaneError, match="stored result"):
            job.result()
