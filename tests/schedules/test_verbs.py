"""Setting, reading and steering schedules."""

import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from fairlane import BacklogFull, Debounce, InvalidOption, PayloadTooLarge, ScheduleNotFound
from tests.schedules.firing import HOUR, outcomes

on_one_store = pytest.mark.parametrize("store_kind", ["sqlite"])


def test_a_new_schedule_has_the_stated_defaults(app, tick):
    info = app.schedules.set("s", tick.bind(), cron="30 2 * * *")
    assert info == app.schedules.get("s")
    assert (info.task, info.tz, info.missed, info.overlap) == ("tick", "UTC", "once", "skip")
    assert (info.paused, info.declared, info.last_run, info.last_job) == (False, False, None, None)
    assert (info.next_run.hour, info.next_run.minute, info.description) == (2, 30, "At 02:30 every day (UTC)")


def test_an_update_keeps_the_pause_and_keeps_the_next_run_unless_the_timing_changes(app, tick):
    first = app.schedules.set("s", tick.bind("a"), every=HOUR).next_run
    assert app.schedules.set("s", tick.bind("b"), every=timedelta(hours=1)).next_run == first
    assert app.schedules.set("s", tick.bind("b"), every=60).next_run < first
    app.schedules.pause("s")
    assert app.schedules.set("s", tick.bind(), cron="@daily").paused


def test_names_are_any_text_and_a_listing_can_be_paged(app, tick):
    names = ["A", "a", "a b", "a/b", "a\0", "é"]
    for name in names[1:]:
        app.schedules.set(name, tick.bind(), every=HOUR)
    app.schedule("A", tick.bind(), every=HOUR)
    first = app.schedules.list(limit=4)
    assert len(first) == 4
    assert sorted(info.name for info in first + app.schedules.list(after=first[-1].name)) == sorted(names)


def test_upcoming_ticks_follow_the_zone_through_a_clock_change(app, tick):
    app.schedule("s", tick.bind(), cron="30 2 * * *", tz=" europe/berlin")
    found = app.schedules.upcoming(
        "s", count=3, after=datetime(2024, 3, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    )
    assert [f"{at:%d %H:%M %Z}" for at in found] == ["30 01:30 UTC", "31 01:00 UTC", "01 00:30 UTC"]
    first = app.schedules.set("hourly", tick.bind(), every=HOUR).next_run
    assert app.schedules.upcoming("hourly") == [first + timedelta(hours=n) for n in range(5)]
    with pytest.raises(InvalidOption, match="naive"):
        app.schedules.upcoming("s", after=datetime.now(UTC).replace(tzinfo=None))


def test_a_trigger_enqueues_now_and_leaves_the_pause_and_the_next_run(app, tick):
    first = app.schedules.set("s", tick.bind("value"), every=HOUR).next_run
    app.schedules.trigger("s")
    assert app.schedules.get("s").next_run == first
    app.schedules.pause("s")
    job = app.schedules.trigger("s")
    app.groups.set("default", max_backlog=2)
    with pytest.raises(BacklogFull):
        app.schedules.trigger("s")
    app.run(burst=True)
    info = app.schedules.get("s")
    assert (info.paused, info.last_job, outcomes(app)) == (True, job.id, ["triggered"] * 2)
    assert job.result(0) == ("value", info.last_run.timestamp())


def test_every_verb_has_an_async_twin(app, tick):
    async def main(schedules):
        info = await schedules.aset("s", tick.bind(), every=HOUR)
        await schedules.apause("s")
        assert (await schedules.aget("s")).paused
        await schedules.aresume("s")
        assert await schedules.alist() == [info]
        assert await schedules.aupcoming("s", 1) == [info.next_run]
        job = await schedules.atrigger("s")
        await schedules.adelete("s")
        return await schedules.alist(), (await job.ainfo()).state

    assert asyncio.run(main(app.schedules)) == ([], "ready")


def test_an_unknown_name_gets_a_suggestion(app, tick):
    app.schedules.set("nightly", tick.bind(), cron="@daily")
    for verb in ("get", "pause", "resume", "delete", "trigger", "upcoming"):
        with pytest.raises(ScheduleNotFound, match='Did you mean "nightly"'):
            getattr(app.schedules, verb)("nigthly")


@on_one_store
@pytest.mark.parametrize(
    ("using", "options", "message"),
    [
        ({}, {}, "needs cron= or every="),
        ({}, {"cron": "@daily", "every": 1}, "not both"),
        ({}, {"cron": "0 25 * * *"}, "hour field"),
        ({}, {"cron": "0 0 31 4 *"}, "never comes"),
        ({}, {"cron": "@daily", "tz": "Europe/Berln"}, 'tz "Europe/Berln".*Europe/Berlin'),
        ({}, {"every": 0}, "every must be more than zero"),
        ({}, {"every": 0.001}, "every must be at least"),
        ({}, {"every": "5m"}, "every must be a number of seconds"),
        ({}, {"every": 1, "missed": "never"}, "missed must be one of"),
        ({}, {"every": 1, "overlap": True}, "overlap must be one of"),
        ({}, {"corn": "@daily"}, 'Did you mean "cron"'),
        ({"idempotency_key": "k"}, {"every": 1}, "idempotency_key cannot be used in a schedule"),
        ({"debounce": Debounce("k", 1)}, {"every": 1}, "debounce cannot be used in a schedule"),
        ({"run_at": datetime(2100, 1, 1, tzinfo=UTC)}, {"every": 1}, "run_at cannot be used"),
        ({"expires": datetime(2100, 1, 1, tzinfo=UTC)}, {"every": 1}, "expires must be a duration"),
    ],
)
def test_a_bad_schedule_is_refused_when_it_is_given(app, tick, using, options, message):
    for give in (app.schedule, app.schedules.set):
        with pytest.raises(InvalidOption, match=message):
            give("s", tick.using(**using).bind(), **options)
    assert app.schedules.list() == []


@on_one_store
def test_an_unbound_task_a_huge_call_and_a_name_used_twice_are_refused(app, tick):
    with pytest.raises(InvalidOption, match=r"task\.bind"):
        app.schedule("s", tick, every=1)
    with pytest.raises(PayloadTooLarge, match="1 MiB"):
        app.schedule("s", tick.bind("x" * 2**20), every=1)
    for _ in range(2):
        app.schedule("s", tick.bind(), every=1)
    with pytest.raises(InvalidOption, match="Two different schedules"):
        app.schedule("s", tick.bind(), every=2)
