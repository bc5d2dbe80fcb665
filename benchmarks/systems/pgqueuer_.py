import asyncio

import asyncpg
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from benchmarks.probe import CONCURRENCY, URL, hit

queries: Queries
pool = None


async def connect():
    global queries
    queries = Queries(AsyncpgDriver(await asyncpg.connect(URL)))


async def install():
    await queries.install()


async def enqueue(number):
    await queries.enqueue("job", b"%d" % number)


async def aenqueue(number):
    """Through a pool, as one connection would take its callers in turn."""
    global pool
    pool = pool or asyncio.create_task(pooled())
    await (await pool).enqueue("job", b"%d" % number)


async def pooled():
    return Queries(AsyncpgPoolDriver(await asyncpg.create_pool(URL)))


async def enqueue_many(numbers):
    count = len(numbers)
    await queries.enqueue(["job"] * count, [b"%d" % n for n in numbers], [0] * count)


async def work():
    await connect()
    manager = QueueManager(queries)

    @manager.entrypoint("job")
    async def job(entry):
        hit(int(entry.payload))

    await manager.run(batch_size=CONCURRENCY or 500)
