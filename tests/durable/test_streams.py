"""What jobs emit."""

import asyncio
import threading
from decimal import Decimal

import pytest

from fairlane import InvalidOption, JobFailed, Retry, Suspended, current
from fairlane.engine import keys, streams
from fairlane.model.change import Change
from fairlane.model.ids import parse_id
from fairlane.model.state import SCHEDULED


def values(job, **options):
    return [event.value for event in job.stream(**options)]


def test_events_keep_their_order_over_pages_and_attempts_and_resume_from_a_cursor(run, monkeypatch):
    def talk():
        for number in range(4):
            current().emit(Decimal(number))
        assert current().attempt == 2

    monkeypatch.setattr(streams, "_PAGE", 4)
    job = run(talk, retry=Retry(backoff=0))
    assert [(e.id, e.attempt, e.value) for e in job.stream()] == [
        (n + 1, n // 4 + 1, n % 4) for n in range(8)
    ]
    assert values(job, after=6) == values(job, after=" 6 ", type=Decimal) == [Decimal(2), Decimal(3)]
    with pytest.raises(InvalidOption, match="the id of an event"):
        job.stream(after="latest")


def test_readers_are_woken_by_each_event_and_by_the_end_without_polling(app, monkeypatch):
    monkeypatch.setattr(streams, "_POLL", 3600)
    heard = threading.Semaphore(0)

    @app.task
    async def talk() -> None:
        for number in range(3):
            await current().aemit(number)
            assert await asyncio.to_thread(heard.acquire, timeout=30)

    async def follow(job):
        return [(event.value, heard.release())[0] async for event in job.astream()]

    with app.worker():
        assert [(event.value, heard.release())[0] for event in talk.enqueue().stream()] == [0, 1, 2]
        assert asyncio.run(follow(talk.enqueue())) == [0, 1, 2]


def test_what_was_emitted_before_a_suspension_is_not_repeated(app, kit, run):
    def talk():
        ctx = current()
        for number in range(2):
            ctx.emit(f"before {number}")
            ctx.sleep(f"nap-{number}", 0.03)
        ctx.emit("rested")
        ctx.emit(ctx.gather("parts", [kit.number.bind(1)]))
        ctx.emit(ctx.receive("go"))

    job = run(talk)
    job.signal("go", "done")
    app.run(burst=True)
    assert values(job) == ["before 0", "before 1", "rested", [1], "done"]


@pytest.mark.parametrize("write", [lambda ctx: ctx.emit("stale"), lambda ctx: ctx.step("stale", int)])
def test_an_attempt_that_has_been_overtaken_cannot_write(store, run, write):
    stopped = []

    def talk():
        current().emit("fresh")
        [job] = store.get([parse_id(current().id)]).values()
        # As another worker does when it takes this one for dead.
        store.apply(Change(move=[job.moved(SCHEDULED, store.now() + 10**10, rank=store.now() + 10**10)]))
        try:
            write(current())
        except Suspended:
            stopped.append(True)

    job = run(talk)
    job.cancel()
    assert (values(job), stopped) == (["fresh"], [True])
    assert not list(store.list_records(keys.durable(parse_id(job.id), "call")))


@pytest.mark.parametrize(("limit", "value"), [("MOST_EVENTS", 2), ("MOST_STREAM_BYTES", 25)])
def test_a_full_stream_fails_the_job_and_keeps_what_it_has(run, monkeypatch, limit, value):
    monkeypatch.setattr(streams, limit, value)
    job = run(lambda: [current().emit("ten bytes.") for _ in range(3)])
    with pytest.raises(JobFailed, match="StreamFull"):
        job.result(0)
    assert values(job) == ["ten bytes."] * 2
