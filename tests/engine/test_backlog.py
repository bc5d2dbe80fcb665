"""A group's `max_backlog`."""

import asyncio

import pytest

from fairlane import App, BacklogFull
from tests.holding import Holder, recorder
from tests.waiting import until


def test_ready_and_scheduled_jobs_of_any_task_count_against_their_own_group(app):
    note = recorder(app, []).using(group="acme")
    first = note.enqueue(0)
    app.groups.set("acme", max_backlog=2)
    app.enqueue("other", group="acme", queue="elsewhere", delay=3600)
    with pytest.raises(BacklogFull, match=r'"acme" has 2 jobs waiting.*max_backlog of 2'):
        note.enqueue(0)
    app.enqueue("other", group="acme/")
    first.cancel()
    note.enqueue(0)
    app.groups.set("acme", max_backlog=None)
    note.enqueue(0)


def test_a_running_job_is_not_backlog(app):
    holder = Holder(app)
    hold = holder.task()
    app.groups.set("default", max_backlog=1)
    hold.enqueue("1")
    with app.worker(threads=1):
        until(lambda: holder.started)
        hold.enqueue("2")
        holder.release_all()


def test_a_bulk_enqueue_that_would_pass_it_enqueues_nothing(app):
    note = recorder(app, [])
    app.groups.set("a", max_backlog=2)
    with pytest.raises(BacklogFull):
        app.enqueue_many(note.using(group=group).bind(0) for group in "baaa")
    assert app.jobs.counts()["ready"] == 0
    assert len(app.enqueue_many(note.using(group=group).bind(0) for group in "bbbaa")) == 5


def test_of_concurrent_async_enqueues_only_those_past_it_are_refused(app, url, namespace):
    app.groups.set("a", max_backlog=3)
    producer = App(url, namespace=namespace)

    async def flood():
        calls = (producer.aenqueue("task", group=group) for group in "ab" * 10)
        return await asyncio.gather(*calls, return_exceptions=True)

    refused = [each.group for each in asyncio.run(flood()) if isinstance(each, BacklogFull)]
    producer.close()
    assert refused == ["a"] * 7
    assert [app.jobs.counts(group=group)["ready"] for group in "ab"] == [3, 10]
