"""What a client process does to a system, and times. Pass these functions to `Trial.ask`."""

import asyncio
import inspect
import random
import time
from types import ModuleType
from typing import Any

SINGLES = 2000
CHUNK = 1000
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
        for first in range(sent, count, CHUNK):
            await finish(system.enqueue_many(range(first, min(first + CHUNK, count))))
        figures |= {"bulk": (count - sent) / (time.monotonic() - middle), "enqueued": count}
    return figures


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
