import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import fairlane
from benchmarks.probe import SYSTEM, URL, hit

app = fairlane.App(URL + os.environ.get("BENCH_URL_OPTIONS", ""))


def sync_job(number: int) -> None:
    hit(number)


async def async_job(number: int) -> None:
    hit(number)


job = app.task(name="job")(async_job if SYSTEM == "fairlane-async" else sync_job)


def many_tasks():
    priorities = (-50, 0, 50, 100)
    return [app.task(name=f"job-{n}", priority=priorities[n % 4])(sync_job) for n in range(200)]


def limited_tasks():
    quota = fairlane.Quota("starts", rate=10**9, window=60)
    budget = fairlane.Budget("tokens", hard={"tokens": 10**12}, period="month")
    return [app.task(name="limited", limits=[quota, budget], cost={"tokens": 10})(sync_job)]


def blocked_tasks():
    """A group's first job spends all that the group has."""
    budget = fairlane.Budget("allowance", hard={"tokens": 1}, per="group")
    return [app.task(name="blocked", limits=[budget], cost={"tokens": 1})(sync_job)]


def tick() -> float:
    return fairlane.current().scheduled_for.timestamp()


def workflow_tasks():
    def echo(number: int) -> int:
        return number

    def leaf(number: int) -> int:
        hit(number)
        return number

    def total(numbers: list[int]) -> int:
        return sum(numbers)

    def link(number: int) -> int:
        hit(number)
        return number + 1

    def receiver() -> None:
        hit(fairlane.current().receive("go", type=int))

    def emitter(gaps: list[float]) -> None:
        for gap in gaps:
            time.sleep(gap)
            fairlane.current().emit(time.monotonic())

    def stepper(count: int) -> int:
        return sum(fairlane.current().step(f"echo-{number}", echo, number) for number in range(count))

    functions = leaf, total, link, receiver, emitter, stepper
    return SimpleNamespace(**{each.__name__: app.task(each, name=each.__name__) for each in functions})


def failing_tasks():
    def failing(number: int) -> None:
        raise (KeyError if number % 2 else ValueError)(number)

    return [app.task(failing, name="failing", retry=fairlane.Retry(attempts=1))]


def without_statistics():
    """The baseline for what statistics cost. No option turns them off."""
    from fairlane.worker.recorder import Recorder

    Recorder.record = Recorder.flush = lambda *arguments: None
    return [job]


def counting_calls():
    """Appends a byte to a file for each call to the store that is not the client's."""
    from fairlane.store import Store

    repeat, calls = Store._repeat, os.open("calls", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    if "client" not in sys.argv:
        Store._repeat = lambda *args, **kwargs: os.write(calls, b".") and repeat(*args, **kwargs)
    return [job]


TASK_SETS = {
    "failing": failing_tasks,
    "unrecorded": without_statistics,
    "counting": counting_calls,
    "workflows": workflow_tasks,
    "plain": lambda: [job],
    "many": many_tasks,
    "limited": limited_tasks,
    "blocked": blocked_tasks,
    "ticking": lambda: [app.task(name="tick")(tick)],
}
tasks = TASK_SETS[os.environ.get("BENCH_TASKS", "plain")]()


def connect():
    succeeded()


def enqueue(number):
    job.enqueue(number)


async def aenqueue(number):
    await job.aenqueue(number)


def enqueue_many(numbers):
    app.enqueue_many(job.bind(n) for n in numbers)


def fan(width):
    return tasks.total.bind([tasks.leaf.bind(number).output for number in range(width)])


def fan_in(width):
    return app.enqueue_workflow(fan(width)).result()


def steps(count):
    return tasks.stepper.enqueue(count).result()


def succeeded():
    return app.jobs.counts()["succeeded"]


def work(*options):
    command = Path(sys.executable).with_name("fairlane")
    os.execv(command, [command, "worker", f"{__name__}:app", *options])
