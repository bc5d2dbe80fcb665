import asyncio
from dataclasses import dataclass

import awa

from benchmarks.probe import CONCURRENCY, URL, hit

client: awa.AsyncClient


@dataclass
class Job:
    number: int


async def connect():
    global client
    client = awa.AsyncClient(URL)


async def install():
    await client.migrate()
    await client.install_queue_storage()


async def enqueue(number):
    await client.insert(Job(number))


async def enqueue_many(numbers):
    await client.enqueue_many_copy([Job(n) for n in numbers])


async def work():
    await connect()

    @client.task(Job)
    async def job(entry):
        hit(entry.args.number)

    await client.start([("default", CONCURRENCY or 500)])
    await asyncio.Event().wait()
