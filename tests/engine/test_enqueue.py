"""What is refused at enqueue, and that a refusal stores nothing."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from fairlane import App, InvalidArguments, InvalidOption, PayloadTooLarge


def send(to: str, body=None) -> str:
    return to


def test_a_bad_call_is_refused_naming_the_argument_and_nothing_is_stored(app):
    task = app.task(send)
    for args, kwargs, message in [
        ((), {}, "missing a required argument: 'to'"),
        (("a", 1, 2), {}, "too many positional arguments"),
        (("a",), {"cc": "b"}, "unexpected keyword argument 'cc'"),
        ((17,), {}, 'Argument "to" .* Expected `str`, got `int`'),
        (("\ud800",), {}, 'Argument "to" .* lone surrogate'),
        (("a", object()), {}, 'Argument "body" .* cannot be stored'),
    ]:
        with pytest.raises(InvalidArguments, match=message):
            task.enqueue(*args, **kwargs)
    assert not any(app.jobs.counts().values())


def test_a_bad_call_by_name_is_refused(app):
    for arguments, message in [
        ({"args": "ann"}, "must be a list or a tuple"),
        ({"kwargs": {1: 2}}, "keys are text"),
        ({"args": [1, object()]}, "Argument 2 "),
        ({"kwargs": {"body": print}}, 'Argument "body"'),
    ]:
        with pytest.raises(InvalidArguments, match=message):
            app.enqueue("send", **arguments)
    assert not any(app.jobs.counts().values())


def test_a_task_that_is_known_here_keeps_its_routing_when_enqueued_by_name(app):
    task = app.task(send, queue="mail", priority=7)
    info = app.enqueue(task.name, args=["a"], group="acme").info()
    assert (info.queue, info.priority, info.group) == ("mail", 7, "acme")


def test_a_payload_may_take_four_mebibytes_and_no_more(app):
    task = app.task(send)
    with pytest.raises(PayloadTooLarge, match=r"over the limit of 4,194,304.*max_payload"):
        task.enqueue("x" * 2**22)
    job = task.enqueue(largest := "x" * (2**22 - 6))
    app.run(burst=True)
    assert job.result(0) == largest


def test_the_payload_limit_can_be_set(tmp_path):
    app = App(f"sqlite:///{tmp_path}/jobs.db", max_payload=100)
    with closing(app), pytest.raises(PayloadTooLarge, match="limit of 100"):
        app.enqueue("send", args=["x" * 100])


def test_many_calls_of_any_tasks_are_enqueued_in_order(app):
    task, other = app.task(send), app.task(lambda: 7, name="seven")
    calls = [task.bind("a"), other.using(group="acme").bind(), task.using(delay=3600).bind("c")]
    jobs = app.enqueue_many(iter(calls))
    app.run(burst=True)
    assert [job.result(0) for job in jobs[:2]] == ["a", 7]
    assert (jobs[1].info().group, jobs[2].info().state) == ("acme", "scheduled")
    assert app.enqueue_many([]) == []


def test_one_bad_call_among_many_stores_none(app):
    task = app.task(send)
    with pytest.raises(InvalidArguments, match='"to"'):
        app.enqueue_many([task.bind("a"), task.bind(2)])
    with pytest.raises(InvalidArguments, match=r"task\.bind"):
        app.enqueue_many([task.bind("a"), task("b")])
    with pytest.raises(ZeroDivisionError):
        app.enqueue_many(task.bind(str(1 / n)) for n in (1, 0))
    assert not any(app.jobs.counts().values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dealy": 1}, 'Did you mean "delay"'),
        ({"queue": ""}, "queue must not be empty"),
        ({"group": 17}, "group must be text, not 17"),
        ({"group": "\ud800"}, "lone surrogate"),
        ({"group": "g" * 2000}, "group may take"),
        ({"priority": 101}, "from -100 to 100, not 101"),
        ({"priority": True}, "whole number"),
        ({"delay": -1}, "delay must be zero or more"),
        ({"delay": float("nan")}, "delay must be zero or more"),
        ({"delay": "5"}, "seconds or a timedelta"),
        ({"delay": 1, "run_at": datetime(2030, 1, 1, tzinfo=UTC)}, "not both"),
        ({"run_at": datetime(2030, 1, 1)}, "naive"),
        ({"run_at": datetime.max.replace(tzinfo=UTC)}, "before the year"),
        ({"expires": datetime(2030, 1, 1)}, "naive"),
        ({"timeout": 0}, "more than zero"),
        ({"retry": 3}, "must be a Retry"),
        ({"requires": [1]}, "requires must be text"),
        ({"metadata": {"n": 1}}, "text to text"),
        ({"metadata": {"n": "x" * 9000}}, "metadata may take"),
    ],
)
def test_a_bad_option_is_refused_with_its_name(options, message):
    with pytest.raises(InvalidOption, match=message):
        App().task(send).using(**options)
