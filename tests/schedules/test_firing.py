"""Every tick is one job or a recorded skip."""

import logging
from datetime import timedelta

import pytest
from msgspec import msgpack

from fairlane import Job, current
from fairlane.engine import keys, schedules
from fairlane.model.change import Change
from fairlane.model.schedule import MOST_TICKS_KEPT, Timing
from fairlane.model.stored import Record
from tests.clocks import skip_ahead
from tests.schedules.firing import HOUR, Firer, outcomes, ticks_of_jobs
from tests.waiting import until


def hours_of(app, first):
    """Of every job's tick, counted from the first."""
    return [(at - first) / timedelta(hours=1) for at in ticks_of_jobs(app)]


def test_a_worker_fires_cron_and_interval_ticks_and_each_job_knows_its_own(app, tick):
    app.schedule("cron", tick.bind("cron"), cron="* * * * * *", tz="Asia/Tokyo")
    with app.worker():
        app.schedules.set("every", tick.using(group="acme", priority=9).bind("every"), every=0.05)
        for name in ("cron", "every"):
            info = until(lambda name=name: (found := app.schedules.get(name)).last_job and found)
            job = tick.job(info.last_job)
            assert job.result(30) == (name, info.last_run.timestamp())
            assert job.info().enqueued_at >= info.last_run
    assert (job.info().group, job.info().priority) == ("acme", 9)
    assert app.schedules.get("cron").last_run.microsecond == 0


@pytest.mark.parametrize(
    ("missed", "hours", "recorded"),
    [
        (None, [3], ["missed", "enqueued"]),
        ("skip", [], ["missed"]),
        ("all", [0, 1, 2, 3], ["enqueued"] * 4),
    ],
)
def test_ticks_that_passed_with_no_worker_follow_the_policy(app, tick, missed, hours, recorded):
    first = app.schedules.set("s", tick.bind(), every=HOUR, missed=missed, overlap="allow").next_run
    skip_ahead(app, 4.5 * HOUR)
    Firer(app)
    info = app.schedules.get("s")
    assert (hours_of(app, first), outcomes(app)) == (hours, recorded)
    assert (info.ticks[0].at, info.next_run) == (first, first + timedelta(hours=4))
    if missed != "all":
        assert info.ticks[0].before == (info.last_run or info.next_run)


def test_a_tick_that_a_live_worker_reaches_late_is_missed_only_after_a_minute(app, tick):
    app.schedules.set("s", tick.bind(), every=HOUR, missed="skip", overlap="allow")
    firer = Firer(app)
    firer.step(HOUR + 20)
    firer.step(HOUR + 50)
    assert outcomes(app) == ["enqueued", "missed"]


def test_a_year_of_missed_seconds_is_one_job_and_one_entry(app, tick):
    app.schedules.set("s", tick.bind(), cron="* * * * * *", tz="Europe/Berlin")
    skip_ahead(app, 365 * 24 * HOUR)
    Firer(app)
    assert (outcomes(app)[:2], app.jobs.counts()["ready"]) == (["missed", "enqueued"], 1)


def test_a_long_catch_up_goes_in_pages_and_keeps_only_the_latest_ticks(app, tick):
    first = app.schedules.set("s", tick.bind(), every=HOUR, missed="all", overlap="allow").next_run
    skip_ahead(app, 1200.5 * HOUR)
    Firer(app)
    assert hours_of(app, first) == list(range(1200))
    assert len(outcomes(app)) == MOST_TICKS_KEPT


def test_missed_ticks_that_may_not_overlap_go_one_after_another(app, tick):
    first = app.schedules.set("s", tick.bind(), every=HOUR, missed="all").next_run
    skip_ahead(app, 3.5 * HOUR)
    firer = Firer(app)
    for made in ([0], [0, 1], [0, 1, 2], [0, 1, 2]):
        firer.step(10)
        assert hours_of(app, first) == made
        app.job(app.schedules.get("s").last_job).cancel()
        firer.step(10)


def test_a_burst_worker_catches_up_before_it_exits(app, tick):
    skip_ahead(app, -3.5 * HOUR)
    app.schedules.set("s", tick.bind(), every=HOUR, missed="all")
    skip_ahead(app, 3.5 * HOUR)
    app.run(burst=True)
    assert app.jobs.counts()["succeeded"] == 3


