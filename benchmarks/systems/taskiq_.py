import asyncio

from taskiq.receiver import Receiver
from taskiq_redis import RedisStreamBroker

from benchmarks.probe import CONCURRENCY, URL, hit

broker = RedisStreamBroker(URL, consumer_id="0", xread_count=500, max_connection_pool_size=1000)


@broker.task(task_name="job")
async def job(number):
    hit(number)


async def connect():
    await broker.startup()


async def enqueue(number):
    await job.kiq(number)


async def work():
    broker.is_worker_process = True
    receiver = Receiver(broker, max_async_tasks=CONCURRENCY or 128, max_prefetch=100)
    await receiver.listen(asyncio.Event())
