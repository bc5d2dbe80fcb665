import huey

from benchmarks.probe import CONCURRENCY, URL, hit

if URL.startswith("sqlite"):
    app = huey.SqliteHuey(filename=URL.removeprefix("sqlite:///"), timeout=60)
else:
    app = huey.RedisHuey(url=URL)


@app.task(name="job")
def job(number):
    hit(number)


def enqueue(number):
    job(number)


def work():
    app.create_consumer(workers=CONCURRENCY or (1 if URL.startswith("sqlite") else 2), periodic=False).run()
