import os

os.environ["FLEXIQ_LOG_LEVEL"] = "WARNING"  # read at import; the default logs two lines a job

import flexiq

from benchmarks.probe import CONCURRENCY, URL, hit

scheme = URL.split(":")[0]
where = {
    "sqlite": {"db_path": URL.removeprefix("sqlite:///")},
    "postgresql": {"backend": "postgres", "db_url": URL},
    "redis": {"backend": "redis", "db_url": URL},
}[scheme]
queue = flexiq.Queue(
    workers=CONCURRENCY or 64,
    async_concurrency=CONCURRENCY or 64,
    scheduler_batch_size=128,
    scheduler_poll_interval_ms=1,
    scheduler_reap_interval=5000,
    scheduler_cleanup_interval=60000,
    **where,
)


@queue.task(name="job")
def job(number):
    hit(number)


def enqueue(number):
    job.delay(number)


def enqueue_many(numbers):
    queue.enqueue_many("job", [(n,) for n in numbers])


def work():
    queue.run_worker()
