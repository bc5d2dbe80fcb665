import threading

import dramatiq
from dramatiq.brokers.redis import RedisBroker

from benchmarks.probe import CONCURRENCY, URL, hit

broker = RedisBroker(url=URL)
dramatiq.set_broker(broker)


@dramatiq.actor
def job(number):
    hit(number)


def enqueue(number):
    job.send(number)


def work():
    worker = dramatiq.Worker(broker, worker_threads=CONCURRENCY or 4)
    worker.queue_prefetch = 1000
    broker.emit_after("process_boot")
    worker.start()
    threading.Event().wait()
