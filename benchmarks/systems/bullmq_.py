import asyncio

import bullmq

from benchmarks.probe import CONCURRENCY, URL, hit

queue: bullmq.Queue


async def connect():
    global queue
    queue = bullmq.Queue("bench", {"connection": URL})


async def enqueue(number):
    await queue.add("job", {"number": number})


async def enqueue_many(numbers):
    await queue.addBulk([{"name": "job", "data": {"number": n}} for n in numbers])


async def process(job, token):
    hit(job.data["number"])


async def work():
    worker = bullmq.Worker("bench", process, {"connection": URL, "concurrency": CONCURRENCY or 8})
    await asyncio.Event().wait()
    await worker.close()