@pytest.mark.parametrize(("overlap", "second"), [(None, "overlap"), ("allow", "enqueued")])
def test_a_tick_whose_last_job_is_unfinished_follows_the_policy(app, tick, overlap, second):
    app.schedules.set("s", tick.bind(), every=HOUR, overlap=overlap)
    firer = Firer(app)
    for end in (None, Job.cancel, Job.delete, None):
        firer.step(HOUR)
        if end:
            end(app.job(app.schedules.get("s").last_job))
    assert outcomes(app) == ["enqueued", second, "enqueued", "enqueued"]
    assert app.schedules.get("s").ticks[1].skipped == (second == "overlap")


def test_resuming_fires_none_of_the_paused_ticks(app, tick):
    first = app.schedules.set("s", tick.bind(), every=HOUR, missed="all").next_run
    firer = Firer(app)
    app.schedules.pause("s")
    firer.step(3.5 * HOUR)
    assert app.schedules.get("s").next_run is None
    app.schedules.resume("s")
    firer.step()
    assert outcomes(app) == []
    firer.step(HOUR / 2)
    assert hours_of(app, first) == [3]


def test_a_full_backlog_is_a_recorded_skip_among_schedules_that_fire_together(app, tick):
    app.groups.set("small", max_backlog=2)
    for name in "abcd":
        app.schedules.set(name, tick.using(group="big" if name == "d" else "small").bind(), every=HOUR)
    Firer(app).step(HOUR)
    assert [outcomes(app, name) for name in "abcd"] == [["enqueued"]] * 2 + [["backlog_full"], ["enqueued"]]
    assert app.jobs.counts(group="small")["ready"] == 2


def test_schedules_that_fill_more_than_a_commit_all_fire(app, tick, monkeypatch):
    monkeypatch.setattr(schedules, "MOST_JOBS", 2)
    for name in "abcde":
        app.schedules.set(name, tick.bind(), every=HOUR)
    Firer(app).step(HOUR)
    assert [outcomes(app, name) for name in "abcde"] == [["enqueued"]] * 5


def test_a_delay_counts_from_each_tick(app, tick):
    first = app.schedules.set("s", tick.using(delay=600).bind(), every=HOUR).next_run
    Firer(app).step(HOUR)
    [info] = app.jobs.list(state="scheduled")
    assert (ticks_of_jobs(app), info.run_at) == ([first], first + timedelta(seconds=600))


@pytest.mark.parametrize(
    "timing",
    [None, Timing("0 * * * *", None, "Mars/Olympus"), Timing("61 * * * *", None, "UTC")],
    ids=["corrupt", "unknown zone", "bad expression"],
)
def test_a_broken_schedule_stops_no_other_and_can_be_mended(app, tick, store, timing, caplog):
    for name in ("broken", "s"):
        app.schedules.set(name, tick.bind(), every=HOUR)
    [record] = store.read([keys.schedule("broken")]).values()
    schedule = schedules.decode(record)
    schedule.definition.timing = timing
    store.apply(Change(put=[Record.new(record.key, msgpack.encode(schedule), record.due)]))
    firer = Firer(app)
    with caplog.at_level(logging.ERROR):
        firer.step(HOUR)
    assert outcomes(app) == ["enqueued"]
    assert caplog.text.count("'broken' cannot fire") == 1
    assert app.schedules.list()[-1].name == "s"
    app.schedules.set("broken", tick.bind(), every=HOUR)
    firer.step(HOUR)
    assert outcomes(app, "broken") == ["enqueued"]


def test_each_tick_starts_a_workflow_of_its_own(app):
    seen = []
    double = app.task(lambda n: seen.append(current().scheduled_for) or 2 * n, name="double")
    total = app.task(lambda parts: sum(parts), name="total").bind([double.bind(n).output for n in (1, 2)])
    publish = app.task(lambda value: seen.append(value), name="publish")
    skip_ahead(app, -2.5 * HOUR)
    info = app.schedules.set("s", total, every=HOUR, missed="all", on_success=publish.bind(total.output))
    skip_ahead(app, 2.5 * HOUR)
    app.run(burst=True)
    ticks = app.schedules.get("s").ticks
    flows = [app.workflow(each.job_id) for each in ticks]
    assert (info.is_workflow, info.task) == (True, "total")
    assert [flow.result(0) for flow in flows] == [6, 6]
    assert flows[0].id != flows[1].id
    assert [seen.count(each) for each in (ticks[0].at, ticks[1].at, 6)] == [2, 2, 2]
