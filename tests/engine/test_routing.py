"""Which worker runs a job, when, and in what order."""

from datetime import UTC, datetime, timedelta

import pytest

from fairlane import Priority, current


@pytest.fixture
def ran():
    return []


@pytest.fixture
def note(app, ran):
    return app.task(lambda name: ran.append(name), name="note")


def test_higher_priorities_run_first_and_equal_ones_in_order(app, note, ran):
    for name in ("LOW", "NORMAL", "CRITICAL", "HIGH"):
        for n in (1, 2):
            note.using(priority=Priority[name]).enqueue(f"{name} {n}")
    app.run(burst=True, threads=1)
    assert ran == [f"{name} {n}" for name in ("CRITICAL", "HIGH", "NORMAL", "LOW") for n in (1, 2)]


def test_a_worker_takes_only_what_its_filters_and_capabilities_allow(app, note, ran):
    app.task(lambda: ran.append("other task"), name="other").enqueue()
    note.using(queue="mail").enqueue("mail")
    note.using(group="acme").enqueue("acme")
    note.using(requires="gpu").enqueue("gpu")
    note.using(requires={"gpu", "ssd"}).enqueue("gpu and ssd")
    unknown = app.enqueue("unknown")
    for options, expected in [
        ({"queues": ["mail", "sms"]}, ["mail"]),
        ({"groups": "acme"}, ["acme"]),
        ({"tasks": "note", "capabilities": "gpu"}, ["gpu"]),
        ({}, ["other task"]),
        ({"capabilities": ["gpu", "ssd", "tpu"]}, ["gpu and ssd"]),
    ]:
        ran.clear()
        app.run(burst=True, **options)
        assert ran == expected, options
    assert unknown.info().state == "ready"


def test_a_delayed_job_does_not_start_before_it_is_due(app):
    due = app.task(lambda: (current().scheduled_for, datetime.now(UTC)), name="due")
    at = datetime.now(UTC) + timedelta(seconds=0.2)
    delayed, timed = due.using(delay=0.2).enqueue(), due.using(run_at=at).enqueue()
    app.run(burst=True)
    for job, asked in ((delayed, delayed.info().enqueued_at + timedelta(seconds=0.2)), (timed, at)):
        scheduled_for, started = job.result(0)
        assert started >= scheduled_for == asked


def test_a_burst_leaves_a_job_that_is_due_much_later(app, note, ran):
    job = note.using(delay=timedelta(hours=1)).enqueue("later")
    app.run(burst=True)
    info = job.info()
    assert (ran, info.state, info.run_at) == ([], "scheduled", info.enqueued_at + timedelta(hours=1))


def test_a_due_time_in_the_past_does_not_jump_the_line(app, note, ran):
    note.enqueue("first")
    note.using(run_at=datetime(1960, 1, 1, tzinfo=UTC)).enqueue("backdated")
    app.run(burst=True, threads=1)
    assert ran == ["first", "backdated"]


def test_names_may_be_any_text(app):
    names = ["a", "A", "a/t=b/", "a%", "%25", "_", "*", "[a]", "a,b", "a\0b", "a\nb", " ", "'\"\\", "é", "🙂"]
    jobs = {}
    for name in names:
        task = app.task(lambda: current().group, name=name, queue=name, requires=name)
        jobs[name] = task.using(group=name).enqueue()
    app.run(burst=True, capabilities=names, queues=names, groups=names)
    for name, job in jobs.items():
        assert job.result(0) == name
        for part in ("group", "queue", "task"):
            assert [getattr(info, part) for info in app.jobs.list(**{part: name})] == [name]
            assert app.jobs.counts(**{part: name})["succeeded"] == 1
