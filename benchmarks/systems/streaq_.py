import streaq

from benchmarks.probe import CONCURRENCY, URL, hit

worker = streaq.Worker(redis_url=URL, concurrency=CONCURRENCY or 128)


@worker.task(name="job")
async def job(number):
    hit(number)


async def connect():
    await worker.__aenter__()


async def enqueue(number):
    await job.enqueue(number)


async def enqueue_many(numbers):
    await worker.enqueue_many([job.enqueue(n) for n in numbers])


async def work():
    await worker.run_async()
