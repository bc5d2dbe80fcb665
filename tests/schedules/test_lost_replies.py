"""A schedule's write whose reply never came takes effect once."""

from tests.engine.test_lost_replies import lost  # noqa: F401 - it applies to every test here
from tests.schedules.firing import HOUR, Firer, outcomes


def test_each_tick_and_each_trigger_makes_one_job(app, tick):
    app.schedule("declared", tick.bind(), every=HOUR, overlap="allow")
    app.schedules.set("s", tick.bind(), every=HOUR, overlap="allow")
    firer = Firer(app)
    app.schedules.pause("s")
    app.schedules.resume("s")
    job = app.schedules.trigger("s")
    firer.step(HOUR)
    assert (outcomes(app), outcomes(app, "declared")) == (["triggered", "enqueued"], ["enqueued"])
    assert (app.jobs.counts()["ready"], job.info().state) == (3, "ready")
    app.schedules.delete("s")
    assert [info.name for info in app.schedules.list()] == ["declared"]
