from celery import Celery

from benchmarks.probe import URL, hit

app = Celery("bench", broker=URL)
app.conf.update(task_acks_late=True, task_ignore_result=True, worker_prefetch_multiplier=100)


@app.task(name="job")
def job(number):
    hit(number)


def enqueue(number):
    job.delay(number)


def work():
    app.worker_main(["worker", "-P", "solo", "-l", "WARNING", "--without-gossip", "--without-mingle"])
