from celery import Celery, chord

from benchmarks.probe import URL, hit

app = Celery("bench", broker=URL, backend=URL)
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=100)


@app.task(name="leaf")
def leaf(number):
    hit(number)
    return number


@app.task(name="total")
def total(numbers):
    return sum(numbers)


def fan_in(width):
    return chord(leaf.s(number) for number in range(width))(total.s()).get(interval=0.001)


def work():
    app.worker_main(["worker", "-P", "solo", "-l", "WARNING", "--without-gossip", "--without-mingle"])
