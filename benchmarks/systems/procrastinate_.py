import procrastinate

from benchmarks.probe import CONCURRENCY, URL, hit

app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=URL))


@app.task(name="job")
async def job(number):
    hit(number)


async def connect():
    await app.open_async()


async def install():
    await app.schema_manager.apply_schema_async()


async def enqueue(number):
    await job.defer_async(number=number)


async def enqueue_many(numbers):
    await job.batch_defer_async(*({"number": n} for n in numbers))


async def work():
    await connect()
    await app.run_worker_async(concurrency=CONCURRENCY or 16)
