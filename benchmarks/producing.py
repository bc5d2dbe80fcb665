"""What a client process does to a system, and times. Pass these functions to `Trial.ask`."""

import asyncio
import inspect
import random
import time
from functools import partial
from types import ModuleType
from typing import Any

SINGLES = 2000
CHUNK = 1000
COROUTINES = 100
WARM_UP_JOBS = 3
START_SECONDS = 30


async def fill(system: ModuleType, count: int, seconds: float) -> dict[str, float | None]:
    """Enqueue `count` jobs: the first few one at a time, and the rest in bulk.

    A system with no bulk call goes on one at a time, and stops short once `seconds` have passed.
    """
    has_bulk = hasattr(system, "enqueue_many")
    singles = min(SINGLES, count // 2) if has_bulk else count
    await finish(system.enqueue(0))
    start, sent = time.monotonic(), 1
    while sent < singles and (has_bulk or time.monotonic() < start + seconds):
        await finish(system.enqueue(sent))
        sent += 1
    middle = time.monotonic()
    figures = {"enqueue": (sent - 1) / (middle - start), "bulk": None, "enqueued": sent}
    if has_bulk:
        await fill_in_bulk(system, count, sent)
        figures |= {"bulk": (count - sent) / (time.monotonic() - middle), "enqueued": count}
    return figures


def pause(system: ModuleType) -> None:
    system.app.queues.pause("default")


def resume(system: ModuleType) -> None:
    system.app.queues.resume("default")


async def fill_in_bulk(system: ModuleType, count: int, start: int = 0) -> None:
    for first in range(start, count, CHUNK):
        await finish(system.enqueue_many(range(first, min(first + CHUNK, count))))


async def crowd(system: ModuleType, count: int, seconds: float) -> float:
    """Jobs a second from coroutines that each enqueue one at a time. A sync client is called on threads."""
    enqueue = getattr(system, "aenqueue", system.enqueue)
    enqueue = enqueue if inspect.iscoroutinefunction(enqueue) else partial(asyncio.to_thread, enqueue)
    await asyncio.gather(*(enqueue(0) for _ in range(COROUTINES)))
    numbers, start = iter(range(count)), time.monotonic()

    async def keep_sending() -> None:
        while time.monotonic() < start + seconds and (number := next(numbers, None)) is not None:
            await enqueue(number)

    await asyncio.gather(*(keep_sending() for _ in range(COROUTINES)))
    return next(numbers, count) / (time.monotonic() - start)


async def feed(system: ModuleType, count: int, seconds: float) -> float:
    """Jobs done a second (for a peer, started), while this enqueues as fast as it can to a running worker."""
    from benchmarks.probe import stamps  # exists only in a trial's own processes

    await finish(system.enqueue(0))
    await asyncio.to_thread(stamps.wait, 1, START_SECONDS)
    step = CHUNK if hasattr(system, "enqueue_many") else 1
    start, sent = time.monotonic(), 1
    while sent + step <= count and time.monotonic() < start + seconds:
        await finish(system.enqueue_many(range(sent, sent + step)) if step > 1 else system.enqueue(sent))
        sent += step
    end = time.monotonic()
    done = (
        system.succeeded() if hasattr(system, "succeeded") else sum(at <= end for at in stamps.started(sent))
    )
    return done / (time.monotonic() - start if hasattr(system, "succeeded") else end - start)


async def trickle(system: ModuleType, count: int) -> list[float]:
    """Enqueue to an idle worker, and return each job's seconds from the call to its start.

    Uses `WARM_UP_JOBS + count` slots.
    """
    from benchmarks.probe import stamps  # exists only in a trial's own processes

    for number in range(WARM_UP_JOBS):
        await finish(system.enqueue(number))
        if not await asyncio.to_thread(stamps.wait, number + 1, START_SECONDS):
            raise TimeoutError(f"The worker did not start a job within {START_SECONDS} seconds")
    sent = {}
    for number, gap in enumerate(gaps(count), WARM_UP_JOBS):
        await asyncio.sleep(gap)
        sent[number] = time.monotonic()
        await finish(system.enqueue(number))
    await asyncio.sleep(0.05)
    await asyncio.to_thread(stamps.wait, WARM_UP_JOBS + count, 5)
    gave_up = time.monotonic()
    return [(stamps.times[number] or gave_up) - at for number, at in sent.items()]


def gaps(count: int) -> list[float]:
    """Pauses of about 50 ms: uneven, so that they cannot fall in step with a worker's polling."""
    chance = random.Random(0)
    return [chance.uniform(0.025, 0.075) for _ in range(count)]


async def finish(outcome: Any) -> Any:
    """The result of a call that may or may not be `async`."""
    return await outcome if inspect.isawaitable(outcome) else outcome
