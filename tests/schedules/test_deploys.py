"""What becomes of declared schedules as versions of an app come and go."""

from datetime import timedelta

import pytest

from fairlane import App, ScheduleDeclared
from tests.clocks import skip_ahead
from tests.schedules.firing import HOUR, Firer, outcomes


@pytest.fixture
def version(url, namespace):
    """Makes an app that declares the schedule "s", unless it is given no options."""
    apps = []

    def version(value="", **options):
        apps.append(app := App(url, namespace=namespace))
        if options:
            app.schedule("s", app.task(lambda value: value, name="tick").bind(value), **options)
        return app

    yield version
    for app in apps:
        app.close()


def test_a_restart_does_not_push_the_next_run_back(app, version):
    Firer(version(every=HOUR)).stop()
    before = app.schedules.get("s").next_run
    for value in ("", "new arguments"):
        skip_ahead(restarted := version(value, every=HOUR), HOUR / 2)
        Firer(restarted).stop()
        assert app.schedules.get("s").next_run == before


def test_a_pause_outlasts_restarts_changes_and_a_spell_without_the_declaration(app, version):
    version(every=HOUR).schedules.pause("s")
    for options in ({"every": HOUR}, {}, {"cron": "@daily"}):
        firer = Firer(version(**options))
        firer.step(48 * HOUR)
        firer.stop()
    info = app.schedules.get("s")
    assert (info.paused, info.cron, info.ticks) == (True, "@daily", [])


def test_a_changed_expression_and_changed_arguments_take_effect(app, version):
    Firer(version("old", cron="@yearly")).stop()
    Firer(new := version("new", cron="7 * * * *"))
    assert app.schedules.get("s").next_run.minute == 7
    job = app.schedules.trigger("s")
    new.run(burst=True)
    assert job.result(0) == "new"


def test_versions_side_by_side_keep_the_newer_definition_until_it_is_rolled_back(app, version, store):
    old, new = Firer(version(every=HOUR)), Firer(version(every=2 * HOUR))
    settled = list(store.list_records("schedule/"))
    for firer in (old, new, Firer(version(every=HOUR)), old):
        firer.step()
    assert list(store.list_records("schedule/")) == settled
    assert app.schedules.get("s").every == 2 * HOUR
    old.step(2 * HOUR)
    assert outcomes(app) == ["enqueued"]
    new.stop()
    old.step()
    assert app.schedules.get("s").every == HOUR


def test_many_workers_whose_definitions_all_differ_settle_on_one(app, version, store):
    firers = [Firer(version(str(n), every=HOUR)) for n in range(23)]
    settled = list(store.list_records("schedule/"))
    for firer in firers:
        firer.step()
    assert list(store.list_records("schedule/")) == settled


def test_a_removed_declaration_stops_with_its_last_worker_and_can_then_be_deleted(app, version):
    old, new = Firer(version(every=HOUR, overlap="allow")), Firer(version())
    new.step(HOUR)
    for refused in (lambda: app.schedules.delete("s"), lambda: version(every=HOUR).schedules.delete("s")):
        with pytest.raises(ScheduleDeclared, match="Pause it, or remove the declaration"):
            refused()
    old.stop()
    new.step(HOUR)
    [info] = app.schedules.list()
    assert (info.declared, info.stopped, info.next_run, outcomes(app)) == (True, True, None, ["enqueued"])
    app.schedules.delete("s")
    assert app.schedules.list() == []


def test_a_stopped_schedule_goes_on_when_it_is_declared_again(app, version):
    Firer(version(every=HOUR)).stop()
    first = app.schedules.get("s").next_run
    Firer(version()).step(2.5 * HOUR)
    skip_ahead(back := version(every=HOUR), 2.5 * HOUR)
    Firer(back)
    info = app.schedules.get("s")
    assert (info.stopped, info.last_run) == (False, first + timedelta(hours=1))


def test_deploys_leave_run_time_schedules_alone(app, tick, version, caplog):
    before = [app.schedules.set(name, tick.bind(), cron="@yearly") for name in ("other", "s")]
    Firer(version()).stop()
    firer = Firer(declaring := version(every=HOUR))
    assert app.schedules.list() == before
    assert "'s' was set at run time" in caplog.text
    declaring.schedules.delete("s")
    firer.step()
    assert [(info.declared, info.every) for info in app.schedules.list()] == [(False, None), (True, HOUR)]


def test_a_declared_schedule_cannot_be_set(app, tick, version):
    Firer(version(every=HOUR))
    with pytest.raises(ScheduleDeclared, match="Change the declaration"):
        app.schedules.set("s", tick.bind(), every=1)
