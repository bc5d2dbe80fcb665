import saq

from benchmarks.probe import CONCURRENCY, URL, hit

queue = saq.Queue.from_url(URL.replace("postgresql:", "postgres:"))


async def job(ctx, *, number):
    hit(number)


async def connect():
    await queue.connect()


async def enqueue(number):
    await queue.enqueue("job", number=number)


async def work():
    await connect()
    await saq.Worker(queue, [("job", job)], concurrency=CONCURRENCY or 32).start()
