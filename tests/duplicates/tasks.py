"""The tasks of real producers and workers. As a script, it is those producers."""

import os
import signal
import sys

from fairlane import DuplicateJob, Retry
from fairlane.store.front import Store
from tests.journal import fleet_app, note, wait

app = fleet_app()


@app.task(name="hold", retry=Retry(attempts=1))
def hold(value: str) -> str:
    note("start", value=value)
    wait(value)
    note("end", value=value)
    return value


def race(producers, rounds, on_duplicate):
    """Each process connects, and then all enqueue the same keys."""
    for _ in range(int(producers)):
        if os.fork():
            continue
        app.jobs.counts()
        note("connected")
        wait("go")
        for key in range(int(rounds)):
            try:
                job = hold.using(idempotency_key=key, on_duplicate=on_duplicate).enqueue("")
                note("told", key=key, id=job.id, created=job.created)
            except DuplicateJob as duplicate:
                note("told", key=key, id=duplicate.job_id, created=False)
        os._exit(0)
    for _ in range(int(producers)):
        os.wait()


def die_at_each_step():
    """One producer is killed before its first call to the store, one after it, and so on until one lives."""
    step, call = 0, Store._call
    while child := os.fork():
        if os.waitpid(child, 0)[1] == 0:
            return
        step += 1
    left = step

    def pass_or_die():
        nonlocal left
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def fatal(*args, **kwargs):
        pass_or_die()
        reply = call(*args, **kwargs)
        pass_or_die()
        return reply

    note("trying", step=step)
    Store._call = fatal
    app.enqueue_many(calls_of(step))
    os._exit(0)


def calls_of(step):
    """The key that is held makes the producer read, and commit a second time."""
    return [hold.using(idempotency_key=key).bind("") for key in ("held", *(f"{step}-{n}" for n in range(30)))]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
