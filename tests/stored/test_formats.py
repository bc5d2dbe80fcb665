"""A saved store of each format is opened, and its jobs are finished. `scripts/save-stores` saves them."""

import pytest

from fairlane import State
from fairlane.engine import keys
from fairlane.store.contract import FORMAT
from tests.stored import specimen


@pytest.fixture(params=range(1, FORMAT + 1))
def format_number(request):
    return request.param


def kinds_in(store):
    return {record.key.partition("/")[0] for record in store.backend.list_records([("a", "{")], 10_000)}


def test_a_saved_store_holds_everything_and_is_finished(restored):
    app, tasks, ids = restored
    assert all(app.jobs.counts()[state] for state in State)
    assert kinds_in(app._runtime.store) == specimen.KINDS
    assert app.job(ids["running"]).info().progress.done == 1

    specimen.finish(app, tasks, ids)

    assert app.job(ids["ready"]).info().metadata == {"by": "é"}
    assert [run.outcome for run in app.job(ids["running"]).info().history] == ["lost", "succeeded"]
    assert app.job(ids["failed"]).info().error.type == "AssertionError"
    assert "event" in [event.value for event in app.job(ids["signalled"]).stream()]
    assert tasks.double.using(idempotency_key="order-17").enqueue(0).id == ids["keyed"]
    assert app.limits.usage("tokens").used == {"tokens": 21}
    assert app.groups.get("acme").weight == 2
    assert app.stats.activity().tasks["double"].succeeded
    assert not any(app.jobs.counts(queue="abandoned").values())
    assert kinds_in(app._runtime.store).isdisjoint(
        {"lease", "ended", "stop", "progress", "order", "batch", "wake"}
    )


def test_the_specimen_has_every_kind_of_record_that_has_a_name():
    named = {value for name, value in vars(keys).items() if name.isupper() and name[0] != "_"}
    assert named - {keys.TIMERS, keys.ORDER} <= specimen.KINDS
