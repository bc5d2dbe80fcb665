import asyncio

import oban
from oban.schema import install as install_schema

from benchmarks.probe import CONCURRENCY, URL, hit

client: oban.Oban
pool = None


@oban.worker(queue="default")
class Job:
    async def process(self, job):
        hit(job.args["number"])


async def connect(queues=None):
    global client, pool
    pool = await oban.Oban.create_pool(URL)
    client = oban.Oban(pool=pool, queues=queues)


async def install():
    await install_schema(pool)


async def enqueue(number):
    await client.enqueue(Job.new({"number": number}))


async def enqueue_many(numbers):
    await client.enqueue_many([Job.new({"number": n}) for n in numbers])


async def work():
    await connect({"default": CONCURRENCY or 500})
    async with client:
        await asyncio.Event().wait()
